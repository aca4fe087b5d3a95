package engine

import (
	"cmp"
	"time"
)

// Query selects the tasks that meet all of its conditions. A zero field is no
// condition.
type Query struct {
	ID        int64
	Kind, Key string
	States    []State // one state, or several finished ones

	// KeyContains is a part of the key, and ErrorContains of the last error's
	// message. Both ignore case, also beyond ASCII, and no character in them is a
	// wildcard.
	KeyContains, ErrorContains string
	ErrorGroup                 string // equal to [Record.ErrorGroup]

	// Since and Until select the times t with Since <= t < Until. If States are
	// finished, t is FinishedAt, and otherwise EnqueuedAt.
	Since, Until time.Time

	After Position // where the previous page ended
	Limit int      // always set for [Engine.List]
}

// Grouping says by what [Engine.Count] counts.
type Grouping int

// Together gives one count, under the empty name. The others give one for each
// value of a field of [Record].
const (
	Together Grouping = iota
	ByKind
	ByErrorGroup
)

// Position is a task's place in a list.
type Position struct {
	At time.Time
	ID int64
}

// Compare orders positions by time, and then by ID.
func (p Position) Compare(o Position) int {
	if order := p.At.Compare(o.At); order != 0 {
		return order
	}
	return cmp.Compare(p.ID, o.ID)
}

// Position returns the place of a task in the results of q.
func (q Query) Position(rec Record) Position {
	switch {
	case len(q.States) == 0:
		return Position{ID: rec.ID}
	case q.States[0].IsFinished():
		return Position{rec.FinishedAt, rec.ID}
	default:
		return Position{rec.DueAt, rec.ID}
	}
}

// Ascending reports whether q lists the earliest position first, as it does for
// unfinished states. Other lists begin with the latest.
func (q Query) Ascending() bool {
	return len(q.States) > 0 && !q.States[0].IsFinished()
}

// Compare orders two tasks as q lists them.
func (q Query) Compare(a, b Record) int {
	if q.Ascending() {
		return q.Position(a).Compare(q.Position(b))
	}
	return q.Position(b).Compare(q.Position(a))
}

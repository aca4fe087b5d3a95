package tasks

import (
	"context"
	"encoding/json"
	"math"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/tidwall/btree"

	"github.com/retry/retry/attempt"
)

// entry is a task in memory. What a task needs only once it has run is in
// progress, which keeps a large backlog small.
type entry struct {
	id            int64
	shelf         *shelf
	key, payload  string
	state         State
	enqueued, due time.Time
	progress      *progress
}

type progress struct {
	traceParent       string
	started, finished time.Time
	attempts          int
	errors            []Failure
	outcome           attempt.Outcome
	checkpoint        json.RawMessage
	lost, canceled    bool
	cancel            context.CancelCauseFunc // set while it runs
}

// record returns a copy that shares nothing which a user could change.
func (e *entry) record() Record {
	rec := Record{Info: Info{
		ID: e.id, Kind: e.shelf.kind, Key: e.key, State: e.state,
		Payload: json.RawMessage(e.payload), EnqueuedAt: e.enqueued, DueAt: e.due,
	}}
	if p := e.progress; p != nil {
		rec.StartedAt, rec.FinishedAt = p.started, p.finished
		rec.Attempts, rec.Errors, rec.Outcome = p.attempts, slices.Clone(p.errors), p.outcome
		rec.TraceParent, rec.Checkpoint, rec.Lost = p.traceParent, p.checkpoint, p.lost
	}
	return rec
}

func (e *entry) position(q Query) Position {
	info := Info{ID: e.id, DueAt: e.due}
	if e.progress != nil {
		info.FinishedAt = e.progress.finished
	}
	return q.Position(info)
}

type index = btree.BTreeG[*entry]

func newIndex(less func(a, b *entry) bool) *index {
	return btree.NewBTreeGOptions(less, btree.Options{NoLocks: true})
}

func byID(a, b *entry) bool { return a.id < b.id }

func byKey(a, b *entry) bool {
	order := strings.Compare(a.key, b.key)
	return order < 0 || order == 0 && a.id < b.id
}

func byDue(a, b *entry) bool {
	order := a.due.Compare(b.due)
	return order < 0 || order == 0 && a.id < b.id
}

func byFinish(a, b *entry) bool {
	return Position{a.progress.finished, a.id}.compare(Position{b.progress.finished, b.id}) < 0
}

// shelf holds the tasks of one kind, in every order in which they are asked for.
type shelf struct {
	kind    string
	byID    *index
	byKey   *index // only those that have one
	byState map[State]*index
	stats   Stats

	// An insert looks its key up first. These spare that an allocation, and the
	// insert a second search.
	probe   entry
	lastKey btree.PathHint
}

func newShelf(kind string) *shelf {
	s := &shelf{
		kind: kind, byID: newIndex(byID), byKey: newIndex(byKey),
		byState: map[State]*index{Waiting: newIndex(byDue), Running: newIndex(byDue)},
	}
	for _, state := range finishedStates {
		s.byState[state] = newIndex(byFinish)
	}
	return s
}

func (s *shelf) add(e *entry) {
	s.byID.Load(e) // Load is quick for an entry that sorts last
	s.byState[e.state].Load(e)
	if e.key != "" {
		s.byKey.SetHint(e, &s.lastKey)
	}
}

func (s *shelf) remove(e *entry) {
	s.byID.Delete(e)
	s.byState[e.state].Delete(e)
	s.byKey.Delete(e)
}

// newest returns the task with the key that has the highest ID, or nil.
func (s *shelf) newest(key string) *entry {
	if key == "" {
		return nil
	}
	var found *entry
	s.probe.key, s.probe.id = key, math.MaxInt64
	s.byKey.DescendHint(&s.probe, func(e *entry) bool {
		if e.key == key {
			found = e
		}
		return false
	}, &s.lastKey)
	return found
}

// due counts the waiting tasks that are due.
func (s *shelf) due(now time.Time) int64 {
	waiting := s.byState[Waiting]
	return int64(sort.Search(waiting.Len(), func(i int) bool {
		e, _ := waiting.GetAt(i)
		return e.due.After(now)
	}))
}

// appendMatches appends at least the first q.Limit tasks that match, in no order.
func (s *shelf) appendMatches(found []*entry, q Query) []*entry {
	// scan visits an index from the pivot on, until it has enough or leaves the key.
	scan := func(walk func(*entry, func(*entry) bool), pivot *entry, enough int) {
		walk(pivot, func(e *entry) bool {
			if q.Key != "" && e.key != q.Key || q.ID != 0 && e.id != q.ID {
				return false
			}
			if (len(q.States) == 0 || slices.Contains(q.States, e.state)) &&
				(q.After.ID == 0 || q.compare(e.position(q), q.After) > 0) {
				found = append(found, e)
				enough--
			}
			return enough > 0
		})
	}

	from := q.After
	if from.ID == 0 && !q.Ascending() {
		from = Position{endOfTime, math.MaxInt64}
	}
	switch {
	case q.ID != 0:
		scan(s.byID.Descend, &entry{id: q.ID}, 1)
	case q.Key != "" && len(q.States) == 0:
		scan(s.byKey.Descend, &entry{key: q.Key, id: from.ID}, q.Limit)
	case q.Key != "" && q.Ascending():
		// Only the newest task with a key can be unfinished.
		scan(func(_ *entry, visit func(*entry) bool) {
			if e := s.newest(q.Key); e != nil {
				visit(e)
			}
		}, nil, 1)
	case q.Key != "":
		scan(s.byKey.Descend, &entry{key: q.Key, id: math.MaxInt64}, math.MaxInt)
	case len(q.States) == 0:
		scan(s.byID.Descend, &entry{id: from.ID}, q.Limit)
	case q.Ascending():
		scan(s.byState[q.States[0]].Ascend, &entry{id: from.ID, due: from.At}, q.Limit)
	default:
		for _, state := range q.States {
			scan(s.byState[state].Descend, &entry{id: from.ID, progress: &progress{finished: from.At}}, q.Limit)
		}
	}
	return found
}

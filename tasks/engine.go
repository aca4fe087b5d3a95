package tasks

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"time"

	"github.com/benbjohnson/clock"
)

// Engine stores tasks and hands them out when they are due. It decides nothing
// about retries or schedules. Programs only pass one to [New]; the methods are
// for those who write an engine, and package enginetest checks their work.
//
// Of the tasks with one kind and key, at most one is unfinished, and that one
// has the highest ID. All methods are safe for concurrent use.
type Engine interface {
	Inserter

	// Replace cancels the waiting task with rec's kind and key, if there is one,
	// and inserts rec, in one step. If that task is running it returns
	// [ErrRunning]. If newest is not nil, it must point to the highest ID with
	// that kind and key, or to 0 if there is none; else the error is [ErrConflict].
	Replace(ctx context.Context, rec Record, newest *int64) (Record, error)

	// Cancel ends a waiting task. For a running one it cancels the context of
	// [Worker.Run] with [ErrCanceled], and turns a Waiting result into Canceled.
	// A finished task gives [ErrConflict], and a missing one [ErrNotFound].
	Cancel(ctx context.Context, id int64) error

	// Wake makes a task wait, and be due at once. It returns
	// [ErrConflict] if the task is not in the state from, or a newer one has its
	// key, and [ErrNotFound] if it is missing.
	Wake(ctx context.Context, id int64, from State) error

	// List returns the first tasks that match, in the order of [Query.Compare].
	List(ctx context.Context, q Query) ([]Record, error)

	// Stats returns the sum of each kind's [Result.Stats].
	Stats(ctx context.Context) (map[string]Stats, error)

	// Backlog counts by kind the waiting tasks that are due.
	Backlog(ctx context.Context) (map[string]int64, error)

	// Work runs due tasks until ctx is done. It then waits for those in progress,
	// and stores their results.
	Work(ctx context.Context, w Worker) error

	// Clock is the time by which tasks fall due.
	Clock() clock.Clock
}

// Inserter is somewhere to put new tasks: an [Engine], or a database
// transaction that one has wrapped.
type Inserter interface {
	// Insert stores all of recs as waiting tasks, or none, and returns them in
	// order with their IDs. In place of a record whose kind and key an unfinished
	// task holds, it returns that task, marked Duplicate. It may overwrite recs.
	Insert(ctx context.Context, recs []Record) ([]Record, error)
}

// Record is a task as an [Engine] keeps it.
type Record struct {
	Info

	TraceParent string          // of the span that enqueued it, in the W3C form
	Checkpoint  json.RawMessage // the policy's state
	Lost        bool            // the last attempt never reported back
}

// Worker tells [Engine.Work] what to run.
type Worker struct {
	Kinds       []string // tasks of other kinds are left waiting
	Concurrency int
	Retention   Retention
	Logger      *slog.Logger

	// Context is the parent of the context of each attempt. It outlives that of Work.
	Context context.Context
	// Run makes one attempt. It is never called twice at once for one task.
	Run func(ctx context.Context, rec Record) Result
}

// Retention says which finished tasks are kept.
type Retention struct {
	Age   time.Duration
	Count int // in each finished state, so that successes never push out failures
}

// Result is what an [Engine] stores after an attempt.
type Result struct {
	// Record is the task with its new State, DueAt, Attempts, Errors, Outcome and
	// Checkpoint.
	Record Record
	// Next, if not nil, is inserted in the same step in which Record finishes.
	Next *Record
	// Stats is to be added to the totals of the kind.
	Stats Stats
}

// Query selects tasks for [Engine.List]. A zero field selects everything.
type Query struct {
	ID        int64
	Kind, Key string
	States    []State  // one state, or several finished ones
	After     Position // where the previous page ended
	Limit     int      // always set
}

// Position is a task's place in a list.
type Position struct {
	At time.Time
	ID int64
}

// Position returns the place of a task in the results of q.
func (q Query) Position(task Info) Position {
	switch {
	case len(q.States) == 0:
		return Position{ID: task.ID}
	case q.States[0].IsFinished():
		return Position{task.FinishedAt, task.ID}
	default:
		return Position{task.DueAt, task.ID}
	}
}

// Ascending reports whether q lists the earliest position first, as it does for
// unfinished states. Other lists begin with the latest.
func (q Query) Ascending() bool {
	return len(q.States) > 0 && !q.States[0].IsFinished()
}

// Compare orders two tasks as q lists them.
func (q Query) Compare(a, b Record) int {
	return q.compare(q.Position(a.Info), q.Position(b.Info))
}

func (q Query) compare(a, b Position) int {
	if q.Ascending() {
		return a.compare(b)
	}
	return b.compare(a)
}

func (p Position) compare(o Position) int {
	if order := p.At.Compare(o.At); order != 0 {
		return order
	}
	return cmp.Compare(p.ID, o.ID)
}

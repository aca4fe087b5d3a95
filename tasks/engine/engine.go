// Package engine is for those who write a store for package tasks, as
// database/sql/driver is for those who write a database driver. Programs that
// use tasks do not import it. Package enginetest checks an implementation.
//
// An engine stores tasks, finds them, and lends them to one node at a time. The
// scheduler decides everything else: how many tasks run and when, what follows
// a failure, and when a periodic task is due. It also checks all input.
//
// # Keys
//
// Of the tasks with one kind and one non-empty key, at most one is unfinished,
// and that one has the highest ID. A failed or canceled task is superseded once
// a newer task has its kind and key. It stays superseded when the newer one is
// deleted, and never runs again.
package engine

import (
	"context"
	"errors"

	"github.com/benbjohnson/clock"
)

// Package tasks exports these errors under the same names, and describes them.
// An engine may wrap them.
var (
	ErrNotFound = errors.New("tasks: not found")
	ErrRunning  = errors.New("tasks: the task is running")
	ErrConflict = errors.New("tasks: conflict")
	ErrCanceled = errors.New("tasks: the task was canceled")
	ErrLockLost = errors.New("tasks: this node lost its lease on the task, and another may take it over")
)

// Engine stores tasks. All methods are safe for concurrent use.
type Engine interface {
	Inserter

	// Replace cancels the waiting task with rec's kind and key, if there is one,
	// and inserts rec, in one step. If that task is running it returns
	// [ErrRunning]. If newest is not nil, it must point to the highest ID with
	// that kind and key, or to 0 if there is none; else the error is [ErrConflict].
	Replace(ctx context.Context, rec Record, newest *int64) (Record, error)

	// Cancel ends a waiting task. For a running one it ends [Claim.Context] with
	// [ErrCanceled], and turns a Waiting result into Canceled. A finished task
	// gives [ErrConflict], and a missing one [ErrNotFound].
	Cancel(ctx context.Context, id int64) error

	// Wake makes a task wait, and be due at once. It returns [ErrConflict] if the
	// task is not in the state from or is superseded, and [ErrNotFound] if it is
	// missing.
	Wake(ctx context.Context, id int64, from State) error

	// Apply changes every task that matches q, and returns how many it changed,
	// also with an error. It works in short steps, so that claims and results go
	// on meanwhile, and changes no task twice: one that is retried and fails again
	// before Apply returns stays failed. q has States, and no After or Limit.
	Apply(ctx context.Context, action Action, q Query) (int64, error)

	// List returns the first tasks that match, in the order of [Query.Compare].
	List(ctx context.Context, q Query) ([]Record, error)

	// Count counts the tasks that match q in each group. It may leave out a group
	// without tasks. q has no After or Limit.
	Count(ctx context.Context, q Query, by Grouping) (map[string]int64, error)

	// Kinds describes each kind of which there is something to say.
	// Its cost does not grow with the number of tasks.
	Kinds(ctx context.Context) (map[string]Kind, error)

	// SetPaused stores whether a kind is paused. The kind need have no tasks. No
	// call of [Session.Claim] that begins after a pause, on any node, takes a task
	// of the kind.
	SetPaused(ctx context.Context, kind string, paused bool) error

	// Join makes the caller a node that runs tasks. Before it returns, it calls
	// [Node.Alert] for each of the node's queues that has a waiting task. ctx
	// bounds this call alone.
	Join(ctx context.Context, node Node) (Session, error)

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

// Action is what [Engine.Apply] does to each task.
type Action int

const (
	// Retry is [Engine.Wake] for failed or canceled tasks, and for waiting ones that
	// have Attempts and are not due yet. It passes over superseded tasks, and those
	// with the key [TickKey].
	Retry Action = iota + 1
	// Cancel is [Engine.Cancel] for waiting or running tasks. It passes over those
	// with the key [TickKey].
	Cancel
	// Delete removes finished tasks.
	Delete
)

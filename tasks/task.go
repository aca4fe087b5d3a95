package tasks

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/retry/retry/internal/argument"
	"github.com/retry/retry/tasks/internal/payload"
)

// Task is a registered kind of task whose requests have type T.
//
// If T has a method Key() string, a non-empty result is the request's
// idempotency key: while a task of this kind with that key is unfinished, no
// second one is stored. Without a key nothing is deduplicated.
type Task[T any] struct {
	Enqueuer[T]
}

// Register declares a kind of task and its handler. A process that only
// enqueues the kind may pass a nil handler.
//
// Requests are stored as JSON. Register panics, naming the field, if part of a
// T would not survive that; tag a field `json:"-"` to leave it out on purpose.
// It also panics if the name is taken or s is running.
func Register[T any](s *Scheduler, name string, handler func(context.Context, T) error, opts ...KindOption) *Task[T] {
	if err := payload.Check(reflect.TypeFor[T]()); err != nil {
		panic(fmt.Sprintf("tasks: kind %q: %v", name, err))
	}
	k := &kind{name: name, policy: DefaultPolicy(), blank: payload.Blank[T]()}
	t := &Task[T]{Enqueuer[T]{sched: s, kind: k, into: s.engine}}
	k.parse = t.parse
	if handler != nil {
		k.handle = func(ctx context.Context, data []byte) error {
			req, err := payload.Decode[T](data)
			if err != nil {
				return undecodable(err)
			}
			return handler(ctx, req)
		}
	}
	s.register(k, opts)
	return t
}

// In returns an enqueuer whose tasks are part of a database transaction: they
// exist if and when it commits. The durable engines make tx with their Tx method.
func (t *Task[T]) In(tx Inserter) Enqueuer[T] {
	argument.Given("tasks.Task.In", "tx", tx != nil)
	return Enqueuer[T]{sched: t.sched, kind: t.kind, into: tx}
}

// Replace cancels the waiting task with req's key, if there is one, and
// enqueues req for the time at, in one step. If that task is running, it
// changes nothing and returns [ErrRunning].
func (t *Task[T]) Replace(ctx context.Context, req T, at time.Time) (Info, error) {
	rec, err := t.record(ctx, req, t.sched.clock.Now(), at)
	if err != nil {
		return Info{}, err
	}
	if rec.Key == "" {
		return Info{}, invalidf("Replace needs a key, and this %T has none: give it a method Key() string", req)
	}
	if rec, err = t.sched.engine.Replace(ctx, rec, nil); err != nil {
		return Info{}, err
	}
	return infoOf(rec), nil
}

// Find returns the unfinished task with the key, or else the latest finished one
// that is still kept, or else [ErrNotFound].
func (t *Task[T]) Find(ctx context.Context, key string) (Info, error) {
	if key == "" {
		return Info{}, invalidf("the key is empty")
	}
	page, err := t.List(ctx, Filter{Key: key, Limit: 1})
	if err != nil {
		return Info{}, err
	}
	if len(page.Tasks) == 0 {
		return Info{}, fmt.Errorf("%w: no %s task has the key %q", ErrNotFound, t.kind.name, key)
	}
	return page.Tasks[0], nil
}

// Cancel cancels the unfinished task with the key, as [Scheduler.Cancel] does.
// It returns [ErrNotFound] if there is none.
func (t *Task[T]) Cancel(ctx context.Context, key string) error {
	for {
		task, err := t.Find(ctx, key)
		if err != nil {
			return err
		}
		if task.State.IsFinished() {
			return fmt.Errorf("%w: the %s task with the key %q has finished", ErrNotFound, t.kind.name, key)
		}
		// A conflict means that it has just ended, perhaps by being replaced.
		if err := t.sched.engine.Cancel(ctx, task.ID); !errors.Is(err, ErrConflict) {
			return err
		}
	}
}

// List is [Scheduler.List] for this kind alone.
func (t *Task[T]) List(ctx context.Context, filter Filter) (Page, error) {
	filter.Kind = t.kind.name
	return t.sched.List(ctx, filter)
}

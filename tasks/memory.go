package tasks

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/benbjohnson/clock"

	"github.com/retry/retry/attempt"
	"github.com/retry/retry/internal/argument"
	"github.com/retry/retry/tasks/engine"
)

// Memory returns an engine that keeps tasks in this process, and loses them
// with it. Several schedulers may share one. It works inside
// [testing/synctest], and on a fake clock given with [WithClock].
//
// Its IDs count up from a random number, so that they serve as idempotency keys
// across restarts.
func Memory(opts ...MemoryOption) Engine {
	m := &memory{
		clock:     clock.New(),
		lastID:    rand.Int64N(1 << 52), // leaves room below 2^53, where JavaScript's numbers stop being exact
		retention: defaultRetention(),
		kinds:     map[string]*kindIndex{},
		finished:  map[State]*index{},
	}
	for _, state := range finishedStates {
		m.finished[state] = newIndex(byFinish)
	}
	for _, opt := range opts {
		opt(m)
	}
	return m
}

// MemoryOption configures the engine that [Memory] returns.
type MemoryOption func(*memory)

// WithClock makes tasks fall due, and policies measure time, by clk.
func WithClock(clk clock.Clock) MemoryOption {
	argument.Given("tasks.WithClock", "clk", clk != nil)
	return func(m *memory) { m.clock = clk }
}

type memory struct {
	clock clock.Clock

	mu        sync.Mutex
	lastID    int64
	retention map[State]engine.Retention
	kinds     map[string]*kindIndex
	finished  map[State]*index // of all kinds, for retention
}

func (m *memory) Clock() clock.Clock { return m.clock }

func (m *memory) Insert(ctx context.Context, recs []engine.Record) ([]engine.Record, error) {
	return recs, m.locked(ctx, func() error {
		for i := range recs {
			m.insert(&recs[i])
		}
		return nil
	})
}

func (m *memory) Replace(ctx context.Context, rec engine.Record, newest *int64) (engine.Record, error) {
	err := m.locked(ctx, func() error {
		old := m.kind(rec.Kind).newest(rec.Key)
		switch {
		case old != nil && old.state == Running:
			return ErrRunning
		case newest != nil && (old == nil && *newest != 0 || old != nil && old.id != *newest):
			return fmt.Errorf("%w: task %d is not the newest with its key", ErrConflict, *newest)
		case old != nil && old.state == Waiting:
			m.move(old, Canceled, old.due)
		}
		m.insert(&rec)
		return nil
	})
	return rec, err
}

func (m *memory) Cancel(ctx context.Context, id int64) error {
	return m.change(ctx, id, m.cancel)
}

func (m *memory) Wake(ctx context.Context, id int64, from State) error {
	return m.change(ctx, id, func(e *entry) error {
		if e.state != from {
			return fmt.Errorf("%w: the state of task %d is %s, not %s", ErrConflict, id, e.state, from)
		}
		return m.wake(e)
	})
}

func (m *memory) SetPaused(ctx context.Context, kind string, paused bool) error {
	return m.locked(ctx, func() error {
		k := m.kind(kind)
		k.paused = paused
		k.alertAll()
		return nil
	})
}

// locked refuses a context that is done, as a database would.
func (m *memory) locked(ctx context.Context, do func() error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return do()
}

func (m *memory) change(ctx context.Context, id int64, do func(*entry) error) error {
	return m.locked(ctx, func() error {
		for _, k := range m.kinds {
			if e, ok := k.byID.Get(&entry{id: id}); ok {
				return do(e)
			}
		}
		return fmt.Errorf("%w: no task has the ID %d", ErrNotFound, id)
	})
}

// now has no monotonic reading, as indexes need one order for all times.
func (m *memory) now() time.Time { return m.clock.Now().Round(0) }

// The methods below need m.mu.

func (m *memory) kind(name string) *kindIndex {
	k := m.kinds[name]
	if k == nil {
		k = newKindIndex(name)
		m.kinds[name] = k
	}
	return k
}

// insert turns rec into the task that is stored, or that holds its key.
func (m *memory) insert(rec *engine.Record) {
	k := m.kind(rec.Kind)
	previous := k.newest(rec.Key)
	if previous != nil && !previous.state.IsFinished() {
		*rec = previous.record()
		rec.Duplicate = true
		return
	}
	m.lastID++
	e := &entry{
		id: m.lastID, kind: k, key: rec.Key, payload: string(rec.Payload), state: Waiting,
		enqueued: rec.EnqueuedAt.Round(0), due: rec.DueAt.Round(0),
	}
	if rec.TraceParent != "" {
		e.progress = &progress{traceParent: rec.TraceParent}
	}
	if previous != nil && previous.progress.supersededBy == 0 {
		previous.progress.supersededBy = e.id
	}
	k.add(e)
	k.alert(e)
	rec.ID, rec.EnqueuedAt, rec.DueAt = e.id, e.enqueued, e.due
}

func (m *memory) cancel(e *entry) error {
	switch e.state {
	case Waiting:
		m.move(e, Canceled, e.due)
	case Running:
		e.progress.claim.canceled = true
		e.progress.claim.cancel(ErrCanceled)
	default:
		return fmt.Errorf("%w: task %d has finished", ErrConflict, e.id)
	}
	return nil
}

func (m *memory) wake(e *entry) error {
	if e.progress != nil && e.progress.supersededBy != 0 {
		return fmt.Errorf("%w: task %d has taken the key of task %d", ErrConflict, e.progress.supersededBy, e.id)
	}
	due := m.now()
	if e.state == Waiting && e.due.Before(due) {
		due = e.due
	}
	m.move(e, Waiting, due)
	return nil
}

// move is the only way in which a task's state or due time changes.
func (m *memory) move(e *entry, to State, due time.Time) {
	k := e.kind
	k.byState[e.state].Delete(e)
	if e.state.IsFinished() {
		m.finished[e.state].Delete(e)
	} else if e.isSuspect() {
		k.suspects.Delete(e)
	}
	if e.progress == nil {
		e.progress = &progress{}
	}
	e.state, e.due, e.progress.finished = to, due.Round(0), time.Time{}
	if to.IsFinished() {
		e.progress.finished = m.now()
	}
	k.byState[to].Set(e)

	switch {
	case to == Waiting:
		e.progress.outcome = 0
		if e.isSuspect() {
			k.suspects.Set(e)
		}
		k.alert(e)
	case to.IsFinished():
		if to == Canceled {
			e.progress.outcome = attempt.Canceled
		}
		m.finished[to].Set(e)
		m.prune()
	}
}

// remove deletes a finished task.
func (m *memory) remove(e *entry) {
	m.finished[e.state].Delete(e)
	e.kind.remove(e)
}

func (m *memory) prune() {
	now := m.now()
	for _, state := range finishedStates {
		finished, keep := m.finished[state], m.retention[state]
		for {
			oldest, ok := finished.Min()
			if !ok || finished.Len() <= keep.Count && now.Sub(oldest.progress.finished) < keep.Age {
				break
			}
			m.remove(oldest)
		}
	}
}

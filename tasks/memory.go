package tasks

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/benbjohnson/clock"

	"github.com/retry/retry/attempt"
	"github.com/retry/retry/internal/argument"
)

// Memory returns an engine that keeps tasks in this process, and loses them
// with it. Several schedulers may share one. It works inside
// [testing/synctest], and on a fake clock given with [WithClock].
func Memory(opts ...MemoryOption) Engine {
	m := &memory{
		clock:     clock.New(),
		retention: defaultRetention,
		shelves:   map[string]*shelf{},
		finished:  map[State]*index{},
		workers:   map[chan struct{}]struct{}{},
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
	retention Retention
	shelves   map[string]*shelf          // by kind
	finished  map[State]*index           // of all kinds, for retention
	workers   map[chan struct{}]struct{} // each is told when a task may be due sooner
}

func (m *memory) Clock() clock.Clock { return m.clock }

func (m *memory) Insert(ctx context.Context, recs []Record) ([]Record, error) {
	return recs, m.locked(ctx, func() error {
		for i := range recs {
			m.insert(&recs[i])
		}
		return nil
	})
}

func (m *memory) Replace(ctx context.Context, rec Record, newest *int64) (Record, error) {
	err := m.locked(ctx, func() error {
		old := m.shelf(rec.Kind).newest(rec.Key)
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
	return m.change(ctx, id, func(e *entry) error {
		switch e.state {
		case Waiting:
			m.move(e, Canceled, e.due)
		case Running:
			e.progress.canceled = true
			e.progress.cancel(ErrCanceled)
		default:
			return fmt.Errorf("%w: task %d has finished", ErrConflict, id)
		}
		return nil
	})
}

func (m *memory) Wake(ctx context.Context, id int64, from State) error {
	return m.change(ctx, id, func(e *entry) error {
		if e.state != from {
			return fmt.Errorf("%w: the state of task %d is %s, not %s", ErrConflict, id, e.state, from)
		}
		if newest := e.shelf.newest(e.key); newest != nil && newest != e {
			return fmt.Errorf("%w: task %d has taken the key of task %d", ErrConflict, newest.id, id)
		}
		due := m.now()
		if e.state == Waiting && e.due.Before(due) {
			due = e.due
		}
		m.move(e, Waiting, due)
		return nil
	})
}

func (m *memory) List(ctx context.Context, q Query) ([]Record, error) {
	var recs []Record
	err := m.locked(ctx, func() error {
		m.prune()
		var found []*entry
		for kind, s := range m.shelves {
			if q.Kind == "" || q.Kind == kind {
				found = s.appendMatches(found, q)
			}
		}
		slices.SortFunc(found, func(a, b *entry) int { return q.compare(a.position(q), b.position(q)) })
		recs = make([]Record, min(len(found), q.Limit))
		for i := range recs {
			recs[i] = found[i].record()
		}
		return nil
	})
	return recs, err
}

func (m *memory) Stats(ctx context.Context) (map[string]Stats, error) {
	return perKind(ctx, m, func(s *shelf) Stats { return s.stats })
}

func (m *memory) Backlog(ctx context.Context) (map[string]int64, error) {
	now := m.now()
	return perKind(ctx, m, func(s *shelf) int64 { return s.due(now) })
}

func perKind[V any](ctx context.Context, m *memory, of func(*shelf) V) (map[string]V, error) {
	values := map[string]V{}
	return values, m.locked(ctx, func() error {
		for kind, s := range m.shelves {
			values[kind] = of(s)
		}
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
		for _, s := range m.shelves {
			if e, ok := s.byID.Get(&entry{id: id}); ok {
				return do(e)
			}
		}
		return fmt.Errorf("%w: no task has the ID %d", ErrNotFound, id)
	})
}

// now has no monotonic reading, as indexes need one order for all times.
func (m *memory) now() time.Time { return m.clock.Now().Round(0) }

// The methods below need m.mu.

func (m *memory) shelf(kind string) *shelf {
	s := m.shelves[kind]
	if s == nil {
		s = newShelf(kind)
		m.shelves[kind] = s
	}
	return s
}

// insert turns rec into the task that is stored, or that holds its key.
func (m *memory) insert(rec *Record) {
	s := m.shelf(rec.Kind)
	if holder := s.newest(rec.Key); holder != nil && !holder.state.IsFinished() {
		*rec = holder.record()
		rec.Duplicate = true
		return
	}
	m.lastID++
	e := &entry{
		id: m.lastID, shelf: s, key: rec.Key, payload: string(rec.Payload), state: Waiting,
		enqueued: rec.EnqueuedAt.Round(0), due: rec.DueAt.Round(0),
	}
	if rec.TraceParent != "" {
		e.progress = &progress{traceParent: rec.TraceParent}
	}
	s.add(e)
	m.alertIfFirst(e)
	rec.ID, rec.EnqueuedAt, rec.DueAt = e.id, e.enqueued, e.due
}

// move is the only way in which a task's state or due time changes.
func (m *memory) move(e *entry, to State, due time.Time) {
	e.shelf.byState[e.state].Delete(e)
	if e.state.IsFinished() {
		m.finished[e.state].Delete(e)
	}
	if e.progress == nil {
		e.progress = &progress{}
	}
	e.state, e.due, e.progress.finished = to, due.Round(0), time.Time{}
	switch to {
	case Canceled:
		e.progress.outcome = attempt.Canceled
	case Waiting:
		e.progress.outcome = 0
	default:
	}
	if to.IsFinished() {
		e.progress.finished = m.now()
		m.finished[to].Set(e)
	}
	e.shelf.byState[to].Set(e)

	if to.IsFinished() {
		m.prune()
	} else if to == Waiting {
		m.alertIfFirst(e)
	}
}

func (m *memory) prune() {
	horizon := m.now().Add(-m.retention.Age)
	for _, finished := range m.finished {
		for {
			oldest, ok := finished.Min()
			if !ok || finished.Len() <= m.retention.Count && oldest.progress.finished.After(horizon) {
				break
			}
			finished.Delete(oldest)
			oldest.shelf.remove(oldest)
		}
	}
}

func (m *memory) alertIfFirst(e *entry) {
	if first, _ := e.shelf.byState[Waiting].Min(); first == e {
		for alert := range m.workers {
			select {
			case alert <- struct{}{}:
			default:
			}
		}
	}
}

package tasks

import (
	"context"
	"time"

	"github.com/retry/retry/tasks/internal/crew"
)

func (m *memory) Work(ctx context.Context, w Worker) error {
	alert := make(chan struct{}, 1)
	shelves := make([]*shelf, len(w.Kinds))
	m.mu.Lock()
	m.retention = w.Retention
	m.workers[alert] = struct{}{}
	for i, kind := range w.Kinds {
		shelves[i] = m.shelf(kind)
	}
	m.mu.Unlock()
	defer func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.workers, alert)
	}()

	running := crew.New()
	defer running.Dismiss()
	slots := make(chan struct{}, w.Concurrency)
	for ctx.Err() == nil {
		select {
		case slots <- struct{}{}:
		case <-ctx.Done():
			return nil
		}
		run, next := m.claim(ctx, shelves, w)
		if run == nil {
			<-slots
			m.sleep(ctx, next, alert)
			continue
		}
		running.Go(func() {
			defer func() { <-slots }()
			run()
		})
	}
	return nil
}

// claim starts the task that is due first, and returns the rest of its attempt.
// If none is due it returns when one will be, or the zero time.
func (m *memory) claim(ctx context.Context, shelves []*shelf, w Worker) (run func(), next time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var first *entry
	for _, s := range shelves {
		if e, ok := s.byState[Waiting].Min(); ok && (first == nil || byDue(e, first)) {
			first = e
		}
	}
	if first == nil || ctx.Err() != nil {
		return nil, time.Time{}
	}
	now := m.now()
	if first.due.After(now) {
		return nil, first.due
	}

	m.move(first, Running, first.due)
	taskCtx, cancel := context.WithCancelCause(w.Context)
	first.progress.started, first.progress.cancel = now, cancel
	rec := first.record()
	return func() {
		defer cancel(nil)
		// A handler that calls runtime.Goexit leaves this result in place.
		res, lost := Result{Record: rec}, true
		res.Record.State = Waiting
		defer func() { m.settle(first, res, lost) }()
		res, lost = w.Run(taskCtx, rec), false
	}, time.Time{}
}

func (m *memory) settle(e *entry, res Result, lost bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	rec, p := res.Record, e.progress
	if rec.State == Waiting && p.canceled {
		rec.State = Canceled
	}
	p.attempts, p.errors, p.outcome, p.checkpoint = rec.Attempts, rec.Errors, rec.Outcome, rec.Checkpoint
	p.lost, p.canceled, p.cancel = lost, false, nil
	e.shelf.stats = e.shelf.stats.Plus(res.Stats)
	m.move(e, rec.State, rec.DueAt)
	if res.Next != nil {
		m.insert(res.Next)
	}
}

// sleep returns by the time until, unless that is zero, or upon an alert.
func (m *memory) sleep(ctx context.Context, until time.Time, alert <-chan struct{}) {
	var due, recheck <-chan time.Time
	if !until.IsZero() {
		before := m.now()
		timer := m.clock.Timer(until.Sub(before))
		defer timer.Stop()
		due = timer.C

		// Timers stand still while the machine is suspended, and miss a step of
		// the clock, real or fake, that comes while they are being set.
		after := m.now()
		if !until.After(after) {
			return
		}
		patience := time.Minute
		if after.Sub(before) > time.Millisecond {
			patience = 0
		}
		recheck = time.After(patience)
	}
	select {
	case <-due:
	case <-recheck:
	case <-alert:
	case <-ctx.Done():
	}
}

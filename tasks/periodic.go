package tasks

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"github.com/retry/retry/internal/argument"
	"github.com/retry/retry/rules"
	"github.com/retry/retry/tasks/engine"
)

// A periodic kind is a chain of ordinary tasks, its ticks, under one key. Each
// is inserted in the step in which the last one finishes, so two never overlap,
// and no leader has to remember anything.
const tickKey = engine.TickKey

// maxTicks bounds a list of unfinished ticks, of which each periodic kind has one.
const maxTicks = 10_000

// plan is the payload of a tick.
type plan struct {
	Schedule string    `json:"schedule"` // empty in a placeholder; see skipTick
	From     time.Time `json:"from"`     // the start of the previous tick
	Deployed time.Time `json:"deployed"` // when the node that planned it began to run
}

// Periodic declares a kind of task that runs on a schedule.
//
// Each tick runs on one node, and never overlaps the last. Ticks that were
// missed collapse into one. A tick that fails does not end the series; unless
// [WithPolicy] says otherwise, it is retried by [DefaultPolicy] for no longer
// than the time between two ticks. A changed or removed schedule takes effect
// when a scheduler with the change starts to run.
//
// It panics if the name is taken or s is running.
func Periodic(s *Scheduler, name string, schedule Schedule, handler func(context.Context) error, opts ...KindOption) {
	argument.Given("tasks.Periodic", "schedule", schedule != nil)
	argument.Given("tasks.Periodic", "handler", handler != nil)
	s.register(&kind{
		name:     name,
		schedule: schedule,
		policy:   DefaultPolicy().Only(rules.MaxTimeElapsed(shortestGap(schedule, s.clock.Now()))),
		handle:   func(ctx context.Context, _ []byte) error { return handler(ctx) },
	}, opts)
}

// shortestGap is the least time between any two of the next few ticks.
func shortestGap(schedule Schedule, now time.Time) time.Duration {
	tick := schedule.Next(now)
	gap := endOfTime.Sub(tick)
	for range 8 {
		next := schedule.Next(tick)
		if !next.After(tick) {
			break
		}
		tick, gap = next, min(gap, next.Sub(tick))
	}
	return gap
}

// tick returns a new tick. The zero due time, of a schedule that has ended,
// makes one that waits for ever.
func (k *kind) tick(deployed, now, from, due time.Time) engine.Record {
	if due.IsZero() || due.After(endOfTime) {
		due = endOfTime
	}
	return plan{k.schedule.String(), from.UTC(), deployed.UTC()}.tick(k.name, now, due)
}

func (p plan) tick(kind string, now, due time.Time) engine.Record {
	data, _ := json.Marshal(p) // its times are in range
	return engine.Record{Kind: kind, Key: tickKey, State: Waiting, Payload: data, EnqueuedAt: now, DueAt: due}
}

func planOf(tick engine.Record) plan {
	var p plan
	_ = json.Unmarshal(tick.Payload, &p) // an unreadable plan matches no schedule, and so is replaced
	return p
}

// planTicks gives each periodic kind an unfinished tick by its own schedule,
// and cancels the ticks of kinds that are periodic no more.
func (r *runner) planTicks(ctx context.Context, starting bool) error {
	ticks, err := r.engine.List(ctx, engine.Query{Key: tickKey, States: []State{Waiting}, Limit: maxTicks})
	if err != nil {
		return err
	}
	waiting := map[string]engine.Record{}
	for _, tick := range ticks {
		waiting[tick.Kind] = tick
	}
	for _, k := range r.kinds {
		if k.schedule == nil {
			continue
		}
		last, ok := waiting[k.name]
		if !ok {
			if last, err = r.first(ctx, engine.Query{Kind: k.name, Key: tickKey}); err != nil {
				return err
			}
		}
		if next, needed := r.replan(k, last, starting); needed {
			if _, err := r.engine.Replace(ctx, next, &last.ID); !settled(err) {
				return err
			}
		}
	}

	return r.cancelRemovedTicks(ctx, ticks, starting)
}

// cancelRemovedTicks cancels the waiting ticks whose schedule this node lacks: at
// its start, and later once no other node seems to have the schedule either.
func (r *runner) cancelRemovedTicks(ctx context.Context, ticks []engine.Record, starting bool) error {
	now := r.clock.Now()
	kinds := sync.OnceValues(func() (map[string]engine.Kind, error) { return r.engine.Kinds(ctx) })
	for _, tick := range ticks {
		// A tick that has had an attempt is kept, as a new one would lack its retries.
		if k := r.kinds[tick.Kind]; k != nil && k.schedule != nil || !tick.StartedAt.IsZero() {
			continue
		}
		if !starting {
			if now.Sub(tick.DueAt) <= orphanAfter {
				continue
			}
			if stored, err := kinds(); err != nil {
				return err
			} else if !isNeglected(stored[tick.Kind], now) {
				continue
			}
		}
		if err := r.engine.Cancel(ctx, tick.ID); !settled(err) {
			return err
		}
	}
	return nil
}

// replan returns the tick that should follow or replace last, if any. Without a
// last tick, last is zero.
func (r *runner) replan(k *kind, last engine.Record, starting bool) (engine.Record, bool) {
	now, planned := r.clock.Now(), planOf(last)
	from, due := planned.From, last.DueAt
	changed := planned.Schedule != k.schedule.String()

	switch {
	case last.ID == 0:
		from, due = now, k.schedule.Next(now)
	case last.State == Running:
		return engine.Record{}, false
	case last.State == Waiting && (!changed || !last.StartedAt.IsZero()):
		return engine.Record{}, false
	case last.State == Waiting && !starting && planned.Deployed.After(r.since):
		return engine.Record{}, false // in a rolling deploy, the node that started later has the newer schedule
	case last.State.IsFinished() && !last.StartedAt.IsZero():
		from = later(last.StartedAt, last.DueAt)
		due = k.schedule.Next(from)
	case planned.Schedule == "" && due.Equal(endOfTime):
		due = k.schedule.Next(from)
	case changed && due.After(now):
		if due = k.schedule.Next(from); due.Before(now) {
			due = k.schedule.Next(now)
		}
	}
	// In the other cases the new tick keeps the old one's due time: that one was
	// missed, or canceled by a node that shares the database but lacks this kind.
	return k.tick(r.since, now, from, due), true
}

// skipTick cancels a waiting tick by replacing it with its successor. A scheduler
// that lacks the schedule cannot tell when that is due. It leaves a placeholder
// that never is, and a node with the schedule replaces that in turn.
func (s *Scheduler) skipTick(ctx context.Context, tick engine.Record) error {
	now, planned := s.clock.Now(), planOf(tick)
	from := now
	if tick.DueAt.Equal(endOfTime) {
		from = planned.From
	} else if tick.StartedAt.IsZero() {
		from = later(now, tick.DueAt)
	}
	next := plan{From: from.UTC()}.tick(tick.Kind, now, endOfTime)
	if k := s.kind(tick.Kind); k != nil && k.schedule != nil {
		next = k.tick(planned.Deployed, now, from, k.schedule.Next(from))
	}
	_, err := s.engine.Replace(ctx, next, &tick.ID)
	return err
}

// settled reports whether a change was made, or another node got there first.
func settled(err error) bool {
	return err == nil || errors.Is(err, ErrConflict) || errors.Is(err, ErrRunning) || errors.Is(err, ErrNotFound)
}

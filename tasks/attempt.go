package tasks

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/attempt"
	"github.com/retry/retry/internal/driver"
	"github.com/retry/retry/tasks/engine"
	"github.com/retry/retry/tasks/internal/payload"
)

// exitWithin is how long a process is given to exit after its shutdown has abandoned
// a handler. Until then no other node takes the task.
const exitWithin = time.Minute

// stepped is what came of one step of a task's policy.
type stepped struct {
	retry.Decision

	checkpoint json.RawMessage // the policy's state, if there will be a retry
	failure    error           // the attempt's own error
	ran        bool            // the handler was called
	snoozed    bool            // it asked to come back after Delay, and the step is Held
}

// attempt makes one step of a task's policy, and returns the task as it is to be
// stored. The wait before a retry becomes its due time.
func (r *runner) attempt(ctx context.Context, rec engine.Record, slot *slot) engine.Result {
	k := slot.kind
	if rec.IsPeriodic() && k.schedule == nil {
		rec.State, rec.Outcome = Canceled, attempt.Canceled
		return engine.Result{Record: rec}
	}

	began := r.clock.Now()
	current := &current{Context: ctx, id: rec.ID, kind: rec.Kind, key: rec.Key, attempt: rec.Attempts + 1}
	ctx, span := r.telemetry.begin(current, &rec, began)
	step := r.step(ctx, &rec, slot)
	ended := r.clock.Now()
	took := ended.Sub(began)
	r.telemetry.end(ctx, span, &rec, step, took)
	// A database whose clock is ahead of ours hands out a task early. Counting from
	// then would plan the same tick twice.
	began = later(began, rec.DueAt)

	switch {
	case rec.Lost && step.failure != nil: // the crash is now counted
		rec.Lost, rec.Suspect = false, true
	case step.ran && step.Outcome != attempt.Canceled: // it ran to its end, and killed nothing
		rec.Suspect = false
	}

	var res engine.Result
	switch {
	case step.Held:
		rec.State, rec.DueAt = Waiting, ended.Add(step.Delay)
	case step.Outcome == attempt.Succeeded:
		rec.State, rec.Outcome, rec.Result = Succeeded, step.Outcome, current.result()
		rec.Attempts++
		res.Stats = engine.Stats{Succeeded: 1, Busy: took}
	case step.Outcome == attempt.Retrying:
		rec.State, rec.DueAt, rec.Checkpoint = Waiting, ended.Add(step.Delay), step.checkpoint
		res.Stats = addFailure(&rec, step.failure, began, took)
	case step.Outcome != attempt.Canceled:
		// Without a checkpoint, an operator's Retry starts the policy afresh.
		rec.State, rec.Outcome, rec.Checkpoint = Failed, step.Outcome, nil
		res.Stats = addFailure(&rec, step.failure, began, took)
	case errors.Is(context.Cause(ctx), ErrCanceled):
		rec.State, rec.Outcome = Canceled, step.Outcome
		addFailure(&rec, step.failure, began, took)
	case errors.Is(step.failure, errAbandoned):
		rec.State, rec.DueAt = Waiting, ended.Add(exitWithin)
	default:
		rec.State = Waiting // released, to run again as if nothing had happened
	}
	r.logFailure(ctx, &rec, step.failure)

	if rec.IsPeriodic() && rec.State.IsFinished() {
		if len(rec.Errors) > 0 {
			began = rec.Errors[0].At
		}
		res.Next = new(k.tick(r.since, ended, began, k.schedule.Next(began)))
	}
	res.Record = rec
	return res
}

// step makes one attempt, or accounts for a lost one.
func (r *runner) step(ctx context.Context, rec *engine.Record, slot *slot) (step stepped) {
	rejected := retry.Decision{Outcome: attempt.Rejected}
	var state retry.State
	if rec.Checkpoint != nil {
		if err := json.Unmarshal(rec.Checkpoint, &state); err != nil {
			return stepped{Decision: rejected, failure: err}
		}
	}

	var snooze time.Duration
	if policy := slot.kind.policy; rec.Lost {
		// Not even a shutdown may leave a crash uncounted.
		step.Decision, step.failure = policy.Lost(context.WithoutCancel(ctx), &state), retry.ErrLost
	} else {
		left, bounded := policy.Remaining(state)
		onLast := bounded && left <= 1
		if rec.Suspect && (onLast || crashedTwice(rec)) {
			slot.keepApart(longApart)
		}
		step.Decision = policy.Step(ctx, &state, func(attemptCtx context.Context) error {
			if slot.started(); r.isStopping() {
				return driver.ErrWithdrawn // the shutdown began while it waited for its turn at the dependency
			}
			if r.spares(slot.kind, rec, onLast) {
				return driver.ErrWithdrawn
			}
			step.ran, step.failure = true, r.handle(attemptCtx, ctx, slot.kind, rec)
			if snooze, step.snoozed = Snoozed(step.failure); step.snoozed {
				step.failure = nil
				return driver.ErrWithdrawn
			}
			return step.failure
		})
	}

	switch {
	case step.snoozed:
		step.Delay = snooze
	case step.Outcome == attempt.Retrying:
		var err error
		if step.checkpoint, err = json.Marshal(state); err != nil {
			step.Decision, step.failure = rejected, errors.Join(step.failure, err)
		}
	}
	return step
}

func (r *runner) handle(ctx, claim context.Context, k *kindSlots, rec *engine.Record) error {
	if k.schedule != nil && !rec.IsPeriodic() {
		return retry.Permanent(errors.New("tasks: the task has a request, but its kind is now periodic"))
	}
	return r.handlers.run(ctx, claim, k, rec)
}

// spares reports whether a task goes to the back of its queue instead of probing a
// dependency that is down. The tasks that found the outage are at the front, and
// have the fewest attempts left.
func (r *runner) spares(k *kindSlots, rec *engine.Record, onLast bool) bool {
	if k.gate == nil {
		return false
	}
	if onLast && rec.Attempts > 0 && !k.downSince().IsZero() && k.gate.search.passOver(rec.DueAt, r.clock.Now()) {
		return true
	}
	k.gate.search.end()
	return false
}

// crashedTwice reports whether a suspect, whose last error is a crash, had another
// just before.
func crashedTwice(rec *engine.Record) bool {
	n := len(rec.Errors)
	return n >= 2 && rec.Errors[n-2].Message == retry.ErrLost.Error()
}

// reject fails a task that the engine could not read.
func (r *runner) reject(ctx context.Context, rec engine.Record, damage error) engine.Result {
	rec.State, rec.Outcome, rec.Checkpoint, rec.Lost = Failed, attempt.Rejected, nil, false
	stats := addFailure(&rec, damage, r.clock.Now(), 0)
	r.logFailure(ctx, &rec, damage)
	return engine.Result{Record: rec, Stats: stats}
}

// undecodable is the failure of a task whose request no longer fits its type.
// One with an unknown field is left to the policy, as it may be meant for the
// newer nodes of a deploy in progress.
func undecodable(err error) error {
	err = fmt.Errorf("tasks: the stored request does not decode: %w", err)
	if errors.Is(err, payload.ErrUnknownField) {
		return err
	}
	return retry.Permanent(err)
}

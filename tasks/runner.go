package tasks

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/attempt"
	"github.com/retry/retry/internal/errtext"
	"github.com/retry/retry/tasks/internal/payload"
)

const (
	maxFailures = 10
	maxMessage  = 2 << 10
	maxStack    = 8 << 10
)

// runner is one call of [Scheduler.Run]. It drives [retry.Policy.Step], and
// waits by way of the task's due time.
type runner struct {
	*Scheduler

	since     time.Time
	telemetry *telemetry
}

// run is the [Worker.Run] of every engine.
func (r *runner) run(ctx context.Context, rec Record) Result {
	k := r.kinds[rec.Kind]
	if rec.IsPeriodic() && k.schedule == nil {
		rec.State, rec.Outcome = Canceled, attempt.Canceled
		return Result{Record: rec}
	}

	ctx = context.WithValue(ctx, currentKey{}, current{rec.ID, rec.Key, rec.Attempts + 1})

	began := r.clock.Now()
	ctx, span := r.telemetry.begin(ctx, &rec, began)
	decision, checkpoint, err := k.step(ctx, &rec)
	ended := r.clock.Now()
	took := ended.Sub(began)
	// A database whose clock is ahead of ours hands out a task early. Counting from
	// then would plan the same tick twice.
	began = later(began, rec.DueAt)

	var res Result
	switch decision.Outcome {
	case attempt.Succeeded:
		rec.State, rec.Outcome = Succeeded, decision.Outcome
		rec.Attempts++
		res.Stats = Stats{Succeeded: 1, Busy: took}
	case attempt.Retrying:
		rec.State, rec.DueAt, rec.Checkpoint = Waiting, ended.Add(decision.Delay), checkpoint
		res.Stats = rec.fail(err, began, took)
	case attempt.Canceled:
		rec.State = Waiting // released, to run again as if nothing had happened
		if errors.Is(context.Cause(ctx), ErrCanceled) {
			rec.State, rec.Outcome = Canceled, decision.Outcome
			rec.fail(err, began, took)
		}
	default:
		// Without a checkpoint, an operator's Retry starts the policy afresh.
		rec.State, rec.Outcome, rec.Checkpoint = Failed, decision.Outcome, nil
		res.Stats = rec.fail(err, began, took)
	}
	r.telemetry.end(ctx, span, &rec, decision.Outcome, err, took)

	if rec.IsPeriodic() && rec.State.IsFinished() {
		if len(rec.Errors) > 0 {
			began = rec.Errors[0].At
		}
		res.Next = new(k.tick(r.since, ended, began, k.schedule.Next(began)))
	}
	res.Record = rec
	return res
}

// step makes one attempt, or accounts for a lost one. It returns the policy's
// decision, its state if there will be a retry, and the attempt's own error.
func (k *kind) step(ctx context.Context, rec *Record) (retry.Decision, json.RawMessage, error) {
	var state retry.State
	if rec.Checkpoint != nil {
		if err := json.Unmarshal(rec.Checkpoint, &state); err != nil {
			return retry.Decision{Outcome: attempt.Rejected}, nil, err
		}
	}

	var (
		decision retry.Decision
		failure  error
	)
	if rec.Lost {
		// Not even a shutdown may leave a crash uncounted.
		decision, failure = k.policy.Lost(context.WithoutCancel(ctx), &state), retry.ErrLost
	} else {
		decision = k.policy.Step(ctx, &state, func(ctx context.Context) error {
			failure = retry.Catch(ctx, func(ctx context.Context) error {
				if k.schedule != nil && !rec.IsPeriodic() {
					return retry.Permanent(errors.New("tasks: the task has a request, but its kind is now periodic"))
				}
				return k.handle(ctx, rec.Payload)
			})
			return failure
		})
	}
	if decision.Outcome != attempt.Retrying {
		return decision, nil, failure
	}
	checkpoint, err := json.Marshal(state)
	if err != nil {
		return retry.Decision{Outcome: attempt.Rejected}, nil, errors.Join(failure, err)
	}
	return decision, checkpoint, failure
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

// fail counts a failed attempt, unless err is nil because none was made.
func (rec *Record) fail(err error, began time.Time, took time.Duration) Stats {
	if err == nil {
		return Stats{}
	}
	rec.Attempts++
	failure := Failure{Attempt: rec.Attempts, At: began.UTC(), Message: errtext.Storable(errtext.Message(err), maxMessage)}
	if panicked, ok := errors.AsType[*retry.PanicError](err); ok {
		failure.Stack = errtext.Storable(string(panicked.Stack), maxStack)
	}
	rec.Errors = append(slices.Clip(rec.Errors), failure)
	if len(rec.Errors) > maxFailures {
		rec.Errors = slices.Delete(rec.Errors, 1, 2)
	}
	return Stats{Failed: 1, Busy: took}
}

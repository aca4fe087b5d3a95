package camunda

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/attempt"
	"github.com/retry/retry/internal/enginerest"
	"github.com/retry/retry/internal/errtext"
)

// job is the goroutine that deals with one task, from its fetch to its report.
type job struct {
	*session
	topic   *topic
	id      string
	hasSlot bool

	// Guarded by jobs.mu.
	pending  *delivery
	finished bool
}

func (j *job) run() {
	for d := j.jobs.next(j); d != nil; d = j.jobs.next(j) {
		j.hasSlot = true
		switch {
		case d.doubtful && !j.isCurrent(d):
		case j.fetching.Err() != nil:
			j.unlock()
		default:
			j.attempt(d)
		}
		j.yieldSlot()
	}
}

func (j *job) yieldSlot() {
	if j.hasSlot {
		j.hasSlot = false
		j.free.give(1)
	}
}

// isCurrent asks the engine whether the lock that came with d still stands.
func (j *job) isCurrent(d *delivery) bool {
	ctx, cancel := context.WithDeadline(j.reporting, d.at.Add(j.lock))
	defer cancel()
	now, err := retry.DoValue(ctx, briefly, j.lookup)
	if err != nil || now.WorkerID != j.client.WorkerID {
		return false
	}
	held, _ := time.Parse(enginerest.DateLayout, now.LockExpirationTime)
	given, _ := time.Parse(enginerest.DateLayout, d.LockExpirationTime)
	return held.Equal(given) || held.Equal(given.Round(time.Second)) // as MySQL stores it
}

func (j *job) lookup(ctx context.Context) (*enginerest.Task, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return j.client.Lookup(ctx, j.id)
}

// attempt runs the handler as one step of the policy, and reports what follows.
func (j *job) attempt(d *delivery) {
	schedule := j.scheduleFor(j.topic, d.Task)
	state, err := restore(schedule.policy, d.Task)
	if err != nil {
		j.note(slog.LevelWarn, "the variable "+stateVariable+" is unreadable, so the engine's count of retries rules", err)
	}
	ctx, cancel := context.WithCancelCause(j.working)
	defer cancel(nil)
	lease := j.keepLock(d.at, cancel)

	var result retry.Result[Variables]
	number, marker := state.Attempts()+1, markerOf(&j.client, d.Task)
	decision := schedule.policy.Step(ctx, &state, func(ctx context.Context) error {
		result = j.await(marker.guard(j.topic.handler).start(ctx, fetchedTask(ctx, &j.client, d.Task, number, marker)))
		result.Err = marker.judge(result.Err)
		if j.fetching.Err() != nil && errors.Is(result.Err, context.Canceled) {
			cancel(ErrShutdown) // the handler depends on something that has stopped with Run's context
		}
		return result.Err
	})

	switch lease.stop(); {
	case lease.taken != nil:
		j.note(slog.LevelWarn, "the lock was lost, so nothing is reported", lease.taken)
	case decision.Outcome != attempt.Canceled:
		j.report(lease, outcome{task: d.Task, schedule: schedule, state: state, marker: marker, decision: decision, result: result})
	case lease.hasLapsed():
		j.note(slog.LevelWarn, "the lock ran out, so the handler was cancelled", lease.failure)
	default:
		// A handler that has returned an ordinary error says that it may run again.
		if marker.made.Load() {
			if err := marker.write(j.unlocking, nil); err != nil {
				j.giveUp("the variable "+markerVariable+" could not be cleared, so the task will get an incident", err)
			}
		}
		j.unlock()
	}
}

func (j *job) await(answer <-chan retry.Result[Variables]) retry.Result[Variables] {
	select {
	case result := <-answer:
		return result
	case <-j.awaiting.Done():
		j.leave(j.errorf("the handler is still running, %v after it was cancelled", handlersEnd))
		return retry.Result[Variables]{Err: fmt.Errorf("%w: %w", errNoResult, ErrShutdown)}
	}
}

// unlock gives the task back without counting an attempt.
func (j *job) unlock() {
	err := briefly.Do(j.unlocking, func(ctx context.Context) error { return j.client.Release(ctx, j.id) })
	if err != nil {
		j.giveUp("the lock could not be released, and is left to expire", err)
	}
}

// giveUp logs what could not be done, and during a shutdown has Run return it too.
func (j *job) giveUp(what string, err error) {
	j.note(slog.LevelError, what, err)
	if j.fetching.Err() != nil {
		j.leave(j.errorf("%s: %w", what, err))
	}
}

func (j *job) errorf(format string, args ...any) error {
	return fmt.Errorf("camunda: task %s of topic %q: %w", j.id, j.topic.query.Name, fmt.Errorf(format, args...))
}

func (j *job) note(level slog.Level, message string, err error) {
	args := []any{"topic", j.topic.query.Name, "task", j.id}
	if err != nil {
		args = append(args, "error", errtext.Message(err))
	}
	j.log.Log(j.unlocking, level, "camunda: "+message, args...)
}

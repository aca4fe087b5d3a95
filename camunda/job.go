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
	topic *topic
	id    string
	// fetched is the delivery being dealt with, and claim its place in the slots.
	fetched *delivery
	claim   *claim

	// Guarded by jobs.mu.
	pending  *delivery
	finished bool
}

func (j *job) run() {
	for d := j.jobs.next(j); d != nil; d = j.jobs.next(j) {
		if j.fetched != nil { // the poller claims only for the first
			j.claim = j.slots.claim(j.topic.share, j.id)
		}
		switch j.fetched = d; {
		case d.doubtful && !j.isCurrent():
		case j.awaitSlot() && j.loadProperties():
			j.attempt()
		default:
			j.unlock()
		}
		j.claim.moveTo(released)
	}
}

// isCurrent asks the engine whether the lock that came with the delivery still stands.
func (j *job) isCurrent() bool {
	ctx, cancel := context.WithDeadline(j.reporting, j.fetched.at.Add(j.topic.lock))
	defer cancel()
	now, err := retry.DoValue(ctx, briefly, j.lookup)
	if err != nil || now.WorkerID != j.client.WorkerID {
		return false
	}
	held, _ := time.Parse(enginerest.DateLayout, now.LockExpirationTime)
	given, _ := time.Parse(enginerest.DateLayout, j.fetched.LockExpirationTime)
	return held.Equal(given) || held.Equal(given.Round(time.Second)) // as MySQL stores it
}

func (j *job) lookup(ctx context.Context) (*enginerest.Task, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return j.client.Lookup(ctx, j.id)
}

// awaitSlot reports whether the handler may start.
func (j *job) awaitSlot() bool {
	select {
	case <-j.claim.granted:
		return j.fetching.Err() == nil
	case <-j.fetching.Done():
	case <-time.After(min(maxQueued, j.topic.lock/3)):
	}
	j.claim.moveTo(reporting)
	return false
}

// loadProperties reads the task's properties from its model, if the fetch did not bring them. It reports
// whether the handler may start.
func (j *job) loadProperties() bool {
	if !j.fetched.lacksProperties {
		return true
	}
	ctx, cancel := context.WithDeadline(j.fetching, j.fetched.at.Add(j.topic.lock/2))
	defer cancel()
	activity, err := j.activity(ctx)
	j.fetched.Properties = activity.Properties
	switch {
	case err == nil:
	case isPassing(err):
		return false
	default:
		j.note(slog.LevelWarn, "the model could not be read, so the task runs without its properties", err)
	}
	return true
}

func (j *job) activity(ctx context.Context) (enginerest.Activity, error) {
	return retry.DoValue(ctx, briefly, func(ctx context.Context) (enginerest.Activity, error) {
		return j.activityOf(ctx, j.fetched.Task)
	})
}

// attempt runs the handler as one step of the policy, and reports what follows.
func (j *job) attempt() {
	fetched := j.fetched.Task
	e := &execution{id: j.id, schedule: j.scheduleFor(j.topic, fetched), marker: markerOf(&j.client, fetched)}
	var err error
	if e.state, err = restore(e.policy, fetched); err != nil {
		j.note(slog.LevelWarn, "the variable "+stateVariable+" is unreadable, so the engine's count of retries rules", err)
	}
	e.task = fetchedTask(&j.client, fetched, e.marker)

	ctx, cancel := context.WithCancelCause(attemptContext{j.working, j.fetched, e})
	defer cancel(nil)
	lease := j.keepLock(j.fetched.at, cancel)
	e.run(ctx, func(ctx context.Context) retry.Result[Variables] {
		e.task.load = func(name string, value enginerest.Value) (enginerest.Value, error) {
			return load(ctx, &j.client, fetched.ExecutionID, name, value)
		}
		if e.task.RetriesLeft == 0 {
			j.topic.outage.lastAttempt()
		}
		result := j.call(ctx, e.marker.guard(j.topic.handler), e.task)
		if j.fetching.Err() != nil && errors.Is(result.Err, context.Canceled) {
			cancel(ErrShutdown) // the handler depends on something that has stopped with Run's context
		}
		return result
	})
	j.topic.outage.decided(e.decision)
	j.claim.moveTo(reporting)
	lease.stop()
	outcome, cause := j.finish(e, lease)
	j.conclude(ctx, e, outcome, cause)
}

// finish reports an attempt, or else gives the task up. The cause is set if the outcome is not the one that
// the policy decided.
func (j *job) finish(e *execution, lease *lease) (outcome Outcome, cause error) {
	switch {
	case lease.taken != nil:
		j.note(slog.LevelWarn, "the lock was lost, so nothing is reported", lease.taken)
		return lockLost, ErrLockLost
	case e.decision.Held:
		j.unlock()
		return unreported, nil
	case e.decision.Outcome != attempt.Canceled:
		return (&reporter{sender{job: j, lease: lease}, e}).run()
	case lease.hasLapsed():
		j.note(slog.LevelWarn, "the lock ran out, so the handler was cancelled", lease.failure)
		return lockLost, ErrLockLost
	}
	// A handler that has returned an ordinary error says that it may run again.
	if e.marker.written.Load() {
		if err := e.marker.write(j.unlocking, nil); err != nil {
			j.giveUp("the variable "+markerVariable+" could not be cleared, so the task will get an incident", err)
		}
	}
	j.unlock()
	return unreported, ErrShutdown
}

// A handler runs unusually long after slowHandler, or slowFactor times what its topic's handlers usually take.
const (
	slowHandler = time.Minute
	slowFactor  = 10
)

// call runs handler, and abandons it if it goes on for too long after ctx has ended.
func (j *job) call(ctx context.Context, handler Handler, task *Task) retry.Result[Variables] {
	began, answer := time.Now(), handler.start(ctx, task)
	slow := time.NewTimer(max(slowHandler, slowFactor*j.slots.typical(j.topic.share)))
	defer slow.Stop()
	var graceOver <-chan time.Time
	for done := ctx.Done(); ; {
		select {
		case result := <-answer:
			return result
		case <-slow.C:
			j.note(slog.LevelWarn, "the handler is running unusually long", nil, slog.Duration("running", time.Since(began).Round(time.Second)))
			slow.Reset(time.Since(began))
		case <-done:
			done, graceOver = nil, time.After(j.grace+handlersEnd)
		case <-graceOver:
			return j.abandon(context.Cause(ctx))
		case <-j.awaiting.Done():
			return j.abandon(ErrShutdown)
		}
	}
}

// abandon returns the result that stands in for that of a handler which ignores its context.
func (j *job) abandon(cause error) retry.Result[Variables] {
	j.topic.abandoned.Add(1)
	j.giveUp("the handler is still running although it was cancelled, and is abandoned", cause)
	return retry.Result[Variables]{Err: fmt.Errorf("%w: %w", errNoResult, cause)}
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
		j.leave(fmt.Errorf("camunda: task %s of topic %q: %s: %w", j.id, j.topic.query.Name, what, err))
	}
}

// note logs a message about the task. The error may be nil.
func (j *job) note(level slog.Level, message string, err error, more ...slog.Attr) {
	if !j.log.Enabled(j.unlocking, level) {
		return
	}
	attrs := append(j.fetched.LogAttrs(), more...)
	if err != nil {
		attrs = append(attrs, slog.String("error", errtext.Message(err)))
	}
	j.log.LogAttrs(j.unlocking, level, "camunda: "+message, attrs...)
}

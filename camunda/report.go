package camunda

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/attempt"
	"github.com/retry/retry/internal/enginerest"
	"github.com/retry/retry/internal/errtext"
)

// reporter tells the engine how an attempt ended, or raises an incident if the engine will not have that.
type reporter struct {
	sender
	execution *execution
}

// run returns the outcome, and a cause if that is not the one that the policy decided.
func (r *reporter) run() (outcome Outcome, cause error) {
	outcome, cause, err := r.reportOrRaise()
	// Even the incident was refused. To let go of the task would have the handler run again.
	for errors.Is(err, errRefused) && r.job.fetching.Err() == nil {
		r.job.note(slog.LevelError, "neither the result nor an incident is accepted, and both will be sent again", err)
		r.park(reminder)
		outcome, cause, err = r.reportOrRaise()
	}
	switch {
	case errors.Is(err, errGone), errors.Is(err, errTaken):
		r.job.note(slog.LevelWarn, "the lock was lost, so the result is dropped", err)
		return lockLost, ErrLockLost
	case err != nil:
		r.job.giveUp("the result could not be reported, so the task will run again", err)
		if r.mayTouchLock() {
			r.job.unlock()
		}
		return unreported, ErrShutdown
	case outcome == Retried:
		r.job.dueTimes.add(r.execution.decision.Delay)
	case outcome == Incident && cause == nil && r.wasMappedToError():
		return Thrown, nil
	}
	return outcome, cause
}

// reportOrRaise is one round of run. Its error is that of the last delivery.
func (r *reporter) reportOrRaise() (outcome Outcome, cause, err error) {
	e := r.execution
	outcome, refusal, err := r.reportWith(e.result.Value)
	if refusal != "" && e.failed() && len(e.result.Value) > 0 {
		// The variables beside an error must not cost the task its retries.
		r.job.note(slog.LevelWarn, "the failure is reported without its variables", errors.New(refusal))
		outcome, refusal, err = r.reportWith(nil)
	}
	if refusal == "" {
		return outcome, nil, err
	}
	return Incident, errors.New(refusal), r.raise(e.incident(refusal, err))
}

// reportWith reports the attempt with these variables. If they cannot be encoded, or the engine will not have
// the report, refusal says why.
func (r *reporter) reportWith(variables Variables) (outcome Outcome, refusal string, err error) {
	report, err := r.execution.report(variables)
	if err != nil {
		return 0, errtext.Message(err), err
	}
	if err = r.deliverOnSchedule(report); errors.Is(err, errRefused) {
		return 0, explain(answer(err), report), err
	}
	return outcomeOf(report), "", err
}

// deliverOnSchedule delivers a report. The engine runs the next steps of the process inside a completion or a BPMN
// error, so if one of those fails, the report is sent again on the task's schedule.
func (r *reporter) deliverOnSchedule(report enginerest.Report) (err error) {
	for state := (retry.State{}); ; {
		decision := r.execution.limits.Step(context.Background(), &state, func(context.Context) error {
			if err = r.deliverOrSimplify(report); errors.Is(err, errRefused) && report.Failure == nil && mayPass(answer(err)) {
				return errRefused
			}
			return nil
		})
		if decision.Outcome != attempt.Retrying || r.job.fetching.Err() != nil {
			return err
		}
		r.job.note(slog.LevelWarn, "a later step failed, so the result will be sent again", err, slog.Duration("delay", decision.Delay))
		r.park(decision.Delay)
	}
}

// deliverOrSimplify sends a report once more with simpler texts, if those may be why it was refused.
func (r *reporter) deliverOrSimplify(report enginerest.Report) error {
	err := r.deliver(report)
	if errors.Is(err, errRefused) && (report.Failure != nil || enginerest.KindOf(err) == enginerest.Storage) {
		if simple, differs := simplify(report); differs {
			return r.deliver(simple)
		}
	}
	return err
}

// park keeps the lock for d, or until it is lost or a shutdown begins.
func (r *reporter) park(d time.Duration) {
	r.job.claim.moveTo(parked)
	if r.lease.hasLapsed() { // during a slow step
		r.lease.renew(r.job.topic.lock)
	}
	ctx, cancel := context.WithCancelCause(r.job.fetching)
	defer cancel(nil)
	r.lease = r.job.keepLock(r.lease.renewed, cancel)
	defer r.lease.stop()
	sleep(ctx, d)
}

// raise gives the task an incident. A failure is the only way to give that a message, but the model's error
// definitions would be matched against the message, and could send finished work down an error path.
func (r *reporter) raise(incident enginerest.Report) error {
	j := r.job
	if activity, err := j.activity(j.reporting); err == nil && !activity.MapsErrors {
		if err := r.deliverOrSimplify(incident); !errors.Is(err, errRefused) {
			return err
		}
	}
	err := r.deliverBy(false, func(ctx context.Context) error {
		if err := j.client.Renew(ctx, j.id, j.topic.lock); err != nil { // the requests below check no owner
			return err
		}
		for name, value := range incident.LocalVariables {
			if err := j.client.SetLocal(ctx, j.fetched.ExecutionID, name, value); err != nil {
				return err
			}
		}
		return j.client.RaiseIncident(ctx, j.id)
	})
	if err != nil {
		return err
	}
	text := errtext.Storable(withoutEmoji(incident.Message), maxAnnotation)
	if err := briefly.Do(j.reporting, func(ctx context.Context) error { return j.client.Annotate(ctx, j.id, text) }); err != nil {
		j.note(slog.LevelWarn, "the incident could not be annotated with its cause", err)
	}
	j.unlock() // or an operator's retry would wait for the lock
	return nil
}

// maxAnnotation fits the engine's column on every database.
const maxAnnotation = 1900

// wasMappedToError reports whether an error definition of the model has turned the last failure into a BPMN error.
func (r *reporter) wasMappedToError() bool {
	_, err := r.job.lookup(r.job.reporting)
	return enginerest.KindOf(err) == enginerest.Gone
}

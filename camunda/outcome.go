package camunda

import (
	"context"
	"errors"
	"log/slog"
	"strconv"

	"github.com/retry/retry/attempt"
	"github.com/retry/retry/internal/enginerest"
)

// Outcome is what an attempt makes of its task.
type Outcome int

const (
	// Completed means that the process goes on.
	Completed Outcome = iota + 1
	// Thrown means that the task ends in a BPMN error.
	Thrown
	// Retried means that the task runs again after a wait.
	Retried
	// Incident means that the task waits for an operator.
	Incident

	lockLost   // nothing was reported, as the task was gone or its lock had run out
	unreported // nothing was reported, for another reason
	outcomeEnd
)

// String returns the outcome's name in lower case.
func (o Outcome) String() string {
	if o < Completed || o > Incident {
		return "Outcome(" + strconv.Itoa(int(o)) + ")"
	}
	return [...]string{Completed: "completed", Thrown: "thrown", Retried: "retried", Incident: "incident"}[o]
}

func outcomeOf(report enginerest.Report) Outcome {
	switch {
	case report.BPMNError != nil:
		return Thrown
	case report.Failure == nil:
		return Completed
	case report.Retries > 0:
		return Retried
	}
	return Incident
}

// conclude counts and logs an attempt's outcome, and tells the listeners. The cause is set if the outcome
// is not the one that the policy decided.
func (j *job) conclude(ctx context.Context, e *execution, outcome Outcome, cause error) {
	j.topic.outcomes[outcome].Add(1)
	switch {
	case outcome == Retried:
		j.note(slog.LevelDebug, "the attempt failed, and the task will be retried", e.result.Err, slog.Duration("delay", e.decision.Delay))
	case outcome == Thrown:
		j.note(slog.LevelDebug, "the task ended in a BPMN error", e.result.Err)
	case outcome == Incident && cause == nil:
		j.note(slog.LevelError, "the task failed, and has an incident", e.decision.Err)
	case outcome == Incident:
		j.note(slog.LevelError, "a result was refused, and the task has an incident", cause)
	}
	j.tell(ctx, e, outcome, cause)
}

// tell gives the listeners the policy's event, corrected for what became of the task.
func (j *job) tell(ctx context.Context, e *execution, outcome Outcome, cause error) {
	if e.event == nil {
		return
	}
	event := *e.event
	switch {
	case cause != nil && outcome == Incident:
		event.Outcome, event.Delay, event.Err = attempt.Rejected, 0, errors.Join(cause, event.Err)
	case cause != nil:
		event.Outcome, event.Delay, event.Err = attempt.Canceled, 0, errors.Join(cause, event.Err)
	case e.thrown() != nil:
		event.Outcome = attempt.Succeeded // the model provides for it, so nobody gave up
	}
	for _, listen := range e.listeners {
		err := isolate(func() error {
			listen(context.WithoutCancel(ctx), event)
			return nil
		})
		if err != nil {
			j.note(slog.LevelError, "a listener failed", err)
		}
	}
}

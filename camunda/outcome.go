package camunda

import (
	"context"
	"errors"

	"github.com/retry/retry"
	"github.com/retry/retry/attempt"
	"github.com/retry/retry/internal/enginerest"
	"github.com/retry/retry/internal/errtext"
)

// outcome is an attempt that has ended, and the policy's decision on it.
type outcome struct {
	task *enginerest.Task
	schedule
	state    retry.State
	marker   *marker
	decision retry.Decision
	result   retry.Result[Variables]
}

// The engine itself keeps 666 characters of a message. Details have no limit there.
const (
	maxMessage = 4 << 10
	maxDetails = 64 << 10
)

// report returns what to tell the engine. It fails if the handler's variables cannot be sent.
func (o outcome) report() (report enginerest.Report, err error) {
	// A value's or an error's own methods run here, and may panic.
	err = retry.Catch(context.Background(), func(context.Context) (err error) {
		var thrown *BPMNError
		switch {
		case o.decision.Outcome == attempt.Succeeded:
			report, err = encodeAll(o.result.Value)
		case errors.As(o.result.Err, &thrown):
			report, err = throw(thrown, o.result.Value)
		case o.decision.Outcome == attempt.Retrying:
			report = o.failure(errtext.Message(o.result.Err), o.decision.Err, retriesLeft(o.policy, o.state))
			report.Timeout = enginerest.Milliseconds(o.decision.Delay)
		default:
			report = o.failure(errtext.Message(o.result.Err), o.decision.Err, 0)
		}
		return err
	})
	return report, err
}

func throw(thrown *BPMNError, beside Variables) (enginerest.Report, error) {
	report, err := encodeAll(merged(beside, thrown.Variables))
	for name := range report.LocalVariables {
		return report, &VariableError{Name: name, Err: errors.New("a BPMN error cannot set a Local variable")}
	}
	report.BPMNError, report.Message = &enginerest.BPMNError{Code: thrown.Code}, thrown.Message
	return report, err
}

func (o outcome) failure(message string, cause error, retries int) enginerest.Report {
	details := errtext.Details(cause)
	if o.fault != "" {
		details = errtext.Redact(o.fault) + "\n\n" + details
	}
	return enginerest.Report{
		Message:        errtext.Storable(message, maxMessage),
		Failure:        &enginerest.Failure{Details: errtext.Storable(details, maxDetails), Retries: retries},
		LocalVariables: o.marker.clearIn(store(o.policy, o.task.ID, o.state, retries)),
	}
}

// incident takes the place of a report that cannot be delivered. A retry would only repeat the work.
func (o outcome) incident(cause string, err error) enginerest.Report {
	message := "The handler's work is done, but its result was refused: "
	if thrown := (*BPMNError)(nil); o.result.Err != nil && !errors.As(o.result.Err, &thrown) {
		message = "The handler failed, and the report of that was refused: "
	}
	return o.failure(message+errtext.Redact(cause), errors.Join(err, o.result.Err), 0)
}

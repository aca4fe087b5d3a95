package camunda

import (
	"context"
	"errors"
	"maps"
	"strings"

	"github.com/retry/retry"
	"github.com/retry/retry/attempt"
	"github.com/retry/retry/internal/enginerest"
	"github.com/retry/retry/internal/errtext"
	"github.com/retry/retry/listeners"
)

// execution is one attempt at a task, and the policy's decision on it. It needs no engine.
type execution struct {
	task *Task
	// id is the task's. Unlike the fields of task, it is out of the handler's reach.
	id string
	schedule
	state  retry.State
	marker *marker

	result   retry.Result[Variables]
	decision retry.Decision
	// event is what the policy would have told its listeners. It is nil if they are none, or nothing was attempted.
	event *listeners.Event
}

// run makes call one step of the policy.
func (e *execution) run(ctx context.Context, call func(context.Context) retry.Result[Variables]) {
	e.task.Attempt, e.task.RetriesLeft = e.state.Attempts()+1, retriesAfterNext(e.policy, e.state)
	err := isolate(func() error {
		e.decision = e.policy.Step(ctx, &e.state, func(ctx context.Context) error {
			e.result = call(ctx)
			e.result.Err = e.marker.classify(e.result.Err)
			return e.result.Err
		})
		return nil
	})
	if err != nil { // from a rule or a backoff of the user's
		e.result.Err = errors.Join(e.result.Err, err)
		e.decision = retry.Decision{Outcome: attempt.Rejected, Err: e.result.Err}
	}
}

// thrown returns the BPMN error that the handler gave, or nil.
func (e *execution) thrown() *BPMNError {
	var thrown *BPMNError
	if e.result.Err != nil && errors.As(e.result.Err, &thrown) {
		return thrown
	}
	return nil
}

// failed reports whether the handler gave neither a success nor a BPMN error.
func (e *execution) failed() bool { return e.result.Err != nil && e.thrown() == nil }

// The engine itself keeps 666 characters of a message. Details have no limit there.
const (
	maxMessage = 4 << 10
	maxDetails = 64 << 10
	// shortDetails is for a second try, should a gateway refuse the first.
	shortDetails = 1 << 10
)

// report returns what to tell the engine, with these variables. It fails if they cannot be sent.
func (e *execution) report(variables Variables) (report enginerest.Report, err error) {
	// A value's or an error's own methods run here, and may panic.
	err = isolate(func() (err error) {
		if thrown := e.thrown(); thrown != nil {
			report, err = throw(thrown, variables)
			return err
		}
		if report, err = encodeAll(variables); err != nil || !e.failed() {
			return err
		}
		retries := 0
		if e.decision.Outcome == attempt.Retrying {
			retries = retriesLeft(e.policy, e.state)
		}
		report = e.failure(report, errtext.Message(e.result.Err), e.decision.Err, retries)
		report.Timeout = enginerest.Milliseconds(e.decision.Delay)
		return nil
	})
	return report, err
}

func throw(thrown *BPMNError, beside Variables) (enginerest.Report, error) {
	report, err := encodeAll(merged(beside, thrown.Variables))
	for name := range report.LocalVariables {
		return report, &VariableError{Name: name, Err: errors.New("a BPMN error cannot set a Local variable")}
	}
	if thrown.Code == "" {
		return report, errors.New("a BPMN error needs a code")
	}
	report.BPMNError, report.Message = &enginerest.BPMNError{Code: thrown.Code}, thrown.Message
	return report, err
}

// failure turns a report of variables into that of a failure.
func (e *execution) failure(report enginerest.Report, message string, cause error, retries int) enginerest.Report {
	details := errtext.Details(cause)
	if e.fault != "" {
		details = errtext.Redact(e.fault) + "\n\n" + details
	}
	report.Message = errtext.Storable(message, maxMessage)
	report.Failure = &enginerest.Failure{Details: errtext.Storable(details, maxDetails), Retries: retries}
	if own := e.marker.clearIn(store(e.policy, e.id, e.state, retries)); report.LocalVariables == nil {
		report.LocalVariables = own
	} else {
		maps.Copy(report.LocalVariables, own)
	}
	return report
}

// incident takes the place of a report that cannot be delivered. A retry would only repeat the work.
func (e *execution) incident(cause string, err error) enginerest.Report {
	message := "The handler's work is done, but its result was refused: "
	if e.failed() {
		message = "The handler failed, and the report of that was refused: "
	}
	return e.failure(enginerest.Report{}, message+errtext.Redact(cause), errors.Join(err, e.result.Err), 0)
}

// simplify returns a report whose texts any database and gateway should take, and whether they differ.
func simplify(report enginerest.Report) (enginerest.Report, bool) {
	simple := report
	simple.Message = withoutEmoji(report.Message)
	if report.Failure == nil {
		return simple, simple.Message != report.Message
	}
	failure := *report.Failure
	failure.Details = errtext.Storable(failure.Details, shortDetails)
	simple.Failure = &failure
	return simple, simple.Message != report.Message || failure != *report.Failure
}

// withoutEmoji replaces the characters above U+FFFF, which the engine's schema for MySQL cannot hold.
func withoutEmoji(text string) string {
	return strings.Map(func(r rune) rune {
		if r > 0xFFFF {
			return '\uFFFD'
		}
		return r
	}, text)
}

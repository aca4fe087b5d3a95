package camunda

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/benbjohnson/clock"

	"github.com/retry/retry"
	"github.com/retry/retry/attempt"
	"github.com/retry/retry/internal/enginerest"
	"github.com/retry/retry/internal/errtext"
)

// Result is what [Worker.Try] would tell an engine.
type Result struct {
	Outcome Outcome
	// Delay is the wait before the next attempt, if the Outcome is Retried.
	Delay time.Duration
	// Code is that of the BPMN error, if the Outcome is Thrown.
	Code string
	// Message is that of the failure, the incident or the BPMN error.
	Message string
	// Variables are those that the handler sets, as it gave them.
	Variables Variables
}

// String returns the result in words, such as "retried in 5m0s: the bank is busy".
func (r Result) String() string {
	switch r.Outcome {
	case Thrown:
		return fmt.Sprintf("%v %s: %s", r.Outcome, r.Code, r.Message)
	case Retried:
		return fmt.Sprintf("%v in %v: %s", r.Outcome, r.Delay, r.Message)
	case Incident:
		return fmt.Sprintf("%v: %s", r.Outcome, r.Message)
	default:
		return r.Outcome.String()
	}
}

// Try runs one attempt at a task from [NewTask] as [Worker.Run] would, but with no engine, for tests. The
// middleware, the handler, the policy and the listeners all take part, and a result that no engine would take,
// such as a String that is too long, is an incident. The policy's dependency is left out.
//
// The task's Topic chooses the subscription, and may be empty if there is only one. Its Properties stand for
// the model's. If its Attempt is above 1, the earlier attempts are taken to have failed at once, and their
// waits to have passed.
//
// It returns an error if nothing serves the topic, if the policy never reaches that attempt, or if ctx ends.
func (w *Worker) Try(ctx context.Context, task *Task) (Result, error) {
	t, err := w.subscription(task.Topic)
	if err != nil {
		return Result{}, err
	}
	fetched := &enginerest.Task{
		ID: task.ID, Topic: t.query.Name, Properties: task.Properties, BusinessKey: task.BusinessKey, ProcessInstanceID: task.ProcessInstanceID,
	}
	e := &execution{id: task.ID, task: t.asFetched(*task), schedule: w.scheduleFor(t, fetched), marker: &marker{task: fetched}}
	e.task.marker = e.marker
	if err := e.skipTo(task.Attempt); err != nil {
		return Result{}, err
	}

	never := context.WithoutCancel(ctx)
	j := &job{session: &session{Worker: w, fetching: never, awaiting: never, unlocking: never}, topic: t, id: task.ID, fetched: &delivery{Task: fetched}}
	ctx = attemptContext{ctx, j.fetched, e}
	e.run(ctx, func(ctx context.Context) retry.Result[Variables] { return j.call(ctx, t.handler, e.task) })
	if e.decision.Outcome == attempt.Canceled {
		return Result{}, e.decision.Err
	}
	result, refusal := e.predict()
	j.tell(ctx, e, result.Outcome, refusal)
	return result, nil
}

func (w *Worker) subscription(name string) (*topic, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	names := slices.Sorted(maps.Keys(w.topics))
	if name == "" && len(names) == 1 {
		name = names[0]
	}
	if w.topics[name] == nil {
		return nil, fmt.Errorf("camunda: the task's Topic is %q, and must be one that the worker subscribes to: %q", name, names)
	}
	return w.topics[name], nil
}

// asFetched returns the task with only the variables that the subscription asks for.
func (t *topic) asFetched(task Task) *Task {
	task.Topic, task.variables = t.query.Name, maps.Clone(task.variables)
	t.query.Narrow(task.variables)
	return &task
}

// skipTo lets all attempts before the given one fail, on a clock that jumps over the waits.
func (e *execution) skipTo(number int) error {
	jumping := &aheadClock{Clock: e.policy.Clock()}
	e.policy = e.policy.WithClock(jumping).WithDependency(nil)
	limits := e.limits.WithClock(jumping)
	for made := 1; made < number; made++ {
		decision := limits.Step(context.Background(), &e.state, func(context.Context) error { return errEarlierAttempt })
		if decision.Outcome != attempt.Retrying {
			return fmt.Errorf("camunda: the task's Attempt is %d, but the policy gives up after attempt %d", number, made)
		}
		jumping.ahead += decision.Delay
	}
	return nil
}

var errEarlierAttempt = errors.New("an earlier attempt failed")

type aheadClock struct {
	clock.Clock
	ahead time.Duration
}

func (c *aheadClock) Now() time.Time { return c.Clock.Now().Add(c.ahead) }

// predict returns what an engine would make of the attempt, and why it would refuse the result, if so.
func (e *execution) predict() (result Result, refusal error) {
	result.Variables = e.result.Value
	report, refusal := e.reportWithinLimits(result.Variables)
	if refusal != nil && e.failed() {
		result.Variables = nil
		report, refusal = e.reportWithinLimits(nil)
	}
	switch {
	case refusal != nil:
		result.Variables, report = nil, e.incident(errtext.Message(refusal), refusal)
	case report.BPMNError != nil:
		result.Code, result.Variables = report.Code, merged(result.Variables, e.thrown().Variables)
	default:
		result.Delay = e.decision.Delay
	}
	result.Outcome, result.Message = outcomeOf(report), report.Message
	return result, refusal
}

func (e *execution) reportWithinLimits(variables Variables) (enginerest.Report, error) {
	report, err := e.report(variables)
	if err == nil && longerThan(maxString, report) != "" {
		err = errors.New(explain(enginerest.Error{Code: enginerest.CodeTooLong}, report))
	}
	return report, err
}

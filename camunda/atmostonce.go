package camunda

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/enginerest"
)

// markerVariable is the task's local variable that holds its id, from [Task.AtMostOnce] until the attempt
// has been accounted for. Any other value means nothing.
const markerVariable = "retryUnreported"

const advice = "it had begun work that is not safe to repeat and may have been applied, so check that before you retry this task"

var errUnreported = errors.New("camunda: an earlier attempt never reported; " + advice)

// AtMostOnce notes in the engine that the handler is about to do something that is not safe to repeat. If this
// attempt then gives no result, because it panics or its worker dies or loses the lock, the task gets an incident
// instead of another run. What the handler returns keeps its meaning, so mark an error [retry.Permanent] if the work may
// have been done.
//
// Go on only if it returns nil. On a task from [NewTask] it does nothing.
func (t *Task) AtMostOnce(ctx context.Context) error {
	if t.marker == nil {
		return nil
	}
	t.marker.written.Store(true) // a write that fails may arrive all the same
	if err := t.marker.write(ctx, t.marker.task.ID); err != nil {
		return fmt.Errorf("camunda: noting an attempt that must not be repeated: %w", err)
	}
	return nil
}

// marker is the state of markerVariable during one attempt.
type marker struct {
	client *enginerest.Client // nil in Worker.Try
	task   *enginerest.Task
	// leftOver is set if an earlier attempt wrote it, and never reported.
	leftOver bool
	written  atomic.Bool
}

// markerOf takes the variable out of the handler's sight.
func markerOf(client *enginerest.Client, task *enginerest.Task) *marker {
	m := &marker{client: client, task: task}
	if variable, found := task.Variables[markerVariable]; found {
		holder, _ := unmarshal[string](variable.Value)
		m.leftOver = holder == task.ID
		delete(task.Variables, markerVariable)
	}
	return m
}

func (m *marker) write(ctx context.Context, holder any) error {
	if m.client == nil {
		return nil
	}
	value, err := encode(holder)
	if err != nil {
		return err
	}
	return briefly.Do(ctx, func(ctx context.Context) error {
		return m.client.SetLocal(ctx, m.task.ExecutionID, markerVariable, value)
	})
}

// guard returns handler. If a marker was left over, it instead returns one that raises the incident.
func (m *marker) guard(handler Handler) Handler {
	if !m.leftOver {
		return handler
	}
	return func(context.Context, *Task) (Variables, error) { return nil, retry.Permanent(errUnreported) }
}

// classify makes err permanent if the work had begun, and the handler panicked or was abandoned before it said how far it got.
func (m *marker) classify(err error) error {
	if m.written.Load() && (errors.Is(err, errNoResult) || errors.As(err, new(*retry.PanicError))) {
		return retry.Permanent(fmt.Errorf("%w; %s", err, advice))
	}
	return err
}

// clearIn clears the marker along with a failure, so that the next attempt, or an operator's retry, runs.
func (m *marker) clearIn(locals map[string]enginerest.Value) map[string]enginerest.Value {
	if !m.leftOver && !m.written.Load() {
		return locals
	}
	if locals == nil {
		locals = map[string]enginerest.Value{}
	}
	locals[markerVariable], _ = encode(nil)
	return locals
}

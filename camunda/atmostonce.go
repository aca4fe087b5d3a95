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
	t.marker.made.Store(true) // a write that fails may arrive all the same
	if err := t.marker.write(ctx, t.marker.task.ID); err != nil {
		return fmt.Errorf("camunda: noting an attempt that must not be repeated: %w", err)
	}
	return nil
}

// marker is the state of markerVariable during one attempt.
type marker struct {
	client *enginerest.Client
	task   *enginerest.Task
	// broken is set if an earlier attempt made one, and never reported.
	broken bool
	made   atomic.Bool
}

// markerOf takes the variable out of the handler's sight.
func markerOf(client *enginerest.Client, task *enginerest.Task) *marker {
	p := &marker{client: client, task: task}
	if variable, found := task.Variables[markerVariable]; found {
		holder, _ := unmarshal[string](variable.Value)
		p.broken = holder == task.ID
		delete(task.Variables, markerVariable)
	}
	return p
}

func (p *marker) write(ctx context.Context, holder any) error {
	value, err := encode(holder)
	if err != nil {
		return err
	}
	return briefly.Do(ctx, func(ctx context.Context) error {
		return p.client.SetLocal(ctx, p.task.ExecutionID, markerVariable, value)
	})
}

// guard returns handler, or after a broken marker one that raises the incident.
func (p *marker) guard(handler Handler) Handler {
	if !p.broken {
		return handler
	}
	return func(context.Context, *Task) (Variables, error) { return nil, retry.Permanent(errUnreported) }
}

// judge makes err permanent if the work had begun, and the handler did not live to say how far it got.
func (p *marker) judge(err error) error {
	if p.made.Load() && (errors.Is(err, errNoResult) || errors.As(err, new(*retry.PanicError))) {
		return retry.Permanent(fmt.Errorf("%w; %s", err, advice))
	}
	return err
}

// clearIn clears the marker along with a failure, so that the next attempt, or an operator's retry, runs.
func (p *marker) clearIn(locals map[string]enginerest.Value) map[string]enginerest.Value {
	if !p.broken && !p.made.Load() {
		return locals
	}
	if locals == nil {
		locals = map[string]enginerest.Value{}
	}
	locals[markerVariable], _ = encode(nil)
	return locals
}

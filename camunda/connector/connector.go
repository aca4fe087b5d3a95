// Package connector lets a process model call a REST endpoint, or a typed Go
// function, through input and output mappings alone.
//
// A connector is an external task whose topic is the connector's id. Its inputs
// are the task's input mappings. Its outputs are local variables, which output
// mappings copy into the process. Write those as
// ${execution.getVariable('name')}: they also run when the task ends in a BPMN
// error, and ${name} fails then.
package connector

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/retry/retry/camunda"
)

// Register makes worker serve the connector id with fn. It returns an error if
// the id is taken, or if In or Out is not a struct of parameters.
//
// Each exported field is a parameter, named by its json tag. An input is
// optional if it is a pointer, or is tagged omitempty or omitzero. One that is
// missing or ill-typed is an incident that names it. A modeller's literals
// arrive as text, and fill the fields that they suit: 100, true, PT5M, ["a"].
//
// The error of fn means what that of a [camunda.Handler] does.
func Register[In, Out any](worker *camunda.Worker, id string, fn func(context.Context, In) (Out, error), options ...camunda.TopicOption) error {
	handler, err := Handler(fn)
	if err != nil {
		return fmt.Errorf("connector %q: %w", id, err)
	}
	// Without this, any process variable of the right name would pass for an input.
	return worker.Subscribe(id, handler, slices.Concat(options, []camunda.TopicOption{camunda.WithLocalVariables()})...)
}

// Handler returns the handler that [Register] subscribes, for a test to run on
// a task from [camunda.NewTask].
func Handler[In, Out any](fn func(context.Context, In) (Out, error)) (camunda.Handler, error) {
	if fn == nil {
		return nil, errors.New("the function is nil")
	}
	inputs, err := parametersOf(reflect.TypeFor[In]())
	if err != nil {
		return nil, fmt.Errorf("its input: %w", err)
	}
	outputs, err := parametersOf(reflect.TypeFor[Out]())
	if err != nil {
		return nil, fmt.Errorf("its output: %w", err)
	}
	return func(ctx context.Context, task *camunda.Task) (camunda.Variables, error) {
		var in In
		if err := inputs.read(task, reflect.ValueOf(&in).Elem()); err != nil {
			return nil, err
		}
		out, err := fn(context.WithValue(ctx, taskKey{}, task), in)
		if err != nil {
			return nil, err
		}
		return outputs.write(task, reflect.ValueOf(out)), nil
	}, nil
}

type taskKey struct{}

// Task returns the task that a connector's function was called for, whose ID
// makes a good idempotency key. For any other context it returns nil.
func Task(ctx context.Context) *camunda.Task {
	task, _ := ctx.Value(taskKey{}).(*camunda.Task)
	return task
}

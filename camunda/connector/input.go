package connector

import (
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/retry/retry"
	"github.com/retry/retry/camunda"
)

// inputError is a fault of the model, which no retry mends.
type inputError struct {
	name  string
	cause error
}

func (e *inputError) Error() string { return fmt.Sprintf("input parameter %q: %v", e.name, e.cause) }
func (e *inputError) Unwrap() error { return e.cause }

func badInput(name string, cause error) error { return retry.Permanent(&inputError{name, cause}) }

// read fills the struct in from the task's variables. Its error names every
// parameter that is wrong.
func (ps parameters) read(task *camunda.Task, in reflect.Value) error {
	var errs []error
	names := inputNames{task: task}
	for _, p := range ps {
		errs = append(errs, p.read(task, names.find(p.name), in.FieldByIndex(p.index)))
	}
	return errors.Join(errs...)
}

// inputNames matches names as encoding/json does: exactly, or else in any case.
type inputNames struct {
	task    *camunda.Task
	byLower map[string]string
}

func (n *inputNames) find(name string) string {
	if n.task.Has(name) {
		return name
	}
	if n.byLower == nil {
		n.byLower = map[string]string{}
		for _, given := range n.task.Names() {
			n.byLower[strings.ToLower(strings.TrimSpace(given))] = given
		}
	}
	return n.byLower[strings.ToLower(name)]
}

// read fills field from the variable, which is "" if the task has none for p.
func (p parameter) read(task *camunda.Task, variable string, field reflect.Value) error {
	if variable == "" {
		return p.absent("it is missing; add it to the task's input mappings")
	}
	value, err := camunda.Var[any](task, variable)
	if err != nil {
		return p.unreadable(err)
	}
	switch value := value.(type) {
	case nil:
		return p.absent("it is null")
	case string:
		if !keepsText(p.typ) && strings.TrimSpace(value) == "" {
			return p.absent("it is empty")
		}
		err = setLiteral(field, value)
	case map[string]any, []any:
		// Only Scan knows how the engine writes the Dates in a collection.
		if err = setCollection(field, value); err != nil {
			if scanned := task.Scan(variable, field.Addr().Interface()); !errors.As(scanned, new(*camunda.VariableError)) {
				return scanned
			}
		}
	default:
		if given := reflect.ValueOf(value); given.Type().AssignableTo(p.typ) {
			field.Set(given) // which spares a File its second download
			return nil
		}
		if isDuration(p.typ) {
			return badInput(p.name, fmt.Errorf("%v has no unit; write a duration, such as 30s or PT30S", value))
		}
		return p.unreadable(task.Scan(variable, field.Addr().Interface()))
	}
	if err != nil {
		return badInput(p.name, err)
	}
	return nil
}

func (p parameter) absent(how string) error {
	if p.optional {
		return nil
	}
	return badInput(p.name, errors.New(how))
}

// unreadable tells a variable of the wrong type from an engine that did not answer.
func (p parameter) unreadable(err error) error {
	var wrong *camunda.VariableError
	if errors.As(err, &wrong) {
		return badInput(p.name, wrong.Err)
	}
	return err
}

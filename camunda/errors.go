package camunda

import (
	"errors"
	"fmt"
	"maps"

	"github.com/retry/retry"
)

// The causes, as [context.Cause] gives them, with which a worker cancels a handler's context.
var (
	// ErrLockLost means that the task was cancelled, or that another worker may be running it.
	ErrLockLost = errors.New("camunda: the lock on the task was lost")
	// ErrShutdown means that the worker is stopping and its grace period is over.
	ErrShutdown = errors.New("camunda: the worker is shutting down")
)

// ErrNoVariable is found in the [*VariableError] for a variable that the task does not have.
var ErrNoVariable = errors.New("the task has no such variable")

// VariableError says that a variable is missing, is not of the type asked for, or cannot be sent.
type VariableError struct {
	Name string
	Err  error
}

// Error implements error.
func (e *VariableError) Error() string { return fmt.Sprintf("camunda: variable %q: %v", e.Name, e.Err) }

// Unwrap returns the cause.
func (e *VariableError) Unwrap() error { return e.Err }

// BPMNError is what [errors.As] finds in a [BusinessError].
type BPMNError struct {
	Code      string
	Message   string
	Variables Variables
}

// Error implements error.
func (e *BPMNError) Error() string { return fmt.Sprintf("BPMN error %s: %s", e.Code, e.Message) }

// BusinessError returns an error that, however it is wrapped, throws a BPMN error for the model to catch.
// No policy retries it. It sets the variables given here, over those that the handler returns beside it.
//
// If nothing in the model catches the code, the engine ends the instance without a word.
func BusinessError(code, message string, variables ...Variables) error {
	return retry.Permanent(&BPMNError{Code: code, Message: message, Variables: merged(variables...)})
}

func merged(sets ...Variables) Variables {
	all := Variables{}
	for _, set := range sets {
		maps.Copy(all, set)
	}
	return all
}

package retry

import (
	"context"
	"fmt"

	"github.com/retry/retry/internal/panics"
)

// PanicError is a panic that was recovered because no caller could receive it.
type PanicError struct {
	// Value is what was passed to panic.
	Value any
	// Stack is the stack of the goroutine that panicked.
	Stack []byte
}

// Error implements error.
func (e *PanicError) Error() string { return fmt.Sprintf("panic: %v", e.Value) }

// Unwrap returns the panic's value if that is an error.
func (e *PanicError) Unwrap() error {
	err, _ := e.Value.(error)
	return err
}

// Format adds the stack for the verb %+v.
func (e *PanicError) Format(f fmt.State, verb rune) {
	_, _ = fmt.Fprintf(f, fmt.FormatString(f, verb), e.Error())
	if verb == 'v' && f.Flag('+') {
		_, _ = fmt.Fprintf(f, "\n\n%s", e.Stack)
	}
}

// Catch runs op and returns its panic, if any, as a [*PanicError]. Inside an
// operation, it makes a panic an ordinary failure.
func Catch(ctx context.Context, op func(context.Context) error) error {
	return panics.Catch(func() error { return op(ctx) })
}

func init() {
	panics.NewError = func(value any, stack []byte) error { return &PanicError{Value: value, Stack: stack} }
}

package tasks

import (
	"errors"
	"fmt"
)

var (
	// ErrNotFound means that there is no such task or registered kind.
	ErrNotFound = errors.New("tasks: not found")

	// ErrRunning means that a task cannot be changed because it is running.
	ErrRunning = errors.New("tasks: the task is running")

	// ErrConflict means that a task's state rules out what was asked: it has
	// finished already, say, or a newer task has taken its key.
	ErrConflict = errors.New("tasks: conflict")

	// ErrInvalid means that a request, key, time or filter was refused. Trying
	// again with the same one cannot succeed.
	ErrInvalid = errors.New("tasks: invalid input")

	// ErrCanceled is the [context.Cause] that a handler sees when its task is
	// canceled.
	ErrCanceled = errors.New("tasks: the task was canceled")

	// ErrShutdown is the [context.Cause] that a handler sees when the grace
	// period runs out. Its task will run again.
	ErrShutdown = errors.New("tasks: the scheduler is shutting down")
)

func invalidf(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrInvalid, fmt.Errorf(format, args...))
}

package tasks

import (
	"errors"
	"fmt"

	"github.com/retry/retry/tasks/engine"
)

var (
	// ErrNotFound means that there is no such task or registered kind.
	ErrNotFound = engine.ErrNotFound

	// ErrRunning means that a task cannot be changed because it is running.
	ErrRunning = engine.ErrRunning

	// ErrConflict means that a task's state rules out what was asked: it has
	// finished already, say, or a newer task has taken its key.
	ErrConflict = engine.ErrConflict

	// ErrInvalid means that a request, result, key, time or filter was refused. Trying
	// again with the same one cannot succeed.
	ErrInvalid = errors.New("tasks: invalid input")

	// ErrCanceled is the [context.Cause] that a handler sees when its task is
	// canceled.
	ErrCanceled = engine.ErrCanceled

	// ErrLockLost is the [context.Cause] that a handler sees when its node cannot
	// renew its lease on the task. Another node may soon run the task.
	ErrLockLost = engine.ErrLockLost

	// ErrShutdown is the [context.Cause] that a handler sees when the grace
	// period runs out. Its task will run again.
	ErrShutdown = errors.New("tasks: the scheduler is shutting down")
)

func invalidf(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrInvalid, fmt.Errorf(format, args...))
}

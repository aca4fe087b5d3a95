package tasks

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/retry/retry/tasks/engine"
)

// logFailure logs a task that has failed for good, and any panic.
func (r *runner) logFailure(ctx context.Context, rec *engine.Record, err error) {
	if err == nil && rec.State != Failed {
		return
	}
	message, stack := "tasks: a task has failed for good", stackOf(err)
	if rec.State != Failed {
		if message = "tasks: a handler panicked"; stack == "" {
			return
		}
	}
	attrs := []any{"kind", rec.Kind, "id", rec.ID, "attempts", rec.Attempts, "error", messageOf(err)}
	if stack != "" {
		attrs = append(attrs, "stack", stack)
	}
	r.logger.ErrorContext(ctx, message, attrs...)
}

// troubleLog logs the errors of the engine, once a minute for each activity.
type troubleLog struct {
	logger *slog.Logger

	mu     sync.Mutex
	logged map[string]time.Time
}

// report does nothing if err is nil, or came of the end of ctx.
func (l *troubleLog) report(ctx context.Context, activity string, err error) {
	if err != nil && ctx.Err() == nil && l.isDue(activity) {
		l.logger.ErrorContext(ctx, "tasks: cannot "+activity, "error", err)
	}
}

func (l *troubleLog) isDue(activity string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.logged[activity]) < time.Minute {
		return false
	}
	l.logged[activity] = time.Now()
	return true
}

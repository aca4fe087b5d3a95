package riverengine

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"
)

const logEvery = time.Minute

// errorLog logs each kind of failure in the background once a minute. While the
// database is down, some of them recur every second.
type errorLog struct {
	logger *slog.Logger
	last   sync.Map // when, by what failed
}

// report logs err, unless it is nil or came of stopping.
func (l *errorLog) report(ctx context.Context, what string, err error) {
	if err == nil || errors.Is(ctx.Err(), context.Canceled) {
		return
	}
	if last, ok := l.last.Load(what); ok && time.Since(last.(time.Time)) < logEvery {
		return
	}
	l.last.Store(what, time.Now())
	l.logger.ErrorContext(ctx, "tasks: cannot "+what, "error", err)
}

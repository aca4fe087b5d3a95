package riverengine

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"
)

const repeatAfter = time.Minute

// calm passes on errors alone, and each message once a minute. River notes much
// else, and while the database is down it fails many times a second.
type calm struct {
	slog.Handler

	said *sync.Map // when, by message
}

func newCalmLogger(logger *slog.Logger) *slog.Logger {
	return slog.New(calm{logger.Handler(), new(sync.Map)})
}

func (c calm) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelError && c.Handler.Enabled(ctx, level)
}

func (c calm) Handle(ctx context.Context, record slog.Record) error {
	last, _ := c.said.Load(record.Message)
	if at, ok := last.(time.Time); ok && record.Time.Sub(at) < repeatAfter {
		return nil
	}
	c.said.Store(record.Message, record.Time)
	return c.Handler.Handle(ctx, record)
}

func (c calm) WithAttrs(attrs []slog.Attr) slog.Handler {
	return calm{c.Handler.WithAttrs(attrs), c.said}
}
func (c calm) WithGroup(name string) slog.Handler { return calm{c.Handler.WithGroup(name), c.said} }

// report logs a failure of the engine's own, unless it came of stopping.
func (n *node[Tx]) report(ctx context.Context, what string, err error) {
	if err != nil && !errors.Is(ctx.Err(), context.Canceled) {
		n.worker.Logger.ErrorContext(ctx, "tasks: cannot "+what, "error", err)
	}
}

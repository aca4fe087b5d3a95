package simulation

import (
	"context"
	"time"

	"github.com/benbjohnson/clock"

	"github.com/retry/retry/internal/durations"
)

var epoch = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

// A virtualClock has the methods that Start and Finish call. Only events move it.
type virtualClock struct {
	clock.Clock
	now time.Duration
}

func (c *virtualClock) Now() time.Time { return epoch.Add(c.now) }

func (c *virtualClock) WithTimeout(parent context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	return &virtualContext{parent, c, durations.Add(c.now, d)}, func() {}
}

// A virtualContext expires on a virtualClock. Nothing waits on its Done.
type virtualContext struct {
	context.Context
	clock *virtualClock
	until time.Duration
}

func (c *virtualContext) Err() error {
	if c.clock.now >= c.until {
		return context.DeadlineExceeded
	}
	return c.Context.Err()
}

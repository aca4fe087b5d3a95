package driver

import (
	"context"
	"time"

	"github.com/benbjohnson/clock"
)

var (
	systemClock = clock.New()
	processTime = time.Now()
)

// ClockOrSystem returns the clock that p reads and waits on.
func (p *Policy) ClockOrSystem() clock.Clock {
	if p.Clock == nil {
		return systemClock
	}
	return p.Clock
}

// Now returns a time that is good for measuring within this process. It reads
// the monotonic clock alone, at half the cost of time.Now.
func (p *Policy) Now() time.Time {
	if p.Clock == nil {
		return processTime.Add(time.Since(processTime))
	}
	return p.Clock.Now()
}

// WithTimeout returns a context that ends after d on p's clock, or ctx if d is 0.
func (p *Policy) WithTimeout(ctx context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	if d == 0 {
		return ctx, noCancel
	}
	return p.ClockOrSystem().WithTimeout(ctx, d)
}

func noCancel() {}

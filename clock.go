package retry

import (
	"context"
	"time"

	"github.com/benbjohnson/clock"
)

var (
	systemClock = clock.New()
	processTime = time.Now()
)

// Clock returns the clock that p reads and waits on.
func (p *Policy) Clock() clock.Clock {
	if p.clock == nil {
		return systemClock
	}
	return p.clock
}

// now returns a time that is good for measuring within this process. It reads
// the monotonic clock alone, at half the cost of time.Now.
func (p *Policy) now() time.Time {
	if p.clock == nil {
		return processTime.Add(time.Since(processTime))
	}
	return p.clock.Now()
}

// sleep returns after d, or when ctx ends.
func (p *Policy) sleep(ctx context.Context, d time.Duration) {
	timer := p.Clock().Timer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-ctx.Done():
	}
}

// AttemptContext returns a context that ends with p's attempt timeout, if it
// has one. It is for a driver whose attempts outlive its operation, as a
// response's body does; such a driver runs under p.WithAttemptTimeout(0).
func (p *Policy) AttemptContext(ctx context.Context) (context.Context, context.CancelFunc) {
	if p.attemptTimeout == 0 {
		return ctx, func() {}
	}
	return p.Clock().WithTimeout(ctx, p.attemptTimeout)
}

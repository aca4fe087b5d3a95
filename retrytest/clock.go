package retrytest

import (
	"context"
	"sync"
	"time"

	"github.com/benbjohnson/clock"
)

// Clock is a [clock.Clock] whose waits return at once, and move its time on by
// what was waited for. It is safe for concurrent use, but all its users share
// one time, so waits that would overlap add up.
//
// Its contexts end when their time has passed on this clock or in reality, so
// an operation that hangs still times out. Tickers, and a timer that is reset,
// run in real time; use testing/synctest for code that needs them.
type Clock struct {
	mu        sync.Mutex
	now       time.Time
	deadlines map[*deadline]struct{}
}

var (
	_      clock.Clock = (*Clock)(nil)
	system             = clock.New()
)

// NewClock returns a clock that stands at the start of the year 2000, UTC.
func NewClock() *Clock {
	return &Clock{now: time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC), deadlines: map[*deadline]struct{}{}}
}

// Now returns the clock's time.
func (c *Clock) Now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.now
}

// Since returns the clock's time since t.
func (c *Clock) Since(t time.Time) time.Duration { return c.Now().Sub(t) }

// Until returns the clock's time until t.
func (c *Clock) Until(t time.Time) time.Duration { return t.Sub(c.Now()) }

// Sleep moves the clock on by d.
func (c *Clock) Sleep(d time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.now = c.now.Add(max(d, 0))
	for ctx := range c.deadlines {
		if !ctx.at.After(c.now) {
			ctx.expire(context.DeadlineExceeded)
			delete(c.deadlines, ctx)
		}
	}
}

// After moves the clock on by d, and returns a channel that holds the new time.
func (c *Clock) After(d time.Duration) <-chan time.Time {
	c.Sleep(d)
	fired := make(chan time.Time, 1)
	fired <- c.Now()
	return fired
}

// Timer moves the clock on by d, and returns a timer that is due.
func (c *Clock) Timer(d time.Duration) *clock.Timer {
	c.Sleep(d)
	return system.Timer(0)
}

// AfterFunc moves the clock on by d, and calls f in a goroutine of its own.
func (c *Clock) AfterFunc(d time.Duration, f func()) *clock.Timer {
	c.Sleep(d)
	return system.AfterFunc(0, f)
}

// Ticker returns a ticker that runs in real time.
func (c *Clock) Ticker(d time.Duration) *clock.Ticker { return system.Ticker(d) }

// Tick returns the channel of a ticker that runs in real time.
func (c *Clock) Tick(d time.Duration) <-chan time.Time { return system.Tick(d) }

// WithDeadline returns a context that ends when the clock reaches t.
func (c *Clock) WithDeadline(parent context.Context, t time.Time) (context.Context, context.CancelFunc) {
	return c.WithTimeout(parent, c.Until(t))
}

// WithTimeout returns a context that ends after d. It reports its deadline in
// real time, which is how package net reads it.
func (c *Clock) WithTimeout(parent context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	timed, cancel := context.WithTimeout(parent, d)
	ctx := &deadline{parent: parent}
	ctx.Context, ctx.expire = context.WithCancelCause(timed)

	c.mu.Lock()
	defer c.mu.Unlock()
	ctx.at = c.now.Add(d)
	c.deadlines[ctx] = struct{}{}
	return ctx, func() {
		cancel()
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.deadlines, ctx)
	}
}

// A deadline is a context that a Clock can expire.
type deadline struct {
	context.Context
	parent context.Context
	at     time.Time
	expire context.CancelCauseFunc
}

func (d *deadline) Err() error {
	err := d.Context.Err()
	if err != nil && context.Cause(d.Context) == context.DeadlineExceeded { //nolint:errorlint // what expire was given
		return context.DeadlineExceeded
	}
	return err
}

// Value skips the embedded context, so that children take their error from Err.
func (d *deadline) Value(key any) any { return d.parent.Value(key) }

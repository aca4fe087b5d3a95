package retry

import (
	"context"
	"time"

	"github.com/retry/retry/attempt"
)

// Do runs op until it succeeds or p gives up, and returns nil or an error as
// [Error] describes. If ctx has already ended, it runs nothing. A panic in op
// passes through.
func (p *Policy) Do(ctx context.Context, op func(context.Context) error) error {
	if !p.quiet || ctx.Err() != nil {
		return p.loop(ctx, new(call), op)
	}
	// Most calls succeed at once, and then a quiet policy has nothing to do.
	var began time.Duration
	if p.timed {
		began = time.Since(processTime)
	}
	err := op(ctx)
	if err == nil {
		return nil
	}
	var c call
	if !p.record(ctx, &c, processTime.Add(began), err) {
		return c.last.Err
	}
	return p.loop(ctx, &c, op)
}

// loop takes a call to its end, beginning with any wait that it is due.
func (p *Policy) loop(ctx context.Context, c *call, op func(context.Context) error) error {
	for {
		if c.last.Delay > 0 {
			p.sleep(ctx, c.last.Delay)
		}
		if !p.advance(ctx, c, op) {
			return c.last.Err
		}
	}
}

// DoValue is like [Policy.Do] for an operation with a result. With an error, it
// returns the zero T.
func DoValue[T any](ctx context.Context, p *Policy, op func(context.Context) (T, error)) (T, error) {
	var value T
	err := p.Do(ctx, keeping(&value, op))
	return value, err
}

// Wrap returns fn with p's retries woven in.
func Wrap[A, R any](p *Policy, fn func(context.Context, A) (R, error)) func(context.Context, A) (R, error) {
	return func(ctx context.Context, arg A) (R, error) {
		return DoValue(ctx, p, func(ctx context.Context) (R, error) { return fn(ctx, arg) })
	}
}

// keeping returns an operation that stores op's result when it succeeds.
func keeping[T any](result *T, op func(context.Context) (T, error)) func(context.Context) error {
	return func(ctx context.Context) error {
		value, err := op(ctx)
		if err == nil {
			*result = value
		}
		return err
	}
}

// call is the progress of a call that waits in this process.
type call struct {
	state State
	last  Decision
}

// advance runs attempts until the call is over, with its error in c.last.Err,
// or must wait for c.last.Delay. It reports whether it must wait.
func (p *Policy) advance(ctx context.Context, c *call, op func(context.Context) error) bool {
	for ctx.Err() == nil {
		var began time.Time
		if p.timed && (c.state.attempts == 0 || p.resetAfter > 0) {
			began = p.now()
		}
		if !p.record(ctx, c, began, p.run(ctx, op)) {
			return false
		}
		if c.last.Delay > 0 {
			return true
		}
	}
	c.last.Err = p.interrupted(ctx, &c.state, c.last)
	return false
}

// record decides on an attempt that has just ended, and reports whether
// another follows.
func (p *Policy) record(ctx context.Context, c *call, began time.Time, err error) bool {
	var ended time.Time
	if p.timed && (err != nil || len(p.listeners) > 0) {
		ended = p.now()
	}
	c.last = p.decide(ctx, &c.state, p.budget, err, began, ended)
	return c.last.Outcome == attempt.Retrying
}

// run makes one attempt.
func (p *Policy) run(ctx context.Context, op func(context.Context) error) error {
	if p.attemptTimeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = p.AttemptContext(ctx)
		defer cancel()
	}
	return op(ctx)
}

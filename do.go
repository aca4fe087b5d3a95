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
	var c call
	for p.advance(ctx, &c, op) {
		p.sleep(ctx, c.last.Delay)
	}
	return c.last.Err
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
		var began, ended time.Time // each is read only if something needs it
		if p.timed && (c.state.attempts == 0 || p.resetAfter > 0) {
			began = p.now()
		}
		err := p.run(ctx, op)
		if err == nil && len(p.listeners) == 0 {
			// Nobody will ask how long it took.
			p.budget.earn()
			c.last.Err = nil
			return false
		}
		if p.timed {
			ended = p.now()
		}
		c.last = p.decide(ctx, &c.state, p.budget, err, began, ended)
		if c.last.Outcome != attempt.Retrying || c.last.Delay > 0 {
			return c.last.Outcome == attempt.Retrying
		}
	}
	c.last.Err = p.interrupted(ctx, &c.state, c.last)
	return false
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

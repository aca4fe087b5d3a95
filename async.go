package retry

import (
	"context"

	"github.com/retry/retry/internal/driver"
)

// Result is the end of an asynchronous call. With an error, Value is zero.
type Result[T any] struct {
	Value T
	Err   error
}

// DoAsync is like [Policy.Do], but returns at once, and holds no goroutine
// while it waits. The channel gets exactly one value and is then closed. It is
// buffered, so nothing leaks if it is never read. A panic in op, a rule, a
// backoff or a listener arrives as a [*PanicError].
func (p *Policy) DoAsync(ctx context.Context, op func(context.Context) error) <-chan error {
	out := make(chan error, 1)
	p.async(ctx, op, func(err error) {
		out <- err
		close(out)
	})
	return out
}

// DoValueAsync is like [Policy.DoAsync] for an operation with a result.
func DoValueAsync[T any](ctx context.Context, p *Policy, op func(context.Context) (T, error)) <-chan Result[T] {
	out := make(chan Result[T], 1)
	var value T
	p.async(ctx, keeping(&value, op), func(err error) {
		if err == nil {
			out <- Result[T]{Value: value}
		} else {
			out <- Result[T]{Err: err}
		}
		close(out)
	})
	return out
}

func (p *Policy) async(ctx context.Context, op func(context.Context) error, done func(error)) {
	c := driver.Begin(p.core(), driver.Options{})
	c.Go(ctx, func() driver.Decision { return c.Try(ctx, op) }, done)
}

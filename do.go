package retry

import (
	"context"

	"github.com/retry/retry/internal/driver"
)

// Do runs op until it succeeds or p gives up, and returns nil or an error as
// [Error] describes. If ctx has already ended, it runs nothing. A panic in op
// passes through.
//
// On the system clock, Do does not begin a wait that ctx's deadline would cut
// short. It returns at once, with [ErrExhausted] and [context.DeadlineExceeded].
func (p *Policy) Do(ctx context.Context, op func(context.Context) error) error {
	return p.core().Do(ctx, op)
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

// Until polls: it calls fetch under p until done accepts the value. A value that
// is not accepted is an attempt that fails with [ErrNotReady]. It counts against
// p's limits, passes its filters, and is no mark against a dependency or a
// budget. With an error, Until returns the last value that it fetched.
func Until[T any](ctx context.Context, p *Policy, fetch func(context.Context) (T, error), done func(T) bool) (T, error) {
	var value T
	keep := keeping(&value, fetch)
	poll := func(ctx context.Context) error {
		if err := keep(ctx); err != nil || done(value) {
			return err
		}
		return errPending
	}
	err := p.Do(ctx, poll)
	return value, err
}

var errPending = driver.Pending(ErrNotReady)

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

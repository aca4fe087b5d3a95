package retry

import (
	"context"
	"sync"

	"github.com/benbjohnson/clock"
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
	c := &asyncCall{policy: p, ctx: ctx, op: op, finish: func(err error) {
		out <- err
		close(out)
	}}
	go c.proceed()
	return out
}

// DoValueAsync is like [Policy.DoAsync] for an operation with a result.
func DoValueAsync[T any](ctx context.Context, p *Policy, op func(context.Context) (T, error)) <-chan Result[T] {
	out := make(chan Result[T], 1)
	var value T
	c := &asyncCall{policy: p, ctx: ctx, op: keeping(&value, op), finish: func(err error) {
		if err == nil {
			out <- Result[T]{Value: value}
		} else {
			out <- Result[T]{Err: err}
		}
		close(out)
	}}
	go c.proceed()
	return out
}

// An asyncCall is owned by at most one goroutine at a time, and by none while
// it waits.
type asyncCall struct {
	call
	policy *Policy
	ctx    context.Context
	op     func(context.Context) error
	finish func(error)
}

// proceed runs the call up to its next wait, or to its end.
func (c *asyncCall) proceed() {
	returned := false
	defer func() {
		if !returned {
			c.finish(recovered(recover()))
		}
	}()
	if c.policy.advance(c.ctx, &c.call, c.op) {
		c.wait()
	} else {
		c.finish(c.last.Err)
	}
	returned = true
}

// wait hands the call to whichever comes first, its timer or the end of its
// context. Stopping the other does not prove that it will not run, so the two
// settle it between themselves.
func (c *asyncCall) wait() {
	var w struct {
		sync.Mutex
		woken      bool
		timer      *clock.Timer
		unregister func() bool
	}
	wake := func() {
		w.Lock()
		late := w.woken
		w.woken = true
		w.Unlock()
		if late {
			return
		}
		w.timer.Stop()
		w.unregister()
		c.proceed()
	}
	w.Lock()
	defer w.Unlock()
	w.timer = c.policy.Clock().AfterFunc(c.last.Delay, wake)
	w.unregister = context.AfterFunc(c.ctx, wake)
}

package driver

import (
	"context"
	"errors"

	"github.com/retry/retry/attempt"
)

// ErrWithdrawn takes back the attempt of a durable call that returns it. The
// attempt is Held with no delay, and neither the listeners nor the dependency
// learn anything from it.
var ErrWithdrawn = errors.New("retry: the attempt was withdrawn")

func (c *Call) withdrawn() Decision {
	if dep := c.dependency(); dep != nil {
		dep.ReturnProbe(&c.ticket)
	}
	c.Abandon()
	return Decision{Outcome: attempt.Retrying, Held: true}
}

// Step makes one attempt of a durable call, and returns the progress to store.
func (p *Policy) Step(ctx context.Context, from Progress, op func(context.Context) error) (Progress, Decision) {
	return p.step(ctx, from, op, ByPolicy)
}

// Lost counts an attempt of a durable call that never returned as failing with err.
func (p *Policy) Lost(ctx context.Context, from Progress, err error) (Progress, Decision) {
	unwatched := *p
	unwatched.Dependency, unwatched.ResetAfter = nil, 0
	return unwatched.step(ctx, from, func(context.Context) error { return err }, unfiltered|noError)
}

func (p *Policy) step(ctx context.Context, from Progress, op func(context.Context) error, verdict Verdict) (Progress, Decision) {
	if ctx.Err() == nil && from.Resumed && from.Remaining == 0 {
		return from, Decision{Outcome: attempt.Exhausted, Err: GaveUp(attempt.Exhausted, from.Attempts, nil, nil, nil)}
	}
	c := Call{policy: p, durable: true, progress: from}
	defer c.Abandon()
	d := c.Finish(ctx, c.run(ctx, op), verdict)
	if d.Held || d.Outcome == attempt.Canceled {
		return from, d
	}
	c.progress.Started = c.progress.Started.UTC().Round(0)
	return c.progress, d
}

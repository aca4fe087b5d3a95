package driver

import (
	"context"
	"errors"

	"github.com/retry/retry/internal/health"
	"github.com/retry/retry/listeners"
)

// evidence returns what a failure says of the dependency's health.
func (c *Call) evidence(ctx context.Context, marks Marks, verdict Verdict, retryable bool) health.Evidence {
	expired := func(ctx context.Context) bool { return ctx != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) }
	switch {
	case verdict&Local != 0:
		return health.NoEvidence
	case expired(c.ctx) || expired(ctx):
		return health.TimedOut
	case ctx.Err() != nil:
		return health.NoEvidence
	case marks.held:
		return health.Failed
	case !retryable:
		return health.Answered
	case marks.Timeout:
		return health.TimedOut
	case marks.Hint > 0:
		return health.Throttled
	}
	return health.Failed
}

// answered tells the budget and the dependency of an attempt that went well.
func (c *Call) answered() *listeners.Change {
	if c.policy.Budget != nil {
		c.policy.Budget.Earn()
	}
	return c.report(health.Answered)
}

func (c *Call) report(e health.Evidence) *listeners.Change {
	dep := c.dependency()
	if dep == nil {
		return nil
	}
	if from, to := dep.Report(c.policy, &c.ticket, c.mode(), e, &c.history); from != to {
		return &listeners.Change{Dependency: dep.Name(), From: from, To: to}
	}
	return nil
}

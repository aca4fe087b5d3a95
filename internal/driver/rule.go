package driver

import (
	"context"
	"time"

	"github.com/retry/retry/attempt"
	"github.com/retry/retry/internal/durations"
	"github.com/retry/retry/internal/ruletree"
)

// applyRule reports whether the rule allows a retry after f, and whether it
// would with every limit lifted.
func (c *Call) applyRule(f *attempt.Failure, hint time.Duration, verdict Verdict) (allowed, retryable bool) {
	p, s := c.policy, &c.progress
	if hint > 0 && c.options.MaxHint != 0 {
		c.extension = durations.Add(c.extension, f.Delay)
	}
	setting := ruletree.Setting{Extension: c.extension, Counters: p.counters}
	if p.counters != nil {
		setting.Reached = p.counters.Add(&s.Counts, c.countersOf(f, verdict))
	}
	switch {
	case verdict&unfiltered == 0:
		setting.Default = c.options.Filter
		result := p.Rule.Eval(f, setting)
		allowed, retryable = result.Matches(), result.Lifted()
	case c.durable || p.limits.Bounded():
		allowed, retryable = p.limits.Eval(f, setting).Matches(), true
	default: // a rules.Func may be all that ends the call
		allowed, retryable = p.limitsAndFuncs.Eval(f, setting).Matches(), true
	}
	if s.Resumed {
		allowed = retryable && s.Remaining > 0
	}
	return allowed, retryable
}

// countersOf returns the counters that a failure adds to. One with no error of its
// own repeats the last that had one, or else adds to all if nothing else would end
// the call.
func (c *Call) countersOf(f *attempt.Failure, verdict Verdict) ruletree.CounterSet {
	switch p := c.policy; {
	case verdict&noError == 0:
		c.counters = p.counters.Matching(f)
	case (c.durable || !c.ran) && !p.limits.Bounded():
		return ruletree.AllCounters
	}
	return c.counters
}

// innerGaveUp reports whether a policy inside the attempt has retried f already.
// One that saw this call's attempt timeout coming has merely timed out.
func (c *Call) innerGaveUp(ctx context.Context, f *attempt.Failure, marks Marks) bool {
	if marks.noTime && c.ctx != nil {
		timeout, _ := c.ctx.Deadline()
		if deadline, ok := ctx.Deadline(); !ok || timeout.Before(deadline) {
			return false
		}
	}
	return c.policy.Nested.Eval(f, ruletree.Setting{}).Matches()
}

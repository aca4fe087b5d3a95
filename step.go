package retry

import (
	"context"

	"github.com/retry/retry/attempt"
)

// Step runs one attempt of the call that s describes, and updates s, for a
// driver that waits elsewhere:
//
//	switch d := policy.Step(ctx, &state, op); d.Outcome {
//	case attempt.Succeeded: // finish the work
//	case attempt.Retrying:  // store state, and call Step again after d.Delay
//	case attempt.Canceled:  // state is as it was; act on context.Cause(ctx)
//	default:                // give up with d.Err
//	}
//
// A [Permanent] error is Rejected even if ctx has ended, or the released work
// would run again. Step ignores p's budget, which would turn an outage into
// lost work. A panic in op passes through; see [Catch].
func (p *Policy) Step(ctx context.Context, s *State, op func(context.Context) error) Decision {
	switch {
	case ctx.Err() != nil:
		return Decision{Outcome: attempt.Canceled, Err: gaveUp(ctx, attempt.Canceled, s.attempts, nil)}
	case s.resumed && s.remaining == 0:
		return Decision{Outcome: attempt.Exhausted, Err: gaveUp(ctx, attempt.Exhausted, s.attempts, nil)}
	}
	clk := p.Clock()
	began := clk.Now()
	err := p.run(ctx, op)
	next := *s
	d := p.decide(ctx, &next, nil, err, began, clk.Now())
	if d.Outcome != attempt.Canceled {
		next.started = next.started.UTC().Round(0)
		*s = next
	}
	return d
}

// Lost is like [Policy.Step] for an attempt that never returned, because its
// process died. The attempt fails with [ErrLost], counts against the limits and
// skips the filters.
func (p *Policy) Lost(ctx context.Context, s *State) Decision {
	limited := p.derive(func(q *Policy) { q.rule, q.resetAfter = p.rule.Limits(), 0 })
	return limited.Step(ctx, s, func(context.Context) error { return ErrLost })
}

// Resume returns the state for someone else's count, an operator's or an
// engine's: that many attempts are left, whatever p's limits say, and its
// filters still hold. The waits are the tail of the schedule: a policy of n
// attempts resumes at attempt max(n-remaining+1, 1), and one with no count at 1.
func (p *Policy) Resume(remaining int) State {
	remaining = max(remaining, 0)
	n, _ := p.MaxAttempts()
	return State{attempts: max(n-remaining, 0), remaining: remaining, resumed: true}
}

// Remaining returns the most attempts that are left to the call which s
// describes, and false if there is no such number.
func (p *Policy) Remaining(s State) (n int, bounded bool) {
	if s.resumed {
		return s.remaining, true
	}
	n, bounded = p.MaxAttempts()
	return max(n-s.attempts, 0), bounded
}

// NeedsState reports whether a driver has to store a call's [State]. If not, p
// is a plain countdown, and [Policy.Resume] of [Policy.Remaining] decides as the
// state would.
func (p *Policy) NeedsState() bool {
	return !p.rule.IsCountdown() || p.backoff.Needs() != 0 || p.resetAfter > 0
}

package retry

import (
	"context"
	"time"

	"github.com/retry/retry/attempt"
	"github.com/retry/retry/internal/driver"
)

// A Decision is what follows an attempt.
type Decision struct {
	Outcome attempt.Outcome
	// Delay is the wait before the next attempt, if Outcome is Retrying.
	Delay time.Duration
	// Err is what the call returns, as [Error] describes. If Outcome is
	// Retrying, it is the attempt's error.
	Err error
	// Held is true if a [Dependency] held the attempt: nothing ran, and nothing
	// was counted.
	Held bool
}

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
// An attempt that p's [Dependency] holds is Retrying, and leaves s as it was.
// A [Permanent] error is Rejected even if ctx has ended, or the released work
// would run again. Step ignores p's budget, which would turn an outage into
// lost work, and ctx's deadline does not bound its waits. Under [Default] it
// retries what an inner policy gave up on.
//
// A panic in op passes through; see [Catch].
func (p *Policy) Step(ctx context.Context, s *State, op func(context.Context) error) Decision {
	return s.decided(p.core().Step(ctx, s.progress, op))
}

// Lost is like [Policy.Step] for an attempt that never returned, because its
// process died. The attempt fails with [ErrLost], counts against the limits and
// skips the filters. A dependency neither holds it nor hears of it.
func (p *Policy) Lost(ctx context.Context, s *State) Decision {
	return s.decided(p.core().Lost(ctx, s.progress, ErrLost))
}

func (s *State) decided(next driver.Progress, d driver.Decision) Decision {
	s.progress = next
	return Decision{Outcome: d.Outcome, Delay: d.Delay, Err: d.Err, Held: d.Held}
}

// Resume returns a State with exactly remaining attempts left, whatever p's
// limits are, for a count that an operator or an engine has set. p's filters
// still apply. The waits are the tail of the schedule: a policy of n attempts
// resumes at attempt max(n-remaining+1, 1), and one with no count at 1.
func (p *Policy) Resume(remaining int) State {
	remaining = max(remaining, 0)
	n, _ := p.MaxAttempts()
	return State{driver.Progress{Attempts: max(n-remaining, 0), Remaining: remaining, Resumed: true}}
}

// Remaining returns the most attempts that are left to the call which s
// describes, and false if there is no such number.
func (p *Policy) Remaining(s State) (n int, bounded bool) {
	if s.progress.Resumed {
		return s.progress.Remaining, true
	}
	n, bounded = p.MaxAttempts()
	return max(n-s.Attempts(), 0), bounded
}

// NeedsState reports whether a driver has to store a call's [State]. If not, p
// is a plain countdown, and [Policy.Resume] of [Policy.Remaining] decides as the
// state would. A policy with listeners needs it for their elapsed times.
func (p *Policy) NeedsState() bool {
	core := p.core()
	return !core.Rule.IsCountdown() || core.Backoff.Needs() != 0 || core.ResetAfter > 0 || len(core.Listeners()) > 0
}

// AttemptContext returns a context that ends with p's attempt timeout, if it
// has one. It is for a driver whose attempts outlive its operation, as a
// response's body does; such a driver runs under p.WithAttemptTimeout(0).
func (p *Policy) AttemptContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return p.core().WithTimeout(ctx, p.AttemptTimeout())
}

// Package retry runs operations again under a policy that is composed from
// rules and backoffs:
//
//	policy := retry.New(
//		rules.MaxAttempts(5).And(rules.ErrorIn(ErrBusy)),
//		backoff.Exponential(100*time.Millisecond, 5*time.Second).FullJitter(),
//	)
//	err := policy.Do(ctx, charge)
//
// One function decides what follows each attempt, and every way of retrying
// differs only in how it waits: [Policy.Do] on a timer, [Policy.DoAsync] with no
// goroutine parked, and [Policy.Step] wherever its caller likes. [Error] lists
// the ways in which a call can end.
//
// # Laws
//
// For the same seed and the same errors, Do, DoAsync and a loop on Step send
// the same events and end alike, even if the [State] passes through JSON
// between attempts. From [Policy.Resume] of n, exactly n attempts can fail.
//
// Success always wins. Whatever the rules say, three things are never retried:
// an error marked [Permanent], a failure once the caller's context has ended,
// and a panic.
package retry

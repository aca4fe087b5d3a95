// Package retry runs an operation again when it fails, under a policy:
//
//	err := retry.Default().Do(ctx, save)
//	user, err := retry.DoValue(ctx, retry.Default(), fetch)
//
// A [Policy] is an immutable value. Compose your own from a rule, which says what
// is retried and how often, and a backoff, which says after what wait. Or read
// one from text with [Parse], or from a file with [Config].
//
//	policy := retry.New(
//		rules.MaxAttempts(5).And(rules.ErrorIn(ErrBusy)),
//		backoff.Exponential(100*time.Millisecond, 5*time.Second).FullJitter(),
//	)
//
// Give all the calls to one service the same [Dependency], so that their retries
// end an outage instead of feeding it:
//
//	policy = policy.WithAttemptTimeout(time.Second).WithDependency(retry.NewDependency("payments"))
//
// An operation returns [Permanent] to stop, and [After] to name a wait. [Error]
// lists the ways in which a call can end. Success always wins, and three things
// are never retried: a permanent error, a failure once the caller's context has
// ended, and a panic.
//
// The same policy drives [Policy.DoAsync], [Until], and packages feign (HTTP),
// grpcretry, camunda and tasks. Package retrytest tests it on a fake clock.
// [Policy.Step] and [State] are for writing a driver of your own.
//
// # Laws
//
// For the same seed and the same errors, Do, DoAsync and a loop on Step send the
// same events and end alike, even if the State passes through JSON between
// attempts; [Policy.Step] names the exceptions. From [Policy.Resume] of n, exactly
// n attempts can fail.
package retry

package retrytest

import (
	"time"

	"pgregory.net/rapid"

	"github.com/retry/retry"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/rules"
)

// Rules draws combinations of limits and of filters on errs, or on common
// errors if there are none.
func Rules(errs ...error) *rapid.Generator[rules.Rule] {
	leaves := rapid.OneOf(
		rapid.Map(rapid.IntRange(1, 12), rules.MaxAttempts),
		rapid.Map(rapid.SampledFrom(orCommon(errs)), func(err error) rules.Rule { return rules.ErrorIn(err) }),
		rapid.Map(spans, func(d time.Duration) rules.Rule { return rules.MaxTimeElapsed(d + time.Second) }),
		rapid.SampledFrom([]rules.Rule{rules.Always(), rules.Never()}),
		rapid.Custom(func(t *rapid.T) rules.Rule {
			return rules.MaxAttemptsOn(rules.ErrorIn(rapid.SampledFrom(orCommon(errs)).Draw(t, "error")), rapid.IntRange(1, 4).Draw(t, "n"))
		}),
	)
	return combined(leaves, func(t *rapid.T, a, b rules.Rule) rules.Rule {
		return rapid.SampledFrom([]rules.Rule{a.And(b), a.Or(b), a.And(rules.Not(b)), rules.Not(a).Or(b)}).Draw(t, "operator")
	})
}

// Backoffs draws the built-in backoffs, summed, capped and jittered.
func Backoffs() *rapid.Generator[backoff.Backoff] {
	leaves := rapid.Custom(func(t *rapid.T) backoff.Backoff {
		lo := spans.Draw(t, "low")
		hi := lo + spans.Draw(t, "width")
		return rapid.SampledFrom([]backoff.Backoff{
			backoff.Fixed(lo), backoff.Exponential(lo, hi), backoff.Random(lo, hi), backoff.Decorrelated(lo, hi), backoff.None(),
			backoff.Linear(lo), backoff.Fibonacci(lo), backoff.ExponentialBy(1.5, lo, hi), backoff.Sequence(lo, hi, lo/2),
		}).Draw(t, "backoff")
	})
	return combined(leaves, func(t *rapid.T, a, b backoff.Backoff) backoff.Backoff {
		return rapid.SampledFrom([]backoff.Backoff{
			a.Plus(b), a.FullJitter(), a.Cap(spans.Draw(t, "cap")), a.Jitter(0.25), a.EqualJitter(),
			backoff.When(rules.MaxAttempts(3), a, b),
		}).Draw(t, "operator")
	})
}

// Policies draws seeded policies of at most 12 attempts, made of [Rules] and
// [Backoffs], for properties that a driver must have under any policy.
func Policies(errs ...error) *rapid.Generator[*retry.Policy] {
	anyRule, anyBackoff := Rules(errs...), Backoffs()
	return rapid.Custom(func(t *rapid.T) *retry.Policy {
		rule := rules.MaxAttempts(12).And(anyRule.Draw(t, "rule"))
		return retry.New(rule, anyBackoff.Draw(t, "backoff")).WithSeed(rapid.Uint64().Draw(t, "seed"))
	})
}

// combined draws trees of leaves, up to three levels deep.
func combined[T any](leaves *rapid.Generator[T], combine func(t *rapid.T, a, b T) T) *rapid.Generator[T] {
	trees := leaves
	for range 3 {
		operands := trees
		trees = rapid.OneOf(leaves, rapid.Custom(func(t *rapid.T) T {
			return combine(t, operands.Draw(t, "a"), operands.Draw(t, "b"))
		}))
	}
	return trees
}

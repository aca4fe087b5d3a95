package retry_test

import (
	"context"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/retry/retry"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/listeners"
	"github.com/retry/retry/retrytest"
	"github.com/retry/retry/rules"
)

func attemptsOn(p *retry.Policy, err error) int {
	return retrytest.Run(p, retrytest.FailForever(err)).Attempts
}

func TestDerivingLeavesTheParentAndSiblingsAlone(t *testing.T) {
	var heard string
	say := func(s string) listeners.Listener { return func(context.Context, listeners.Event) { heard += s } }
	parent := thrice.WithListener(say("a"), say("b")).WithListener(say("c"))
	first := parent.WithListener(say("1"))
	parent.WithListener(say("2")).Named("x").StopOn(rules.Always()).WithSchedule(retry.Default()).ResetAfter(1)

	require.NoError(t, first.Do(t.Context(), failing(nil)))
	require.NoError(t, parent.Do(t.Context(), failing(nil)))
	assert.Equal(t, "abc1abc", heard)
	assert.Equal(t, "up to 3 attempts, waiting 1s", parent.String())
}

func TestThreeLayersOfDefaultMakeThreeCalls(t *testing.T) {
	policy := retry.Default().WithClock(retrytest.NewClock())
	calls := 0
	op := func(context.Context) error { calls++; return errBusy }
	for range 3 {
		inner := op
		op = func(ctx context.Context) error { return policy.Do(ctx, inner) }
	}
	assert.EqualError(t, op(t.Context()), "retry: gave up after 3 attempts: busy")
	assert.Equal(t, 3, calls)
	retrytest.Check(t, retry.Default(), retrytest.AtMostAttempts(3), retrytest.StartsWithin(time.Minute),
		retrytest.WaitsAtMost(200*time.Millisecond), retrytest.NeverRetries(retry.ErrExhausted, retry.ErrOverBudget))
}

func TestStopOnNarrowsAndRefusesALimit(t *testing.T) {
	policy := thrice.StopOn(rules.ErrorIn(errFatal))
	assert.Equal(t, 1, attemptsOn(policy, errFatal))
	assert.Equal(t, 3, attemptsOn(policy, errBusy))
	assert.Panics(t, func() { thrice.StopOn(rules.ErrorIn(errFatal).Or(rules.Not(rules.MaxAttempts(2)))) })
}

func TestWithScheduleSwapsLimitsAndKeepsFilters(t *testing.T) {
	own := thrice.Only(rules.ErrorIn(errBusy)).Named("own").WithAttemptTimeout(time.Minute)
	other := retry.New(rules.MaxAttempts(5).And(rules.ErrorIn(errFatal)), backoff.Fixed(time.Hour)).Named("other")

	assert.Equal(t, `own: up to 5 attempts and on "busy", waiting 1h, allowing 1m an attempt`, own.WithSchedule(other).String())
	assert.Equal(t, time.Second, own.WithSchedule(other.WithAttemptTimeout(time.Second)).AttemptTimeout())
	assert.Equal(t, 5, attemptsOn(own.WithSchedule(other), errBusy))
	assert.Equal(t, 1, attemptsOn(own.WithSchedule(other), errFatal))
	assert.Equal(t, 1, attemptsOn(own.WithSchedule(retry.New(rules.Never(), backoff.None())), errBusy))

	either := retry.New(rules.MaxAttempts(2).Or(rules.ErrorIn(errBusy)), backoff.None())
	assert.Equal(t, 5, attemptsOn(either.WithSchedule(other), errFatal))
	assert.Equal(t, 2, attemptsOn(own.WithSchedule(either), errBusy))
}

func TestADefaultFilterAppliesWhereNoErrorIsNamed(t *testing.T) {
	three, five, busy := rules.MaxAttempts(3), rules.MaxAttempts(5), rules.ErrorIn(errBusy)
	for _, c := range []struct {
		rule                 rules.Rule
		busy, fallback, rest int
	}{
		{three, 1, 3, 1},
		{three.And(busy), 3, 1, 1},
		{three.And(rules.Not(busy)), 1, 3, 1},
		{three.And(rules.Func("anything", rules.Always().Matches)), 1, 3, 1},
		{three.And(busy.Or(rules.Always())), 3, 3, 1},
		{five.And(busy).Or(three), 5, 3, 1},
		{three.And(busy).Or(five), 3, 5, 1},
	} {
		policy := retry.New(c.rule, backoff.None()).WithDefaultFilter(rules.ErrorIn(io.EOF))
		assert.Equal(t, []int{c.busy, c.fallback, c.rest}, []int{attemptsOn(policy, errBusy), attemptsOn(policy, io.EOF), attemptsOn(policy, errFatal)}, "%v", c.rule)
	}
}

func TestResetAfterStartsCountsTimeAndBackoffAfresh(t *testing.T) {
	policy := retry.New(rules.MaxAttempts(3).And(rules.MaxTimeElapsed(time.Minute)), backoff.Linear(time.Second)).ResetAfter(time.Hour)
	quick, long := retrytest.Reply{Err: errBusy}, retrytest.Reply{Err: errBusy, Took: time.Hour}
	trace := retrytest.Run(policy, retrytest.Play(quick, quick, long, quick, quick))
	assert.Equal(t, []time.Duration{time.Second, 2 * time.Second, time.Second, 2 * time.Second}, trace.Delays)
	assert.ErrorIs(t, trace.Err, retry.ErrExhausted)
}

func TestJitterRepeatsOnlyWithASeed(t *testing.T) {
	policy := retry.New(rules.MaxAttempts(4), backoff.Random(0, time.Hour))
	waits := func(p *retry.Policy) []time.Duration { return retrytest.Run(p, retrytest.FailForever(errBusy)).Delays }
	unseeded, seeded := waits(policy), waits(policy.WithSeed(1))
	assert.NotEqual(t, unseeded, waits(policy))
	assert.NotEqual(t, seeded, waits(policy.WithSeed(2)))
	assert.Equal(t, seeded, waits(policy.WithSeed(1)))
}

func TestBoundsAreReported(t *testing.T) {
	three, minute, busy := rules.MaxAttempts(3), rules.MaxTimeElapsed(time.Minute), rules.ErrorIn(errBusy)
	for _, c := range []struct {
		rule     rules.Rule
		attempts int
		bounded  bool
	}{
		{three.And(rules.MaxAttempts(9)).And(busy), 3, true},
		{three.Or(rules.MaxAttempts(9).And(busy)), 9, true},
		{rules.Not(rules.Not(three).Or(busy)), 3, true},
		{rules.Never(), 1, true},
		{minute, 0, true},
		{three.Or(minute), 0, true},
		{three.Or(busy), 0, false},
		{rules.Always(), 0, false},
	} {
		policy := retry.New(c.rule, backoff.Fixed(time.Second))
		n, counted := policy.MaxAttempts()
		assert.Equal(t, c.attempts, n, "%v", c.rule)
		assert.Equal(t, c.attempts > 0, counted, "%v", c.rule)
		if c.bounded {
			assert.NotContains(t, policy.String(), "no bound")
		} else {
			assert.Contains(t, policy.String(), "no bound")
		}
	}
}

func TestNoCallExceedsMaxAttempts(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		policy := retrytest.Policies().Draw(t, "policy")
		n, _ := policy.MaxAttempts()
		require.LessOrEqual(t, retrytest.Run(policy, retrytest.Scripts().Draw(t, "script")).Attempts, n)
	})
}

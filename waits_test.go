package retry_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/retry/retry"
	"github.com/retry/retry/attempt"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/retrytest"
	"github.com/retry/retry/rules"
)

func TestAWaitPastTheDeadlineIsNotBegun(t *testing.T) {
	for name, drive := range inProcess {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			start := time.Now()
			err := drive(retry.New(rules.MaxAttempts(3), backoff.Fixed(2*time.Second)), ctx, failing(errBusy))
			assert.EqualError(t, err, "retry: no time to wait before the deadline after 1 attempt: busy", name)
			for _, target := range []error{errBusy, retry.ErrExhausted, context.DeadlineExceeded} {
				assert.ErrorIs(t, err, target, name)
			}
			assert.Zero(t, time.Since(start), name)
		})
	}
}

func TestAnInnerPolicyThatSawTheAttemptTimeoutComingHasTimedOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		inner, calls := retry.New(rules.Always(), backoff.Fixed(400*time.Millisecond)), 0
		nested := func(ctx context.Context) error {
			return inner.Do(ctx, func(context.Context) error { calls++; return errBusy })
		}
		_ = retry.Default().WithAttemptTimeout(time.Second).Do(t.Context(), nested)
		assert.Equal(t, 9, calls)

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_ = retry.Default().WithAttemptTimeout(time.Hour).Do(ctx, nested)
		assert.Equal(t, 9+3, calls, "the call's own deadline is no reason to start over")
	})
}

func TestADeadlineDoesNotBoundAWaitElsewhere(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	hourly := retry.New(rules.MaxAttempts(3), backoff.Fixed(time.Hour))
	assert.Equal(t, attempt.Retrying, hourly.Step(ctx, new(retry.State), failing(errBusy)).Outcome)
	assert.ErrorContains(t, hourly.WithClock(retrytest.NewClock()).Do(ctx, failing(errBusy)), "gave up after 3 attempts")
}

func TestJitterNeverCostsAHintItsRetry(t *testing.T) {
	hinted := retry.After(errBusy, 55*time.Second)
	for seed := range uint64(50) {
		assert.NoError(t, retrytest.Run(retry.Default().WithSeed(seed), retrytest.Fail(hinted, 1)).Err, "under a time limit")

		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), 56*time.Second)
			defer cancel()
			errs := []error{hinted, nil}
			assert.NoError(t, thrice.WithSeed(seed).Do(ctx, func(context.Context) (err error) {
				err, errs = errs[0], errs[1:]
				return err
			}), "under a deadline")
		})
	}
}

func TestDurableWorkOutlastsAnInnerPolicyThatGaveUp(t *testing.T) {
	inner := func(ctx context.Context) error { return once.Do(ctx, failing(errBusy)) }
	assert.Equal(t, attempt.Retrying, retry.Default().Step(t.Context(), new(retry.State), inner).Outcome)
	assert.Equal(t, attempt.Retrying, retry.Default().WithSchedule(thrice).Step(t.Context(), new(retry.State), inner).Outcome)
}

func TestTheZeroPolicyPanicsInsteadOfNeverRetrying(t *testing.T) {
	for _, p := range []*retry.Policy{new(retry.Policy), new(retry.Policy).Named("derived")} {
		assert.Panics(t, func() { _ = p.Do(t.Context(), failing(nil)) })
	}
}

package retry_test

import (
	"context"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/attempt"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/rules"
)

// These tests show ways in which a dependency could harm calls to a service that is well.

func taking(d time.Duration) operation {
	return func(ctx context.Context) error {
		select {
		case <-time.After(d):
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// served makes n calls, gap apart, and returns how many succeeded.
func served(n int, gap time.Duration, call func() error) int {
	var calls sync.WaitGroup
	var successes atomic.Int32
	for range n {
		calls.Go(func() {
			if call() == nil {
				successes.Add(1)
			}
		})
		time.Sleep(gap)
	}
	calls.Wait()
	return int(successes.Load())
}

func TestOneWaveOfFailuresHoldsNoRetry(t *testing.T) {
	for _, err := range []error{errBusy, os.ErrDeadlineExceeded} {
		synctest.Test(t, func(t *testing.T) {
			policy := retry.Default().WithDependency(retry.NewDependency("search"))
			assert.Equal(t, 100, served(100, 0, func() error {
				next := err
				return policy.Do(t.Context(), func(context.Context) (err error) {
					time.Sleep(300 * time.Millisecond)
					err, next = next, nil
					return err
				})
			}), err)
		})
	}
}

func TestABatchDoesNotPayForAnOldOutage(t *testing.T) {
	for _, err := range []error{errBusy, os.ErrDeadlineExceeded} {
		synctest.Test(t, func(t *testing.T) {
			dep := retry.NewDependency("search")
			policy := retry.Default().WithDependency(dep)
			served(100, 0, func() error { return policy.Do(t.Context(), failing(err)) })
			require.Equal(t, attempt.Down, dep.Status().Health)

			time.Sleep(time.Hour)
			assert.Equal(t, 100, served(100, 0, func() error { return policy.Do(t.Context(), taking(300*time.Millisecond)) }), err)
			assert.Equal(t, attempt.Healthy, dep.Status().Health)
		})
	}
}

func TestImpatientCallersHoldNoOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dep := retry.NewDependency("search")
		policy, op := once.WithDependency(dep), taking(300*time.Millisecond)
		served(10, 0, func() error { return policy.Do(t.Context(), op) })
		served(200, 10*time.Millisecond, func() error { return policy.WithAttemptTimeout(50*time.Millisecond).Do(t.Context(), op) })
		assert.Equal(t, retry.DependencyStatus{Name: "search", Sent: 210}, dep.Status())
	})
}

func TestAQueueUnderAKnownLimitStillServes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dep := retry.NewDependency("search", retry.MaxInFlight(5))
		n := served(4000, 5*time.Millisecond, func() error {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			return retry.Default().WithDependency(dep).Do(ctx, taking(50*time.Millisecond))
		})
		assert.Greater(t, n, 1950, "the limit allows 2,000 in that time")
		assert.Zero(t, dep.Status().Since)
	})
}

func TestACallThatOutlivesItsOuterAttemptKeepsItsSlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		policy, start := once.WithDependency(retry.NewDependency("search", retry.MaxInFlight(1))), time.Now()
		var inner <-chan error
		for range 5 {
			require.NoError(t, policy.Do(t.Context(), func(ctx context.Context) error {
				inner = policy.DoAsync(ctx, taking(time.Second))
				synctest.Wait()
				return nil
			}))
		}
		require.NoError(t, <-inner)
		assert.Equal(t, 5*time.Second, time.Since(start))
	})
}

func TestWorkWhoseInnerCallWasHeldIsNotLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dep := retry.NewDependency("payments")
		inner := once.WithDependency(dep)
		task := retry.New(rules.MaxAttempts(25).And(rules.ErrorIn(errBusy)), backoff.Fixed(time.Minute)).WithDependency(dep)
		d := task.Step(t.Context(), new(retry.State), func(ctx context.Context) error {
			for range 20 {
				_ = inner.Do(t.Context(), failing(errBusy))
			}
			return inner.Do(ctx, forbidden(t))
		})
		assert.Equal(t, attempt.Retrying, d.Outcome)
		assert.Equal(t, attempt.Down, dep.Status().Health)
	})
}

func TestAnOuterCallThatSentSomethingNeverSaysHeld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		inner := once.WithDependency(downDependency(t))
		time.Sleep(time.Second) // the first attempt is the probe
		err := retry.New(rules.MaxAttempts(2), backoff.None()).Do(t.Context(), func(ctx context.Context) error { return inner.Do(ctx, failing(errBusy)) })
		assert.ErrorIs(t, err, errBusy)
		assert.NotErrorIs(t, err, retry.ErrHeld)
	})
}

func TestHeldAttemptsCountAsTheFailureBeforeThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		policy := retry.New(rules.MaxAttempts(20).And(rules.MaxAttemptsOn(rules.ErrorIn(errBusy), 3)), backoff.None()).WithDependency(downDependency(t))
		time.Sleep(time.Second)
		assert.EqualError(t, policy.Do(t.Context(), failing(errBusy)), "retry: gave up after 3 attempts: busy")
	})
}

func TestACancelChangesNoHealth(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dep := retry.NewDependency("api")
		for range 20 {
			_ = once.WithDependency(dep).Do(t.Context(), failing(retry.After(errBusy, time.Second)))
		}
		time.Sleep(time.Hour)
		ctx, cancel := context.WithCancel(t.Context())
		_ = once.WithDependency(dep).Do(ctx, func(context.Context) error { cancel(); return ctx.Err() })
		assert.Equal(t, attempt.Healthy, dep.Status().Health)
	})
}

package retry_test

import (
	"context"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/retry/retry"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/retrytest"
	"github.com/retry/retry/rules"
)

// simulate sends 100 calls a second for two minutes to a service that fails
// at the given rate. It returns the requests that a call makes, and the share
// of calls that succeed.
func simulate(t *testing.T, budget *retry.Budget, failureRate float64) (load, served float64) {
	t.Helper()
	const calls = 12_000
	var requests, successes atomic.Int64
	synctest.Test(t, func(t *testing.T) {
		var wg sync.WaitGroup
		for i := range uint64(calls) {
			time.Sleep(10 * time.Millisecond)
			wg.Go(func() {
				random := rand.New(rand.NewPCG(7, i))
				err := retry.Default().WithBudget(budget).WithSeed(i).Do(t.Context(), func(context.Context) error {
					if requests.Add(1); random.Float64() < failureRate {
						return errBusy
					}
					return nil
				})
				if err == nil {
					successes.Add(1)
				}
			})
		}
		wg.Wait()
	})
	load, served = float64(requests.Load())/calls, float64(successes.Load())/calls
	t.Logf("failure rate %.2f, budget %t: load %.3fx, %.3f%% served", failureRate, budget != nil, load, 100*served)
	return load, served
}

func TestABudgetHoldsLoadInAnOutageAndCostsNothingOtherwise(t *testing.T) {
	load, _ := simulate(t, nil, 1)
	assert.InDelta(t, 3, load, 0)

	for _, failureRate := range []float64{1, 0.8, 0.5, 0.3, 0.2} {
		load, _ = simulate(t, retry.NewBudget(0.2, 100), failureRate)
		assert.LessOrEqual(t, load, 1.21, "a fifth, and the burst of 100 in 12,000 calls")
	}

	_, served := simulate(t, retry.NewBudget(0.2, 100), 0.05)
	assert.Greater(t, served, 0.999)
}

func TestABudgetCountsExactly(t *testing.T) {
	clk := retrytest.NewClock()
	policy := retry.New(rules.Always(), backoff.None()).WithBudget(retry.NewBudget(0.1, 3)).WithClock(clk)
	drain := func() (retries int) {
		err := policy.Do(t.Context(), func(context.Context) error { retries++; return errBusy })
		assert.ErrorIs(t, err, retry.ErrOverBudget)
		assert.ErrorIs(t, err, errBusy)
		return retries - 1
	}
	succeed := func(n int) {
		for range n {
			assert.NoError(t, policy.Do(t.Context(), failing(nil)))
		}
	}
	assert.Equal(t, 3, drain(), "it starts full")
	succeed(9)
	assert.Equal(t, 0, drain())
	succeed(1)
	assert.Equal(t, 1, drain(), "ten tenths are one")
	succeed(1000)
	assert.Equal(t, 3, drain(), "up to the burst")

	clk.Sleep(9 * time.Second)
	assert.Equal(t, 0, drain())
	clk.Sleep(16 * time.Second)
	assert.Equal(t, 2, drain())
	clk.Sleep(5 * time.Second)
	assert.Equal(t, 1, drain())
	clk.Sleep(math.MaxInt64)
	assert.Equal(t, 3, drain())
}

func TestOnlyRetriesSpendABudget(t *testing.T) {
	policy := retry.New(rules.MaxAttempts(2).And(rules.ErrorIn(errBusy)), backoff.None()).WithBudget(retry.NewBudget(0, 2))
	assert.Equal(t, []int{1, 2, 1, 2, 1}, []int{
		attemptsOn(policy, errFatal), attemptsOn(policy, errBusy), attemptsOn(policy, errFatal), attemptsOn(policy, errBusy), attemptsOn(policy, errBusy),
	})
}

func TestConcurrentCallsNeverOverspend(t *testing.T) {
	policy := retry.New(rules.Always(), backoff.None()).WithBudget(retry.NewBudget(0, 5000)).WithClock(retrytest.NewClock())
	var requests atomic.Int64
	var wg sync.WaitGroup
	for range 16 {
		wg.Go(func() { _ = policy.Do(t.Context(), func(context.Context) error { requests.Add(1); return errBusy }) })
	}
	wg.Wait()
	assert.EqualValues(t, 5016, requests.Load())
}

package e2e

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"golang.org/x/time/rate"

	"github.com/retry/retry"
)

func TestKnownLimitsPaceCallsAndFailNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		search := retry.NewDependency("search", retry.MaxInFlight(20), retry.PacedBy(rate.NewLimiter(50, 10)))

		policy, start := retry.Default().WithAttemptTimeout(10*time.Millisecond).WithDependency(search), time.Now()
		var calls sync.WaitGroup
		for range 510 {
			calls.Go(func() { assert.NoError(t, policy.Do(t.Context(), context.Context.Err)) })
		}
		calls.Wait()
		assert.InDelta(t, 10*time.Second, time.Since(start), float64(time.Millisecond), "a burst of 10, and then 50 a second")
		assert.Equal(t, retry.DependencyStatus{Name: "search", Sent: 510}, search.Status())
	})
}

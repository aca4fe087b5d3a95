package health_test

import (
	"context"
	"errors"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/driver"
	"github.com/retry/retry/retrytest"
)

func TestAWorkerHasRoomOnlyForProbesAndThenForMoreAndMore(t *testing.T) {
	clock := retrytest.NewClock()
	policy := spared(retry.Default()).WithClock(clock)
	step := func(err error) retry.Decision {
		return policy.Step(t.Context(), new(retry.State), func(context.Context) error { return err })
	}
	room := func() int { n, _ := driver.DependencyOf(policy).Room(clock.Now()); return n }

	assert.Equal(t, math.MaxInt, room())
	for range 20 {
		step(errors.New("busy"))
	}
	probes := 0
	for end := clock.Now().Add(10 * time.Minute); clock.Now().Before(end); {
		n, wait := driver.DependencyOf(policy).Room(clock.Now())
		if clock.Sleep(wait); n > 0 {
			assert.Equal(t, 1, n)
			assert.False(t, step(errors.New("busy")).Held)
			probes++
		}
	}
	assert.InDelta(t, 130, probes, 15, "one each 5 s, and more at first")

	clock.Sleep(5 * time.Second)
	assert.NoError(t, step(nil).Err)
	assert.Equal(t, 4, room())
	step(nil)
	assert.Equal(t, 5, room())
	clock.Sleep(2 * time.Second)
	assert.Equal(t, 17, room())
	clock.Sleep(6 * time.Second)
	assert.Equal(t, math.MaxInt, room())
}

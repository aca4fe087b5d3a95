package retrytest_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/retry/retry"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/retrytest"
	"github.com/retry/retry/rules"
	"github.com/retry/retry/weather"
)

func ExampleSimulate() {
	policy := retry.Default().WithAttemptTimeout(time.Second)
	stall := weather.Named("stall")

	alone := retrytest.Simulate(policy, stall)
	shared := retrytest.Simulate(policy.WithDependency(retry.NewDependency("payments")), stall)
	fmt.Println("recovers without a dependency:", alone.Recovered)
	fmt.Println("recovers with one:", shared.Recovered, "in", shared.Recovery)
	// Output:
	// recovers without a dependency: false
	// recovers with one: true in 1s
}

func TestAPolicyWithADependencyEndsAStall(t *testing.T) {
	policy := retry.Default().WithAttemptTimeout(time.Second).WithDependency(retry.NewDependency("payments"))
	retrytest.CheckWeather(t, policy, weather.Named("stall"),
		retrytest.RecoversWithin(3*time.Second),
		retrytest.LoadAtMost(0.2),
	)
}

func TestEachTargetCanFail(t *testing.T) {
	plain := retry.Default().WithAttemptTimeout(time.Second)
	shared := plain.WithDependency(retry.NewDependency("payments"))
	for complaint, c := range map[string]struct {
		policy  *retry.Policy
		weather string
		target  retrytest.Target
	}{
		"stall, seed 0: the service stayed down": {plain, "stall", retrytest.RecoversWithin(time.Minute)},
		"recovered in 2s, and the target is 1s":  {shared, "stall", retrytest.RecoversWithin(time.Second)},
		"and the target is 1.2x":                 {plain, "outage", retrytest.LoadAtMost(1.2)},
		"were served, and the target is 95%":     {plain, "half", retrytest.ServesAtLeast(0.95)},
	} {
		assert.Contains(t, failureOf(t, func(d *doomed) { retrytest.CheckWeather(d, c.policy, weather.Named(c.weather), c.target) }), complaint)
	}
}

func TestASimulationFollowsItsSeedAndLeavesSharedValuesAlone(t *testing.T) {
	dep := retry.NewDependency("payments")
	policy := retry.Default().WithAttemptTimeout(time.Second).WithDependency(dep).WithBudget(retry.NewBudget(0.2, 100))
	w := weather.Named("crowd")
	first := retrytest.Simulate(policy, w)
	assert.Equal(t, first, retrytest.Simulate(policy, w))
	w.Seed++
	assert.NotEqual(t, first.Timeline, retrytest.Simulate(policy, w).Timeline)
	assert.Equal(t, retry.DependencyStatus{Name: "payments"}, dep.Status())
}

func TestASimulationAgreesWithArithmetic(t *testing.T) {
	errBusy := errors.New("busy")
	r := retrytest.Simulate(retry.New(rules.MaxAttempts(3).And(rules.ErrorIn(errBusy)), backoff.Fixed(100*time.Millisecond)), weather.Named("half"))
	assert.InDelta(t, 1-0.5*0.5*0.5, r.Served, 0.01)
	assert.InDelta(t, 1+0.5+0.25, r.Load, 0.02)
	assert.InDelta(t, 230*time.Millisecond, r.P99, float64(15*time.Millisecond), "two refusals, two waits and a slow success")
	assert.Len(t, r.Timeline, 120)
	assert.InDelta(t, 350, r.Timeline[60].Attempts, 70)
}

func TestASimulationKeepsToMaxInFlight(t *testing.T) {
	w := weather.Named("flaky")
	w.Trouble, w.Deadline = w.Normal, 5*time.Second
	r := retrytest.Simulate(retry.Default().WithDependency(retry.NewDependency("search", retry.MaxInFlight(2))), w)
	assert.InDelta(t, 100, r.Timeline[2].Attempts, 10, "two at a time, of 20 ms each")
}

func TestQuietSecondsAreNoRecovery(t *testing.T) {
	w := weather.Named("outage")
	w.Normal.Rate, w.Normal.Fail = 0.1, 1
	assert.False(t, retrytest.Simulate(retry.Default(), w).Recovered)
}

func TestASenselessWeatherPanics(t *testing.T) {
	w := weather.Named("half")
	w.Trouble.Fail = 50
	assert.PanicsWithValue(t, "retrytest.Simulate: each share is 50, and must be at most 1", func() { retrytest.Simulate(retry.Default(), w) })
	assert.Panics(t, func() { retrytest.Simulate(retry.Default(), weather.Weather{}) })
	assert.Panics(t, func() { weather.Named("sleet") })
}

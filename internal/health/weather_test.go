package health_test

import (
	"cmp"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/simulation"
	"github.com/retry/retry/weather"
)

// A target is the least share served, during and after the trouble, and the most
// load. A zero demands nothing.
type target struct{ served, load, after float64 }

func spared(p *retry.Policy) *retry.Policy { return p.WithDependency(retry.NewDependency("service")) }

func demand(t *testing.T, p *retry.Policy, w weather.Weather, setup simulation.Setup, seeds int, want target) {
	t.Helper()
	for range seeds {
		r := simulation.Run(p, w, setup)
		assert.True(t, r.Served >= want.served && r.Load <= cmp.Or(want.load, math.Inf(1)) && r.After >= want.after && r.Recovered,
			"%s, seed %d: got %v (load %.4f), want %+v", w.Name, w.Seed, r, r.Load, want)
		w.Seed++
	}
}

func TestOneUntunedDependencyMeetsEveryTarget(t *testing.T) {
	targets := map[string]target{
		"growth": {served: 1}, "slow": {served: 0.999}, "flaky": {served: 0.999}, "hiccups": {served: 0.999},
		"half": {served: 0.92, load: 2}, "mostly": {served: 0.1, load: 1.2}, "doomed": {served: 0.695},
		"blip": {served: 0.55, load: 1}, "outage": {load: 0.03, after: 0.98}, "hang": {load: 0.04, after: 0.98},
		"stall": {after: 0.88}, "overload": {served: 0.47}, "crowd": {served: 0.35}, "quota": {served: 0.5, load: 1.2},
	}
	for _, w := range weather.All() {
		require.Contains(t, targets, w.Name)
		demand(t, spared(simulation.Reference(1)), w, simulation.AsGiven, 5, targets[w.Name])
	}
	assert.Zero(t, simulation.Run(spared(simulation.Reference(1)), weather.Named("growth"), simulation.AsGiven).Held)
}

func TestWithoutADependencyRetriesKeepAServiceDown(t *testing.T) {
	for _, name := range []string{"stall", "overload", "crowd"} {
		assert.False(t, simulation.Run(simulation.Reference(1), weather.Named(name), simulation.AsGiven).Recovered, name)
	}
}

func TestHoldingOnlyRetriesFeedsNoOutage(t *testing.T) {
	for name, want := range map[string]target{
		"outage": {load: 1.05, after: 1}, "hang": {load: 1.05, after: 1}, "half": {served: 0.92}, "quota": {served: 0.5, load: 1.2},
	} {
		demand(t, simulation.Reference(1), weather.Named(name), simulation.PerOrigin, 5, want)
	}
	route := weather.Named("doomed")
	route.Trouble.Doomed = 0.97
	plain := simulation.Run(simulation.Reference(1), route, simulation.AsGiven)
	demand(t, simulation.Reference(1), route, simulation.PerOrigin, 1, target{served: plain.Served, load: 1.1})
}

// The last 20 failures and the probes weigh more where there are fewer calls, so
// these targets are looser than those at the standard scale.
func TestADependencyHoldsAtOtherScales(t *testing.T) {
	if testing.Short() {
		t.Skip("simulates millions of calls")
	}
	targets := map[string]target{
		"growth": {served: 0.999}, "slow": {served: 0.96}, "half": {served: 0.92, load: 2}, "mostly": {served: 0.1, load: 1.7},
		"outage": {load: 0.2, after: 0.95}, "hang": {load: 0.2, after: 0.9}, "stall": {load: 0.4},
		"overload": {served: 0.42, after: 0.98}, "quota": {served: 0.49, load: 1.5},
	}
	for _, scale := range simulation.Scales() {
		t.Run(scale.Name, func(t *testing.T) {
			t.Parallel()
			for name, want := range targets {
				policy, w := scale.Apply(weather.Named(name))
				demand(t, spared(policy), w, simulation.AsGiven, 1, want)
			}
		})
	}
}

func TestADependencyIsHardToMislead(t *testing.T) {
	targets := map[string]target{
		"slower": {served: 0.89}, "slowest": {served: 0.35, load: 1.8}, "jump": {served: 0.999}, "burst": {served: 0.98}, "batch": {served: 0.7},
		"blackhole": {served: 0.93}, "pause": {served: 1}, "seventy": {served: 0.53, load: 2}, "route": {load: 1.1, after: 0.99},
		"sluggish": {after: 0.7}, "uneven": {after: 0.9}, "lossy": {after: 0.75}, "flood": {served: 0.08, after: 0.95}, "swarm": {served: 0.12, after: 0.9},
	}
	for _, w := range simulation.Hard() {
		require.Contains(t, targets, w.Name)
		want := targets[w.Name]
		for w.Seed = range 2 {
			r := simulation.Run(spared(simulation.Reference(1)), w, simulation.AsGiven)
			assert.True(t, r.Served >= want.served && r.Load <= cmp.Or(want.load, math.Inf(1)) && r.After >= want.after, "%s: got %v, want %+v", w.Name, r, want)

			// However it was misled, it must have let go by the end.
			var last weather.Second
			for _, s := range r.Timeline[len(r.Timeline)-10:] {
				last.Calls, last.Served = last.Calls+s.Calls, last.Served+s.Served
			}
			assert.GreaterOrEqual(t, float64(last.Served), 0.9*float64(last.Calls), w.Name)
		}
	}
}

package retrytest

import (
	"fmt"
	"time"

	"pgregory.net/rapid"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/simulation"
	"github.com/retry/retry/weather"
)

// Simulate runs all the calls of w under policy, on virtual time. The same
// weather, seed included, gives the same report.
//
// Each client gets a fresh copy of the policy's dependency and budget, so those
// stay untouched. The copy keeps to [retry.MaxInFlight], but not to
// [retry.PacedBy], which waits in real time. Listeners take part. Simulate panics
// on a senseless weather, and on one of over 10 million calls or 30 days.
func Simulate(policy *retry.Policy, w weather.Weather) weather.Report {
	return simulation.Run(policy, w, simulation.AsGiven)
}

// A Target is something that [CheckWeather] demands of a report. It returns nil,
// or what is wrong.
type Target func(weather.Report) error

// CheckWeather fails the test unless policy meets every target in w, for w's seed
// and the four that follow it.
func CheckWeather(t rapid.TB, policy *retry.Policy, w weather.Weather, targets ...Target) {
	t.Helper()
	for range 5 {
		report := Simulate(policy, w)
		if report.CutShort {
			t.Fatalf("%s, seed %d: the policy makes too many attempts to simulate\npolicy: %v", w.Name, w.Seed, policy)
		}
		for _, target := range targets {
			if err := target(report); err != nil {
				t.Fatalf("%s, seed %d: %v\npolicy: %v\nreport: %v", w.Name, w.Seed, err, policy, report)
			}
		}
		w.Seed++
	}
}

// ServesAtLeast demands that a share, from 0 to 1, of the trouble's calls succeed.
func ServesAtLeast(share float64) Target {
	return func(r weather.Report) error {
		if r.Served < share {
			return fmt.Errorf("%.2f%% of the calls were served, and the target is %.4g%%", 100*r.Served, 100*share)
		}
		return nil
	}
}

// LoadAtMost demands that the trouble's calls send at most load attempts each.
func LoadAtMost(load float64) Target {
	return func(r weather.Report) error {
		if r.Load > load {
			return fmt.Errorf("the load was %.4fx, and the target is %gx", r.Load, load)
		}
		return nil
	}
}

// RecoversWithin demands that nine in ten calls are served again from d after the
// trouble's end.
func RecoversWithin(d time.Duration) Target {
	return func(r weather.Report) error {
		switch {
		case !r.Recovered:
			return fmt.Errorf("the service stayed down, and the target is to recover within %v", d)
		case r.Recovery > d:
			return fmt.Errorf("the service recovered in %v, and the target is %v", r.Recovery, d)
		}
		return nil
	}
}

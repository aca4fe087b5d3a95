package simulation

import (
	"math"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/internal/durations"
	"github.com/retry/retry/rules"
	"github.com/retry/retry/weather"
)

// Reference returns the policy for which the project publishes figures, with its
// times multiplied by k: 4 attempts of 1 s, and jittered waits from 100 ms.
func Reference(k float64) *retry.Policy {
	wait := backoff.Exponential(durations.Scale(100*time.Millisecond, k), durations.Scale(5*time.Second, k)).FullJitter()
	return retry.New(rules.MaxAttempts(4), wait).WithAttemptTimeout(durations.Scale(time.Second, k))
}

// A Scale moves a weather, and the [Reference] policy with it, to other numbers.
type Scale struct {
	Name          string
	rate, latency float64
	clients       int
	deadline      bool // whether the only timeout is that of the call's context
}

// Scales returns those at which a dependency must hold.
func Scales() []Scale {
	return []Scale{
		{Name: "ten times the rate", rate: 10, latency: 1},
		{Name: "a tenth of the rate", rate: 0.1, latency: 1},
		{Name: "ten times the latency", rate: 1, latency: 10},
		{Name: "a tenth of the latency", rate: 1, latency: 0.1},
		{Name: "64 clients at ten times the rate", rate: 10, latency: 1, clients: 64},
		{Name: "only a deadline of 1 s", rate: 1, latency: 1, deadline: true},
	}
}

// Apply returns the policy and the weather at s.
func (s Scale) Apply(w weather.Weather) (*retry.Policy, weather.Weather) {
	policy := Reference(s.latency)
	w.Clients = max(w.Clients, s.clients)
	if s.deadline {
		w.Deadline, policy = policy.AttemptTimeout(), policy.WithAttemptTimeout(0)
	}
	return policy, scaleLatency(scaleRate(w, s.rate), s.latency)
}

// scaleRate returns w with its demand and its capacity multiplied by k.
func scaleRate(w weather.Weather, k float64) weather.Weather {
	for _, c := range []*weather.Conditions{&w.Normal, &w.Trouble} {
		c.Rate, c.Quota = c.Rate*k, int(float64(c.Quota)*k)
	}
	return scaleWorkers(w, k)
}

// scaleLatency returns w with its latencies multiplied by k, and the same
// capacity. If they are longer, so is the weather.
func scaleLatency(w weather.Weather, k float64) weather.Weather {
	scale := func(k float64, times ...*time.Duration) {
		for _, d := range times {
			*d = durations.Scale(*d, k)
		}
	}
	for _, c := range []*weather.Conditions{&w.Normal, &w.Trouble} {
		scale(k, &c.Latency, &c.SlowLatency, &c.Refusal)
	}
	scale(max(k, 1), &w.Start, &w.Length, &w.Total)
	return scaleWorkers(w, k)
}

// scaleWorkers rounds up to whole workers, and slows them to match.
func scaleWorkers(w weather.Weather, k float64) weather.Weather {
	if exact := float64(w.Workers) * k; exact > 0 {
		w.Workers = int(math.Ceil(exact))
		for _, c := range []*weather.Conditions{&w.Normal, &w.Trouble} {
			c.Latency = durations.Scale(c.Latency, float64(w.Workers)/exact)
		}
	}
	return w
}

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

// ScaleRate returns w with its demand and its capacity multiplied by k.
func ScaleRate(w weather.Weather, k float64) weather.Weather {
	for _, c := range []*weather.Conditions{&w.Normal, &w.Trouble} {
		c.Rate, c.Quota = c.Rate*k, int(float64(c.Quota)*k)
	}
	return scaleWorkers(w, k)
}

// ScaleLatency returns w with its latencies multiplied by k, and the same
// capacity. If they are longer, so is the weather.
func ScaleLatency(w weather.Weather, k float64) weather.Weather {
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

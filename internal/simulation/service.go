package simulation

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/retry/retry/internal/durations"
	"github.com/retry/retry/weather"
)

// QuotaHint is the wait that a service over its quota asks for.
const QuotaHint = time.Second

// An Answer is how the service ends an attempt.
type Answer uint8

// The answers.
const (
	Served Answer = iota
	Refused
	OverQuota
)

// A Service is the model of a dependency. It knows at an attempt's arrival how
// that will end, so it serves events and goroutines alike. Times count from the
// weather's beginning, and must not go back.
type Service struct {
	weather *weather.Weather
	rand    *rand.Rand
	freeAt  []time.Duration // of each worker
	second  time.Duration   // that quota counts
	quota   int
}

// NewService returns a service that is in w.
func NewService(w *weather.Weather) *Service {
	return &Service{weather: w, rand: rand.New(rand.NewPCG(w.Seed, 1)), freeAt: make([]time.Duration, w.Workers)}
}

// Attempt returns the answer to an attempt of call, and how long that takes.
func (s *Service) Attempt(now time.Duration, call *Call) (Answer, time.Duration) {
	c := conditionsAt(s.weather, now)
	if second := now.Truncate(time.Second); second != s.second {
		s.second, s.quota = second, 0
	}
	s.quota++
	switch chance := s.rand.Float64(); {
	case c.Quota > 0 && s.quota > c.Quota:
		return OverQuota, c.Refusal
	case call.doomed || chance < c.Fail:
		return Refused, c.Refusal
	case chance < c.Fail+c.Hang:
		return Served, durations.Max
	}

	start, worker := now, -1
	if len(s.freeAt) > 0 {
		worker = slices.Index(s.freeAt, slices.Min(s.freeAt))
		start = max(now, s.freeAt[worker])
	}
	if conditionsAt(s.weather, start).Stalled {
		start = s.weather.Start + s.weather.Length
	}
	end := durations.Add(start, s.latency(conditionsAt(s.weather, start)))
	if worker >= 0 {
		s.freeAt[worker] = end
	}
	return Served, end - now
}

func (s *Service) latency(c *weather.Conditions) time.Duration {
	const sigma = 0.3
	mean := c.Latency
	if c.Slow > 0 && s.rand.Float64() < c.Slow {
		mean = c.SlowLatency
	}
	return durations.Scale(mean, math.Exp(sigma*s.rand.NormFloat64()-sigma*sigma/2))
}

func inTrouble(w *weather.Weather, at time.Duration) bool {
	return at >= w.Start && at-w.Start < w.Length
}

func conditionsAt(w *weather.Weather, at time.Duration) *weather.Conditions {
	if inTrouble(w, at) {
		return &w.Trouble
	}
	return &w.Normal
}

package backoff

import (
	"fmt"
	"time"

	"github.com/retry/retry/attempt"
	"github.com/retry/retry/internal/argument"
	"github.com/retry/retry/internal/durations"
	"github.com/retry/retry/internal/waittree"
)

// Random waits for anything from minimum to maximum.
func Random(minimum, maximum time.Duration) Backoff {
	argument.AtLeast("backoff.Random", "minimum", minimum, 0)
	argument.AtLeast("backoff.Random", "maximum", maximum, minimum)
	text := durations.Format(minimum) + " to " + durations.Format(maximum) + " at random"
	return fromTree(waittree.Leaf(text, 0, maximum, func(f attempt.Failure) time.Duration {
		return durations.Between(minimum, maximum, f.Rand)
	}))
}

// Decorrelated waits for anything from base to three times the previous wait,
// or three times base at first, and never for longer than maximum.
func Decorrelated(base, maximum time.Duration) Backoff {
	argument.AtLeast("backoff.Decorrelated", "base", base, 0)
	argument.AtLeast("backoff.Decorrelated", "maximum", maximum, base)
	text := durations.Format(base) + " to " + durations.Format(maximum) + " decorrelated"
	return fromTree(waittree.Leaf(text, waittree.PrevDelay, maximum, func(f attempt.Failure) time.Duration {
		return durations.Between(base, min(durations.Times(max(f.PrevDelay, base), 3), maximum), f.Rand)
	}))
}

// FullJitter waits for anything from nothing to b's wait.
func (b Backoff) FullJitter() Backoff {
	return fromTree(b.tree().Map("with full jitter", durations.Max, func(d, _ time.Duration, rand uint64) time.Duration {
		return durations.Between(0, d, rand)
	}))
}

// EqualJitter waits for anything from half of b's wait to all of it.
func (b Backoff) EqualJitter() Backoff {
	return fromTree(b.tree().Map("with equal jitter", durations.Max, func(d, _ time.Duration, rand uint64) time.Duration {
		return durations.Between(d/2, d, rand)
	}))
}

// Jitter waits for b's wait, give or take that fraction of it. It keeps to
// b's maximum or cap by narrowing its range, so waits at the cap still spread.
// It panics unless fraction is from 0 to 1.
func (b Backoff) Jitter(fraction float64) Backoff {
	argument.AtLeast("backoff.Jitter", "fraction", fraction, 0)
	argument.AtMost("backoff.Jitter", "fraction", fraction, 1)
	text := fmt.Sprintf("with %.4g%% jitter", 100*fraction)
	return fromTree(b.tree().Map(text, durations.Max, func(d, ceiling time.Duration, rand uint64) time.Duration {
		spread := min(durations.Scale(d, fraction), d)
		return durations.Between(d-spread, min(durations.Add(d, spread), ceiling), rand)
	}))
}

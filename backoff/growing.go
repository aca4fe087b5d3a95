package backoff

import (
	"fmt"
	"math"
	"time"

	"github.com/retry/retry/internal/argument"
	"github.com/retry/retry/internal/durations"
)

// Linear waits for step, then twice step, then three times, and so on.
func Linear(step time.Duration) Backoff {
	argument.AtLeast("backoff.Linear", "step", step, 0)
	return byNumber(durations.Format(step)+" longer each time", durations.Max, func(number int) time.Duration {
		return durations.Times(step, number)
	})
}

// Fibonacci waits for unit times 1, 1, 2, 3, 5, 8, and so on.
func Fibonacci(unit time.Duration) Backoff {
	argument.AtLeast("backoff.Fibonacci", "unit", unit, 0)
	return byNumber(durations.Format(unit)+" times the Fibonacci numbers", durations.Max, func(number int) time.Duration {
		const saturated = 93 // the first Fibonacci number that is too large for 1ns
		prev, wait := time.Duration(0), unit
		for range min(number, saturated) - 1 {
			prev, wait = wait, durations.Add(prev, wait)
		}
		return wait
	})
}

// Exponential waits for initial, and doubles the wait each time up to maximum.
func Exponential(initial, maximum time.Duration) Backoff {
	return exponential("backoff.Exponential", 2, initial, maximum)
}

// ExponentialBy is like [Exponential], but multiplies by factor. It panics if
// factor is below 1.
func ExponentialBy(factor float64, initial, maximum time.Duration) Backoff {
	return exponential("backoff.ExponentialBy", factor, initial, maximum)
}

func exponential(fn string, factor float64, initial, maximum time.Duration) Backoff {
	argument.AtLeast(fn, "factor", factor, 1)
	argument.AtMost(fn, "factor", factor, math.MaxFloat64)
	argument.AtLeast(fn, "initial", initial, 0)
	argument.AtLeast(fn, "maximum", maximum, initial)
	text := fmt.Sprintf("%s growing %gx", durations.Format(initial), factor)
	if factor == 2 {
		text = durations.Format(initial) + " doubling"
	}
	if maximum < durations.Max {
		text += " to " + durations.Format(maximum)
	}
	return byNumber(text, maximum, func(number int) time.Duration {
		return max(durations.Scale(initial, math.Pow(factor, float64(number-1))), initial)
	})
}

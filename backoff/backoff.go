// Package backoff says how long to wait before each retry.
//
// # Laws
//
// A backoff is a pure function of an [attempt.Failure]. At any attempt number:
//
//   - No wait is negative, and arithmetic saturates instead of overflowing.
//   - [Backoff.Plus] is the saturating sum. It commutes and associates, and
//     [None] is its identity.
//   - No wait is above a cap on what precedes it, jitter included.
//   - A greater Rand never gives a built-in backoff a shorter wait, so 0 gives
//     its shortest and [math.MaxUint64] its longest.
//
// Constructors panic on a negative duration, and on a minimum above a maximum.
package backoff

import (
	"fmt"
	"time"

	"github.com/retry/retry/attempt"
	"github.com/retry/retry/internal/argument"
	"github.com/retry/retry/internal/durations"
	"github.com/retry/retry/internal/opaque"
	"github.com/retry/retry/internal/waittree"
)

// A Backoff gives the wait that follows a failure. It is immutable, and safe
// for concurrent use. The zero Backoff is [None].
type Backoff struct{ hidden }

type hidden = opaque.Value[waittree.Backoff]

// None never waits.
func None() Backoff { return Backoff{} }

// Func waits for what delay returns, or not at all if that is negative, and is
// called name in the backoff's String. delay must be pure and safe for
// concurrent use: take jitter from the failure's Rand.
func Func(name string, delay func(attempt.Failure) time.Duration) Backoff {
	argument.Given("backoff.Func", "delay", delay != nil)
	return fromTree(waittree.Leaf(name, waittree.Failure|waittree.Custom, durations.Max, delay))
}

// When waits as then says after failures that matcher matches, and as
// otherwise says after the rest. Any rules.Rule is a matcher.
func When(matcher attempt.Matcher, then, otherwise Backoff) Backoff {
	argument.Given("backoff.When", "matcher", matcher != nil)
	text := "on chosen failures"
	if s, ok := matcher.(fmt.Stringer); ok {
		text = s.String()
	}
	return fromTree(waittree.When(text, matcher, then.tree(), otherwise.tree()))
}

// Plus waits for the sum of b and other.
func (b Backoff) Plus(other Backoff) Backoff { return fromTree(b.tree().Plus(other.tree())) }

// Cap waits as b does, but never for longer than d.
func (b Backoff) Cap(d time.Duration) Backoff {
	argument.AtLeast("backoff.Cap", "d", d, 0)
	return fromTree(b.tree().Map("capped at "+durations.Format(d), d, func(wait, ceiling time.Duration, _ uint64) time.Duration {
		return min(wait, ceiling)
	}))
}

// Delay returns the wait that follows f.
func (b Backoff) Delay(f attempt.Failure) time.Duration {
	wait, _ := b.tree().Delay(&f)
	return wait
}

// String returns b in words, such as "100ms doubling to 5s with full jitter".
func (b Backoff) String() string { return b.tree().String() }

func (b Backoff) tree() waittree.Backoff { return opaque.Reveal(b) }

func fromTree(tree waittree.Backoff) Backoff { return Backoff{opaque.Hide(tree)} }

// byNumber returns a backoff that depends on the attempt number alone. A
// number below 1 counts as 1.
func byNumber(text string, ceiling time.Duration, delay func(number int) time.Duration) Backoff {
	return fromTree(waittree.Leaf(text, 0, ceiling, func(f attempt.Failure) time.Duration { return delay(max(f.Number, 1)) }))
}

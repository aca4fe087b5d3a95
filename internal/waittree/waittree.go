// Package waittree is what a backoff.Backoff is made of. Keeping backoffs as
// trees lets jitter keep to the caps below it, and lets a policy bound its
// waits without knowing the errors to come.
package waittree

import (
	"time"

	"github.com/retry/retry/attempt"
	"github.com/retry/retry/internal/durations"
)

// Backoff is an immutable function from a failure to a wait. Its zero value
// never waits.
type Backoff struct{ node *node }

// Needs is a set of things that a backoff reads besides Number and Rand.
type Needs uint8

// What a backoff can need.
const (
	PrevDelay Needs = 1 << iota
	Failure         // any of the failure, through a matcher or a function
	Custom          // a function of the user's, about which nothing is known
)

// An Adjustment maps a wait, given the cap that is in force on it. Its result
// must not fall as its arguments rise.
type Adjustment func(wait, ceiling time.Duration, rand uint64) time.Duration

// A node is a leaf if delay is set, a mapping of left if adjust is, a choice
// if matcher is, and otherwise a sum.
type node struct {
	delay       func(attempt.Failure) time.Duration
	adjust      Adjustment
	matcher     attempt.Matcher
	left, right Backoff
	ceiling     time.Duration // of a leaf or a mapping
	needs       Needs
	text        string
}

// Leaf returns a backoff that waits for delay's result, up to ceiling. Unless
// needs holds Custom, that result must not fall as Rand or PrevDelay rise.
func Leaf(text string, needs Needs, ceiling time.Duration, delay func(attempt.Failure) time.Duration) Backoff {
	return Backoff{&node{text: text, needs: needs, ceiling: ceiling, delay: delay}}
}

// Map returns b with each wait passed through adjust, up to ceiling.
func (b Backoff) Map(text string, ceiling time.Duration, adjust Adjustment) Backoff {
	if b.node == nil {
		return b
	}
	return Backoff{&node{text: text, needs: b.Needs(), ceiling: ceiling, left: b, adjust: adjust}}
}

// Plus returns the saturating sum of two backoffs.
func (b Backoff) Plus(other Backoff) Backoff {
	switch {
	case b.node == nil:
		return other
	case other.node == nil:
		return b
	}
	return Backoff{&node{needs: b.Needs() | other.Needs(), left: b, right: other}}
}

// When returns a backoff that matcher switches between two others.
func When(text string, matcher attempt.Matcher, then, otherwise Backoff) Backoff {
	needs := Failure | then.Needs() | otherwise.Needs()
	return Backoff{&node{text: text, needs: needs, matcher: matcher, left: then, right: otherwise}}
}

// Needs returns what b reads.
func (b Backoff) Needs() Needs {
	if b.node == nil {
		return 0
	}
	return b.node.needs
}

// Delay returns the wait after f, and the cap that is in force on it.
func (b Backoff) Delay(f *attempt.Failure) (wait, ceiling time.Duration) {
	switch n := b.node; {
	case n == nil:
		return 0, 0
	case n.delay != nil:
		return n.leaf(f), n.ceiling
	case n.adjust != nil:
		wait, ceiling = n.left.Delay(f)
		ceiling = min(ceiling, n.ceiling)
		return n.adjust(wait, ceiling, f.Rand), ceiling
	case n.matcher == nil:
		wait, ceiling = n.left.Delay(f)
		otherWait, otherCeiling := n.right.Delay(f)
		return durations.Add(wait, otherWait), durations.Add(ceiling, otherCeiling)
	case n.matcher.Matches(*f):
		return n.left.Delay(f)
	default:
		return n.right.Delay(f)
	}
}

func (n *node) leaf(f *attempt.Failure) time.Duration { return min(max(n.delay(*f), 0), n.ceiling) }

package retry

import (
	"math"
	"time"

	"github.com/retry/retry/attempt"
	"github.com/retry/retry/internal/durations"
	"github.com/retry/retry/internal/opaque"
	"github.com/retry/retry/internal/ruletree"
	"github.com/retry/retry/internal/waittree"
	"github.com/retry/retry/rules"
)

// A Preview is what a policy does in an outage: every attempt fails at once,
// with an error that is retried and brings no hint, and no budget or dependency
// holds it back.
type Preview struct {
	// Retries holds the retries that can happen, in order.
	Retries []PlannedRetry
	// More is true if further retries can follow those.
	More bool
	// Bounded is true if a limit on attempts or time ends every such call.
	Bounded bool
	// Exact is false if the policy holds a rules.Func or a backoff.Func. Those
	// are not called, so the policy may stop sooner, and a custom wait is taken
	// to be anything up to its cap.
	Exact bool
}

// A PlannedRetry is one retry in a [Preview]. Where backoff.When chooses by the
// error, the ranges cover both choices. The longest duration means no bound.
type PlannedRetry struct {
	// Attempt is the number of the attempt: 2 for the first retry.
	Attempt int
	// ShortestWait and LongestWait bound the wait before it.
	ShortestWait, LongestWait time.Duration
	// EarliestStart and LatestStart bound its time since the first attempt.
	EarliestStart, LatestStart time.Duration
	// Certain is false if long waits can reach a time limit before it, or
	// failures of one kind a rules.MaxAttemptsOn.
	Certain bool
}

// Preview returns p's first retries, at most limit of them, without running
// anything.
func (p *Policy) Preview(limit int) Preview {
	preview := Preview{Bounded: p.core().Rule.Bounded(), Exact: !p.core().Rule.HasFunc() && p.core().Backoff.Needs()&waittree.Custom == 0}
	for retry, ok := p.plan(PlannedRetry{Attempt: 1, Certain: true}); ok; retry, ok = p.plan(retry) {
		if len(preview.Retries) >= limit {
			preview.More = true
			break
		}
		preview.Retries = append(preview.Retries, retry)
	}
	return preview
}

// plan returns the retry that follows prev, and false if none can.
func (p *Policy) plan(prev PlannedRetry) (PlannedRetry, bool) {
	waits := p.core().Backoff.Range(
		&attempt.Failure{Number: prev.Attempt, PrevDelay: prev.ShortestWait},
		&attempt.Failure{Number: prev.Attempt, PrevDelay: prev.LongestWait, Rand: math.MaxUint64},
		func(m attempt.Matcher) (match, miss bool) {
			rule, ok := m.(rules.Rule)
			can := func(r ruletree.Rule) bool {
				return !ok || r.CanMatch(prev.Attempt, prev.EarliestStart, prev.LatestStart)
			}
			return can(opaque.Reveal(rule)), can(opaque.Reveal(rule).Not())
		},
	)
	horizon := p.core().Rule.Horizon(prev.Attempt)
	earliest, latest := durations.Add(prev.EarliestStart, waits.Least), durations.Add(prev.LatestStart, waits.Most)
	next := PlannedRetry{
		Attempt:      prev.Attempt + 1,
		ShortestWait: waits.Least, LongestWait: waits.Most,
		EarliestStart: earliest, LatestStart: min(latest, horizon),
		Certain: prev.Certain && latest <= horizon && p.core().Rule.CountsAllow(prev.Attempt),
	}
	if latest > horizon {
		next.LongestWait = min(waits.Most, horizon-prev.EarliestStart)
	}
	return next, earliest <= horizon
}

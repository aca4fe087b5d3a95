package rules

import (
	"time"

	"github.com/retry/retry/internal/argument"
	"github.com/retry/retry/internal/ruletree"
)

// MaxAttempts allows n attempts, the first included. It panics if n < 1.
func MaxAttempts(n int) Rule {
	argument.AtLeast("rules.MaxAttempts", "n", n, 1)
	return fromTree(ruletree.Attempts(n))
}

// MaxAttemptsOn ends a call at the nth failure that filter matches, whatever
// other failures came between. It says nothing about those others, so join it
// to an overall limit:
//
//	rules.MaxAttempts(20).And(rules.MaxAttemptsOn(rules.ErrorIn(ErrCrashed), 3))
//
// A policy can hold 16 such limits, and a stored state keeps their counts in the
// order in which they are written. It panics if n < 1, or if filter holds a limit.
func MaxAttemptsOn(filter Rule, n int) Rule {
	argument.AtLeast("rules.MaxAttemptsOn", "n", n, 1)
	if filter.tree().HasLimit() {
		panic("rules.MaxAttemptsOn: filter holds a limit (" + filter.String() + "); join limits with And")
	}
	return fromTree(ruletree.AttemptsOn(filter.tree(), n))
}

// MaxTimeElapsed schedules no attempt for later than d after the first began,
// so it gives up before a wait that would overrun. It does not interrupt an
// attempt. It panics unless d is positive.
func MaxTimeElapsed(d time.Duration) Rule {
	argument.AtLeast("rules.MaxTimeElapsed", "d", d, 1)
	return fromTree(ruletree.Elapsed(d))
}

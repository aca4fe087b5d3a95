package rules

import (
	"time"

	"github.com/retry/retry/internal/argument"
	"github.com/retry/retry/internal/ruletree"
)

// MaxAttempts allows n attempts, the first included. It panics if n < 1.
func MaxAttempts(n int) Rule {
	argument.AtLeast("rules.MaxAttempts", "n", n, 1)
	return Rule(ruletree.Attempts(n))
}

// MaxTimeElapsed schedules no attempt for later than d after the first began,
// so it gives up before a wait that would overrun. It does not interrupt an
// attempt. It panics unless d is positive.
func MaxTimeElapsed(d time.Duration) Rule {
	argument.AtLeast("rules.MaxTimeElapsed", "d", d, 1)
	return Rule(ruletree.Elapsed(d))
}

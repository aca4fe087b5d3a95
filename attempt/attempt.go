// Package attempt holds the records that rules, backoffs and listeners share.
package attempt

import (
	"strconv"
	"time"
)

// Failure describes a failed attempt. It is all that rules and backoffs see,
// so they need no state of their own.
type Failure struct {
	// Number is 1 for the first attempt.
	Number int
	// Err is the error that the attempt returned.
	Err error
	// Elapsed is the time since the first attempt began.
	Elapsed time.Duration
	// PrevDelay is the wait that came before this attempt.
	PrevDelay time.Duration
	// Delay is the wait that would follow. It is set for rules only.
	Delay time.Duration
	// Rand is uniform over all 64 bits, and is the only source of jitter.
	Rand uint64
}

// A Matcher picks out failures. Every rules.Rule is one.
type Matcher interface {
	Matches(Failure) bool
}

// Outcome is what a policy decided after an attempt.
type Outcome int

const (
	// Succeeded means that the attempt returned nil.
	Succeeded Outcome = iota + 1
	// Retrying means that another attempt follows. No other outcome does.
	Retrying
	// Rejected means that the error is not retried even with all limits lifted.
	Rejected
	// Exhausted means that a limit on attempts or time was reached.
	Exhausted
	// OverBudget means that the shared budget had no retry to spend.
	OverBudget
	// Canceled means that the caller's context ended.
	Canceled
)

// String returns the outcome's name in snake case, such as "over_budget".
func (o Outcome) String() string {
	switch o {
	case Succeeded:
		return "succeeded"
	case Retrying:
		return "retrying"
	case Rejected:
		return "rejected"
	case Exhausted:
		return "exhausted"
	case OverBudget:
		return "over_budget"
	case Canceled:
		return "canceled"
	}
	return "Outcome(" + strconv.Itoa(int(o)) + ")"
}

package retry

import (
	"errors"
	"fmt"
	"slices"

	"github.com/retry/retry/attempt"
	"github.com/retry/retry/internal/driver"
	"github.com/retry/retry/internal/health"
)

var (
	// ErrExhausted is found in the error of a call that reached a limit.
	ErrExhausted = errors.New("retry: exhausted")
	// ErrOverBudget is found in the error of a call that its [Budget] stopped.
	ErrOverBudget = errors.New("retry: over budget")
	// ErrHeld is found in the error of a call that sent nothing, because its
	// [Dependency] held every attempt. Like any error, it passes up to the calls
	// around that one, which may have done other things.
	ErrHeld = health.ErrHeld
	// ErrNotReady is the error of an attempt whose value [Until] did not accept.
	ErrNotReady = errors.New("retry: the value is not ready")
	// ErrLost is the error of an attempt that [Policy.Lost] records.
	ErrLost = errors.New("retry: the attempt was lost, as its process stopped without a result")
)

// Error says why a policy gave up on a failure that it would otherwise retry.
// These are all the ways in which a call ends:
//
//	switch err := policy.Do(ctx, op); {
//	case err == nil:                          // op succeeded
//	case errors.Is(err, retry.ErrHeld):       // the dependency is unwell, and nothing was sent
//	case errors.Is(err, retry.ErrExhausted):  // a limit was reached, or the deadline leaves no time to wait
//	case errors.Is(err, retry.ErrOverBudget): // the budget had no retry left
//	case ctx.Err() != nil:                    // err holds ctx's error and cause
//	default:                                  // rejected: err is op's own error
//	}
//
// In every case, [errors.Is] and [errors.As] find op's last error, if op ran.
type Error struct {
	// Attempts is the number of attempts counted.
	Attempts int
	// Outcome is Exhausted, OverBudget or Canceled.
	Outcome attempt.Outcome
	// Err is the error of the last attempt that ran. If none did, it is nil or
	// holds [ErrHeld].
	Err error

	ctxErr, cause error
}

func init() {
	driver.GaveUp = func(outcome attempt.Outcome, attempts int, last, ctxErr, cause error) error {
		return &Error{Attempts: attempts, Outcome: outcome, Err: last, ctxErr: ctxErr, cause: cause}
	}
}

// Error implements error.
func (e *Error) Error() string {
	text := "retry: gave up"
	switch {
	case e.Outcome == attempt.OverBudget:
		text = ErrOverBudget.Error()
	case e.Outcome == attempt.Exhausted && e.ctxErr != nil:
		text = "retry: no time to wait before the deadline"
	case e.cause != nil:
		text = "retry: " + e.cause.Error()
	}
	if e.Attempts == 1 {
		text += " after 1 attempt"
	} else {
		text += fmt.Sprintf(" after %d attempts", e.Attempts)
	}
	if e.Err != nil {
		text += ": " + e.Err.Error()
	}
	return text
}

// Unwrap returns the last attempt's error and the reasons for giving up.
func (e *Error) Unwrap() []error {
	errs := []error{e.Err, e.ctxErr}
	switch {
	case e.Outcome == attempt.Exhausted:
		errs = append(errs, ErrExhausted)
	case e.Outcome == attempt.OverBudget:
		errs = append(errs, ErrOverBudget)
	case e.cause != e.ctxErr: //nolint:errorlint // only the very same value is left out
		errs = append(errs, e.cause)
	}
	return slices.DeleteFunc(errs, func(err error) bool { return err == nil })
}

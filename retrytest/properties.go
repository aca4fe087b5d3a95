package retrytest

import (
	"errors"
	"fmt"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/attempt"
	"github.com/retry/retry/internal/durations"
)

// A Property is something that [Check] demands of every call.
type Property struct {
	name   string
	verify func(Trace) error
	errs   []error // to be drawn as failures
}

// Holds returns a property of your own: verify returns nil, or what is wrong.
func Holds(name string, verify func(Trace) error) Property {
	return Property{name: name, verify: verify}
}

// WithErrors demands nothing, but adds errs to the failures that are drawn.
// Give it examples of what the policy's ErrorAs, If and Func rules match.
func WithErrors(errs ...error) Property {
	return Property{verify: func(Trace) error { return nil }, errs: errs}
}

// Terminates demands that every call ends within [Ceiling] attempts.
func Terminates() Property {
	return Holds("Terminates", func(t Trace) error {
		if t.endless() {
			return fmt.Errorf("still retrying after %d attempts", t.Attempts)
		}
		return nil
	})
}

// AtMostAttempts demands that no call makes more than n attempts.
func AtMostAttempts(n int) Property {
	return Holds(fmt.Sprintf("AtMostAttempts(%d)", n), func(t Trace) error {
		if t.Attempts > n {
			return fmt.Errorf("made %d attempts", t.Attempts)
		}
		return nil
	})
}

// NeverRetries demands that no attempt follows one of targets, however wrapped.
func NeverRetries(targets ...error) Property {
	p := never(fmt.Sprintf("NeverRetries(%q)", targets), "was retried", func(a Attempt) bool {
		for _, target := range targets {
			if a.Outcome == attempt.Retrying && errors.Is(a.Err, target) {
				return true
			}
		}
		return false
	})
	p.errs = targets
	return p
}

// WaitsAtMost demands that no wait is longer than d, unless a hint from
// [retry.After] and its jitter made it so. Only a time limit bounds those.
func WaitsAtMost(d time.Duration) Property {
	return never("WaitsAtMost("+durations.Format(d)+")", "is followed by a longer wait", func(a Attempt) bool {
		hint := retry.Hint(a.Err)
		return a.Delay > max(d, durations.Add(hint, hint/5))
	})
}

// StartsWithin demands that no attempt starts later than d after the first,
// however long the attempts take and whatever hints they bring.
func StartsWithin(d time.Duration) Property {
	return never("StartsWithin("+durations.Format(d)+")", "starts later", func(a Attempt) bool { return a.Start > d })
}

func never(name, complaint string, wrong func(Attempt) bool) Property {
	return Holds(name, func(t Trace) error {
		for i, a := range t.Timeline {
			if wrong(a) {
				return fmt.Errorf("attempt %d %s", i+1, complaint)
			}
		}
		return nil
	})
}

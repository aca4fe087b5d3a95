package retrytest

import (
	"errors"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/attempt"
	"github.com/retry/retry/internal/durations"
)

// A Trace is what happened in one call.
type Trace struct {
	// Attempts is the number of times that the operation ran.
	Attempts int
	// Delays holds the waits between the attempts.
	Delays []time.Duration
	// Elapsed is the virtual time that the call took.
	Elapsed time.Duration
	// Err is what the call returned.
	Err error
	// Timeline holds each attempt.
	Timeline []Attempt
}

// An Attempt is one entry in a timeline.
type Attempt struct {
	Reply
	// Start is the time since the first attempt began.
	Start time.Duration
	// Outcome is what the policy decided.
	Outcome attempt.Outcome
	// Delay is the wait that followed.
	Delay time.Duration
}

func (a Attempt) end() time.Duration { return durations.Add(a.Start, max(a.Took, 0)) }

func (t Trace) endless() bool { return t.Attempts == Ceiling && errors.Is(t.Err, ErrEndless) }

// String returns the timeline as a table. A long one loses its middle.
func (t Trace) String() string {
	const head, tail = 20, 3
	var b strings.Builder
	w := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(w, "attempt\tat\ttook\tresult\tthen")
	for i, a := range t.Timeline {
		switch {
		case i < head || i >= len(t.Timeline)-tail:
			_, _ = fmt.Fprintf(w, "%d\t%s\t%s\t%s\t%s\n", i+1, durations.Format(a.Start), durations.Format(a.Took), a.result(), a.then())
		case i == head:
			_, _ = fmt.Fprintln(w, "...\t\t\t\t...")
		}
	}
	_ = w.Flush()
	return b.String()
}

func (a Attempt) result() string {
	if a.Err == nil {
		return "ok"
	}
	text := fmt.Sprintf("%q", a.Err)
	if retry.IsPermanent(a.Err) {
		text += ", permanent"
	}
	if hint := retry.Hint(a.Err); hint > 0 {
		text += ", retry after " + durations.Format(hint)
	}
	return text
}

func (a Attempt) then() string {
	if a.Outcome == attempt.Retrying {
		return "wait " + durations.Format(a.Delay)
	}
	return a.Outcome.String()
}

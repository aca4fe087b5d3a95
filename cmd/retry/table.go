package main

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/retry/retry/internal/durations"
)

const barWidth = 30

// table returns the sentence, the schedule with a bar for each wait, the verdict and the notes.
func (e explanation) table() string {
	ending := strings.Join(append([]string{e.verdict}, e.notes...), "\n") + "\n"
	if len(e.Retries) == 0 {
		return e.sentence + "\n" + ending
	}
	longest := time.Duration(1)
	for _, r := range e.Retries {
		longest = max(longest, r.LongestWait)
	}
	cells := func(d time.Duration) int { return int(math.Ceil(float64(d) / float64(longest) * barWidth)) }

	var b strings.Builder
	w := tabwriter.NewWriter(&b, 0, 0, 3, ' ', 0)
	_, _ = fmt.Fprintf(w, "%s\n\nattempt\tstarts after\twait before\n1\t0s\t-\n", e.sentence)
	for _, r := range e.Retries {
		number := strconv.Itoa(r.Attempt)
		if !r.Certain {
			number += "?"
		}
		bar := strings.Repeat("█", cells(r.ShortestWait)) + strings.Repeat("░", cells(r.LongestWait)-cells(r.ShortestWait))
		_, _ = fmt.Fprintf(w, "%s\t%s\t%s\t%s\n", number, span(r.EarliestStart, r.LatestStart), span(r.ShortestWait, r.LongestWait), bar)
	}
	_ = w.Flush()
	if e.More {
		b.WriteString("...\n")
	}
	if !e.Retries[len(e.Retries)-1].Certain {
		b.WriteString("? only if the earlier waits leave time\n")
	}
	return b.String() + "\n" + ending
}

func span(lo, hi time.Duration) string {
	if lo == hi {
		return brief(lo)
	}
	return brief(lo) + " to " + brief(hi)
}

// brief drops the digits that nobody reads.
func brief(d time.Duration) string {
	switch {
	case d == durations.Max:
		return "292 years or more"
	case d >= time.Hour:
		d = d.Round(time.Second)
	case d >= time.Second/10:
		d = d.Round(time.Millisecond)
	case d >= time.Millisecond:
		d = d.Round(time.Microsecond)
	}
	return durations.Format(d)
}

package backoff

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/retry/retry/internal/argument"
	"github.com/retry/retry/internal/durations"
)

// Fixed always waits for d.
func Fixed(d time.Duration) Backoff {
	argument.AtLeast("backoff.Fixed", "d", d, 0)
	return Sequence(d)
}

// Sequence waits for each of delays in turn, and then repeats the last.
// It panics if there is none.
func Sequence(delays ...time.Duration) Backoff {
	argument.Given("backoff.Sequence", "delays", len(delays) > 0)
	argument.AtLeast("backoff.Sequence", "the least of delays", slices.Min(delays), 0)
	delays = slices.Clone(delays)
	return byNumber(list(delays), durations.Max, func(number int) time.Duration { return delays[min(number, len(delays))-1] })
}

func list(delays []time.Duration) string {
	const shown = 12
	var words []string
	for _, d := range delays[:min(len(delays), shown)] {
		words = append(words, durations.Format(d))
	}
	if len(delays) > shown {
		words = append(words, fmt.Sprintf("%d more", len(delays)-shown))
	}
	return strings.Join(words, " then ")
}

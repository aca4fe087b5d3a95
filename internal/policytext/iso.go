package policytext

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/retry/retry/backoff"
	"github.com/retry/retry/internal/durations"
	"github.com/retry/retry/rules"
)

func parseCycle(text string) (Schedule, error) {
	count, wait, ok := strings.Cut(text[len("R"):], "/")
	if !ok || strings.ContainsAny(wait, "/,") {
		return Schedule{}, badText(text, errors.New("a cycle is R, a number of retries, / and one duration, as in R3/PT5M or R3/PT0.5S"))
	}
	d, err := durations.ParseISO(wait)
	if err != nil {
		return Schedule{}, badText(text, err)
	}
	if count == "" {
		if d == 0 {
			return Schedule{}, badText(text, errHotLoop)
		}
		return Schedule{Rule: rules.Always(), Backoff: backoff.Fixed(d)}, nil
	}
	retries, err := parseCount(count)
	if err != nil {
		return Schedule{}, badText(text, fmt.Errorf("the number of retries %w, or be left out for no limit", err))
	}
	return Schedule{Rule: rules.MaxAttempts(retries + 1), Backoff: backoff.Fixed(d)}, nil
}

func parseList(text string) (Schedule, error) {
	items := strings.Split(text, ",")
	waits := make([]time.Duration, len(items))
	for i, item := range items {
		var err error
		if waits[i], err = durations.ParseISO(item); err != nil {
			if len(items) > 1 {
				err = fmt.Errorf("wait %d of %d: %w", i+1, len(items), err)
			}
			return Schedule{}, badText(item, err)
		}
	}
	return Schedule{Rule: rules.MaxAttempts(len(waits) + 1), Backoff: backoff.Sequence(waits...)}, nil
}

// parseCount reads a number to which 1 can still be added.
func parseCount(text string) (int, error) {
	n, err := strconv.ParseUint(text, 10, strconv.IntSize-1)
	switch {
	case errors.Is(err, strconv.ErrRange) || n == math.MaxInt:
		return 0, errors.New("is too large; it must be smaller")
	case err != nil:
		return 0, errors.New("must be a whole number with no sign")
	}
	return int(n), nil
}

package retry

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/retry/retry/backoff"
	"github.com/retry/retry/internal/durations"
	"github.com/retry/retry/rules"
)

const maxPolicyText = 64 << 10

var errHotLoop = errors.New("unlimited attempts with no wait would spin; give a wait above zero, or a number of attempts")

// Parse reads a policy in one of three forms:
//
//	R3/PT5M         an ISO 8601 cycle: 3 retries (4 attempts), 5 minutes apart
//	PT5M,PT10M,P1D  an ISO 8601 list: one retry for each wait
//	attempts=5 delay=500ms multiplier=4 max-delay=20s
//
// R/PT5M has no limit. The ISO forms ignore all white space, and take weeks,
// days, hours, minutes and seconds, with fractions. Settings are separated by
// white space, commas or semicolons, and take Go or ISO durations:
//
//	attempts         a number or "unlimited"; 3 if absent, but unlimited beside max-elapsed
//	delay            the first wait; 1s if absent
//	multiplier       the growth of each wait; absent or 0 for none
//	max-delay        the longest wait; absent or 0 for none
//	jitter           none, full, equal, or a percentage such as 20%
//	max-elapsed      the latest start of an attempt
//	attempt-timeout  the time that an attempt may take
//
// Letter case does not matter. Text over 64 KiB is refused. The policy retries
// every error; narrow it with [Policy.Only].
func Parse(text string) (*Policy, error) {
	if len(text) > maxPolicyText {
		return nil, badText(text, fmt.Errorf("the policy is %d bytes long; the most is 64 KiB", len(text)))
	}
	if strings.Contains(text, "=") {
		return parseSettings(text)
	}
	iso := strings.ToUpper(strings.Join(strings.FieldsFunc(text, isBlank), ""))
	switch {
	case strings.HasPrefix(iso, "R"):
		return parseCycle(iso)
	case strings.HasPrefix(strings.TrimPrefix(iso, "-"), "P"):
		return parseList(iso)
	}
	return nil, badText(text, errors.New("not a policy; write one such as R3/PT5M, PT1M,PT10M or attempts=5 delay=500ms"))
}

// isBlank takes in the byte order mark that editors put before a file's text.
func isBlank(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' }

// badText quotes the start of the part of a policy that is wrong.
func badText(part string, reason error) error {
	const most = 40
	if short := fmt.Sprintf("%.*s", most, part); len(short) < len(part) {
		part = short + "..."
	}
	return fmt.Errorf("retry: %q: %w", part, reason)
}

func parseCycle(text string) (*Policy, error) {
	count, wait, ok := strings.Cut(text[len("R"):], "/")
	if !ok || strings.ContainsAny(wait, "/,") {
		return nil, badText(text, errors.New("a cycle is R, a number of retries, / and one duration, as in R3/PT5M or R3/PT0.5S"))
	}
	d, err := durations.ParseISO(wait)
	if err != nil {
		return nil, badText(text, err)
	}
	if count == "" {
		if d == 0 {
			return nil, badText(text, errHotLoop)
		}
		return New(rules.Always(), backoff.Fixed(d)), nil
	}
	retries, err := parseCount(count)
	if err != nil {
		return nil, badText(text, fmt.Errorf("the number of retries %w, or be left out for no limit", err))
	}
	return New(rules.MaxAttempts(retries+1), backoff.Fixed(d)), nil
}

func parseList(text string) (*Policy, error) {
	items := strings.Split(text, ",")
	waits := make([]time.Duration, len(items))
	for i, item := range items {
		var err error
		if waits[i], err = durations.ParseISO(item); err != nil {
			if len(items) > 1 {
				err = fmt.Errorf("wait %d of %d: %w", i+1, len(items), err)
			}
			return nil, badText(item, err)
		}
	}
	return New(rules.MaxAttempts(len(waits)+1), backoff.Sequence(waits...)), nil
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

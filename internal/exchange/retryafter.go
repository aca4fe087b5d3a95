package exchange

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/retry/retry/internal/durations"
)

// RetryAfter returns the wait that a failed response asks for, or 0 if it asks
// for none that can be read. A point in time is measured from the response's
// own Date, so that the two machines' clocks need not agree, and by clock if it
// has none.
func RetryAfter(resp *http.Response, clock interface{ Now() time.Time }) time.Duration {
	h := hints{resp.Header, clock}
	for _, name := range [...]string{"Retry-After-Ms", "X-Ms-Retry-After-Ms"} {
		if n, ok := decimal(h.get(name)); ok {
			return durations.Scale(time.Millisecond, n)
		}
	}
	if wait, ok := h.wait(h.get("Retry-After")); ok {
		return wait
	}
	return h.quotaReset(resp.StatusCode == http.StatusTooManyRequests)
}

type hints struct {
	header http.Header
	clock  interface{ Now() time.Time }
}

func (h hints) get(name string) string {
	if values := h.header[name]; len(values) > 0 {
		return strings.TrimSpace(values[0])
	}
	return ""
}

// quotaHeaders name the time at which a quota is renewed, and what is left of it.
var quotaHeaders = [...]struct{ reset, remaining string }{
	{"Ratelimit-Reset", "Ratelimit-Remaining"},
	{"X-Ratelimit-Reset", "X-Ratelimit-Remaining"},
	{"X-Rate-Limit-Reset", "X-Rate-Limit-Remaining"},
	{"X-Ratelimit-Reset-Requests", "X-Ratelimit-Remaining-Requests"},
	{"X-Ratelimit-Reset-Tokens", "X-Ratelimit-Remaining-Tokens"},
}

// quotaReset returns the time until every quota that is spent is renewed. APIs
// report their quotas on all responses, so one with room left asks for no wait.
func (h hints) quotaReset(throttled bool) (longest time.Duration) {
	consider := func(reset, remaining string) {
		if left, known := decimal(remaining); known && left < 1 || !known && throttled {
			wait, _ := h.wait(reset)
			longest = max(longest, wait)
		}
	}
	for _, names := range quotaHeaders {
		if reset := h.get(names.reset); reset != "" {
			consider(reset, h.get(names.remaining))
		}
	}
	// The IETF's drafts have had two forms: `limit=9, remaining=0, reset=30`,
	// and a list of `"name";r=0;t=30`.
	for _, value := range h.header["Ratelimit"] {
		consider(parameter(value, "reset"), parameter(value, "remaining"))
		for quota := range strings.SplitSeq(value, ",") {
			consider(parameter(quota, "t"), parameter(quota, "r"))
		}
	}
	return longest
}

// parameter returns the value of name in a list of name=value pairs.
func parameter(list, name string) string {
	for pair := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' || r == ';' }) {
		if key, value, _ := strings.Cut(pair, "="); strings.EqualFold(strings.TrimSpace(key), name) {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// No server asks for a wait of 31 years, so a number from here up is a Unix
// time, in seconds or in milliseconds.
const (
	leastUnixSeconds = 1e9
	leastUnixMillis  = 1e12
)

// wait reads seconds, a Unix time, a duration such as 6m0s, or a date.
func (h hints) wait(text string) (wait time.Duration, ok bool) {
	if text == "" {
		return 0, false
	}
	if n, ok := decimal(text); ok {
		if n < leastUnixSeconds {
			return durations.Scale(time.Second, n), true
		}
		if n < leastUnixMillis {
			n *= 1000
		}
		return durations.Scale(time.Millisecond, max(n-float64(h.sent().UnixMilli()), 0)), true
	}
	if wait, err := time.ParseDuration(text); err == nil {
		return wait, wait >= 0
	}
	due, err := http.ParseTime(text)
	for _, layout := range [...]string{time.RFC3339, time.RFC1123Z, "Mon, 2 Jan 2006 15:04:05 GMT", "Mon, 2 Jan 2006 15:04:05 UTC"} {
		if err != nil {
			due, err = time.Parse(layout, text)
		}
	}
	if err != nil {
		return 0, false
	}
	return max(due.Sub(h.sent()), 0), true
}

func (h hints) sent() time.Time {
	if date, err := http.ParseTime(h.get("Date")); err == nil {
		return date
	}
	return h.clock.Now()
}

// decimal reads digits, with or without a fraction.
func decimal(text string) (n float64, ok bool) {
	if text == "" || strings.Trim(text, "0123456789.") != "" {
		return 0, false
	}
	n, err := strconv.ParseFloat(text, 64)
	return n, err == nil || n > 0 // too large a number is infinite
}

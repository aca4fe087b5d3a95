package exchange_test

import (
	"io"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry/internal/exchange"
)

var now = time.Date(1994, 11, 6, 8, 49, 0, 0, time.UTC)

var retryAfters = map[string]time.Duration{
	"120":                             2 * time.Minute,
	" 007\t":                          7 * time.Second,
	"2.0":                             2 * time.Second,
	"0.5":                             500 * time.Millisecond,
	"6m0s":                            6 * time.Minute,
	"999999999":                       999999999 * time.Second,
	"1000000000":                      time.Unix(1e9, 0).Sub(now),
	"1000000000500":                   time.UnixMilli(1e12 + 500).Sub(now),
	"1994-11-06T09:49:37+01:00":       37 * time.Second,
	"Sun, 6 Nov 1994 08:49:37 UTC":    37 * time.Second,
	"Sun, 06 Nov 1994 08:49:37 +0000": 37 * time.Second,
	"1.2.3":                           0,
	"NaN":                             0,
	"-5s":                             0,
	"99999999999999999999":            math.MaxInt64,
	"Sun, 06 Nov 1994 08:49:37 GMT":   37 * time.Second,
	"Sunday, 06-Nov-94 08:49:37 GMT":  37 * time.Second,
	"Sun Nov  6 08:49:37 1994":        37 * time.Second,
	"Sun, 06 Nov 1994 08:48:00 GMT":   0,
	"Fri, 31 Dec 9999 23:59:59 GMT":   math.MaxInt64,
	"":                                0,
	"-5":                              0,
	"1e3":                             0,
	"soon":                            0,
}

// retryAfter takes headers' names and values in turn.
func retryAfter(status int, headers ...string) time.Duration {
	resp := &http.Response{StatusCode: status, Header: http.Header{}}
	for pair := range slices.Chunk(headers, 2) {
		resp.Header.Add(pair[0], pair[1])
	}
	return exchange.RetryAfter(resp, stoppedClock{})
}

type stoppedClock struct{}

func (stoppedClock) Now() time.Time { return now }

func TestOtherHeadersThatAskForAWait(t *testing.T) {
	const date = "Sun, 09 Sep 2001 01:46:40 GMT" // 1000000000 in Unix time
	for _, tt := range []struct {
		status  int
		want    time.Duration
		headers []string
	}{
		{429, 1500 * time.Millisecond, []string{"retry-after-ms", "1500", "Retry-After", "2"}},
		{503, 250 * time.Millisecond, []string{"x-ms-retry-after-ms", "250.0"}},
		{429, 2 * time.Second, []string{"retry-after-ms", "soon", "Retry-After", "2", "RateLimit-Reset", "9"}},
		{429, 0, []string{"Retry-After", "0", "RateLimit-Reset", "9"}},
		{429, 0, []string{"Retry-After", "1000000000", "Date", "Mon, 10 Sep 2001 00:00:00 GMT"}},
		{429, 9 * time.Second, []string{"RateLimit-Reset", "9"}},
		{503, 0, []string{"RateLimit-Reset", "9"}},
		{403, 30 * time.Second, []string{"X-RateLimit-Remaining", "0", "X-RateLimit-Reset", "1000000030", "Date", date}},
		{502, 0, []string{"X-RateLimit-Remaining", "4999", "X-RateLimit-Reset", "1000003600", "Date", date}},
		{429, 7 * time.Second, []string{"x-rate-limit-remaining", "0.0", "x-rate-limit-reset", "7"}},
		{429, time.Second, []string{
			"x-ratelimit-remaining-requests", "59", "x-ratelimit-reset-requests", "6m0s",
			"x-ratelimit-remaining-tokens", "0", "x-ratelimit-reset-tokens", "1s",
		}},
		{429, 5 * time.Second, []string{"RateLimit", "limit=100, remaining=0, reset=5"}},
		{429, 0, []string{"RateLimit", "limit=100, remaining=50, reset=5"}},
		{429, 30 * time.Second, []string{"RateLimit", `"day";r=900;t=8000, "minute"; r=0; t=30`, "RateLimit", `"second";r=0;t=1`}},
	} {
		assert.Equal(t, tt.want, retryAfter(tt.status, tt.headers...), "%d %v", tt.status, tt.headers)
	}
}

func TestRetryAfter(t *testing.T) {
	for text, want := range retryAfters {
		assert.Equal(t, want, retryAfter(503, "Retry-After", text), "%q", text)
	}
}

func FuzzRetryAfterIsNeverNegative(f *testing.F) {
	for text := range retryAfters {
		f.Add(text, text)
	}
	f.Fuzz(func(t *testing.T, text, date string) {
		require.GreaterOrEqual(t, retryAfter(503, "Retry-After", text, "Date", date), time.Duration(0))
		require.GreaterOrEqual(t, retryAfter(429, "RateLimit", text, "Retry-After-Ms", date), time.Duration(0))
	})
}

func TestOriginHasOneSpelling(t *testing.T) {
	for text, want := range map[string]string{
		"HTTP://User@Host.Invalid:80/a?b": "http://host.invalid",
		"https://host.invalid:443":        "https://host.invalid",
		"https://host.invalid:":           "https://host.invalid",
		"https://host.invalid:80":         "https://host.invalid:80",
		"http://host.invalid:8080":        "http://host.invalid:8080",
		"http://[::80]":                   "http://[::80]",
		"http://[::1]:80":                 "http://[::1]",
	} {
		u, err := url.Parse(text)
		require.NoError(t, err)
		assert.Equal(t, want, exchange.Origin(u))
	}
}

func TestReadBodyTakesExactlyUpToItsLimit(t *testing.T) {
	for _, size := range []int{1, 511, 512, 513, 5000} {
		for _, declared := range []int{-1, size} {
			text := strings.Repeat("x", size)
			read := func(limit int64) ([]byte, error) {
				body := io.NopCloser(iotest.HalfReader(strings.NewReader(text)))
				return exchange.ReadBody(&http.Response{ContentLength: int64(declared), Body: body}, limit)
			}
			for _, limit := range []int64{int64(size), math.MaxInt64} {
				data, err := read(limit)
				require.NoError(t, err)
				assert.Equal(t, text, string(data))
			}
			_, err := read(int64(size) - 1)
			assert.ErrorIs(t, err, exchange.ErrTooLarge)
		}
	}
}

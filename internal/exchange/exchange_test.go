package exchange_test

import (
	"io"
	"math"
	"net/http"
	"net/url"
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
	"120":                            2 * time.Minute,
	" 007\t":                         7 * time.Second,
	"9223372037":                     math.MaxInt64,
	"99999999999999999999":           math.MaxInt64,
	"Sun, 06 Nov 1994 08:49:37 GMT":  37 * time.Second,
	"Sunday, 06-Nov-94 08:49:37 GMT": 37 * time.Second,
	"Sun Nov  6 08:49:37 1994":       37 * time.Second,
	"Sun, 06 Nov 1994 08:48:00 GMT":  0,
	"Fri, 31 Dec 9999 23:59:59 GMT":  math.MaxInt64,
	"":                               0,
	"-5":                             0,
	"1e3":                            0,
	"soon":                           0,
}

func TestRetryAfter(t *testing.T) {
	for text, want := range retryAfters {
		assert.Equal(t, want, exchange.RetryAfter(http.Header{"Retry-After": {text}}, now), "%q", text)
	}
}

func FuzzRetryAfterIsNeverNegative(f *testing.F) {
	for text := range retryAfters {
		f.Add(text, text)
	}
	f.Fuzz(func(t *testing.T, text, date string) {
		require.GreaterOrEqual(t, exchange.RetryAfter(http.Header{"Retry-After": {text}, "Date": {date}}, now), time.Duration(0))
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

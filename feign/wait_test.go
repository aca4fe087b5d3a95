package feign_test

import (
	"context"
	"net/http"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/feign"
)

// throttling answers 429 with retryAfter so many times, and then 200.
func throttling(times int, retryAfter string) http.RoundTripper {
	return roundTripper(func(*http.Request) (*http.Response, error) {
		if times--; times < 0 {
			return &http.Response{StatusCode: http.StatusOK}, nil
		}
		return &http.Response{StatusCode: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {retryAfter}}}, nil
	})
}

func TestEveryHintUpToTheMaximumIsWaitedForByDefault(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for seconds, most := range map[int]time.Duration{1: 0, 55: 0, 60: 0, 600: 10 * time.Minute, 100_000: 48 * time.Hour} {
			for range 20 {
				began := time.Now()
				client := &http.Client{Transport: &feign.Transport{Base: throttling(2, strconv.Itoa(seconds)), MaxRetryAfter: most}}
				require.Equal(t, 200, do(t, client, request(t, "GET", "http://127.0.0.1", nil)).status, seconds)
				assert.InEpsilon(t, 2.2*float64(seconds), time.Since(began).Seconds(), 0.1)
			}
		}
	})
}

func TestHintBeyondTheDeadlineReturnsTheResponseAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 40*time.Second)
		defer cancel()
		began := time.Now()
		client := &http.Client{Transport: &feign.Transport{Base: throttling(1, "50")}}
		assert.Equal(t, 429, do(t, client, request(t, "GET", "http://127.0.0.1", nil).WithContext(ctx)).status)
		assert.Zero(t, time.Since(began))
	})
}

func TestHintBindsOuterPoliciesForADayAtMost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(25 * 365 * 24 * time.Hour) // the bubble starts before Unix time had ten digits
		for retryAfter, want := range map[string]time.Duration{
			strconv.FormatInt(time.Now().Unix()+120, 10): 2 * time.Minute,
			"999999999": 24 * time.Hour,
		} {
			api, err := feign.New[items]("http://127.0.0.1", feign.WithHTTPClient(&http.Client{Transport: throttling(1, retryAfter)}))
			require.NoError(t, err)
			_, err = api.Text(t.Context())
			assert.Equal(t, want, retry.Hint(err))
		}
	})
}

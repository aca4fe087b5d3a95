package feign_test

import (
	"context"
	"net/http"
	"net/url"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/attempt"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/feign"
	"github.com/retry/retry/rules"
)

// An origin answers from memory after 20 ms, with the status that it picks for each request.
type origin struct {
	status func(req *http.Request) int
	sent   atomic.Int32
}

func (o *origin) RoundTrip(req *http.Request) (*http.Response, error) {
	o.sent.Add(1)
	if req.Body != nil {
		_ = req.Body.Close() // as every RoundTripper must
	}
	time.Sleep(20 * time.Millisecond)
	return &http.Response{StatusCode: o.status(req), Header: http.Header{}, Body: streamOf("text"), Request: req}, nil
}

func failing() *origin { return &origin{status: func(*http.Request) int { return 503 }} }

// traffic makes 200 calls a second, and returns when all are over.
func traffic(calls int, call func(i int)) {
	var callers sync.WaitGroup
	for i := range calls {
		callers.Go(func() { call(i) })
		time.Sleep(5 * time.Millisecond)
	}
	callers.Wait()
}

func TestRetriesDoNotFeedAnOutage(t *testing.T) {
	const calls = 4000
	for _, off := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			byTransport, byClient := failing(), failing()
			client := &http.Client{Transport: &feign.Transport{Base: byTransport, DisableProtection: off}}
			options := []feign.Option{feign.WithHTTPClient(&http.Client{Transport: byClient})}
			if off {
				options = append(options, feign.WithoutProtection())
			}
			api, err := feign.New[items]("http://127.0.0.1", options...)
			require.NoError(t, err)
			traffic(calls, func(int) {
				got, _ := try(client, request(t, "GET", "http://127.0.0.1", nil))
				assert.Equal(t, answer{503, "text"}, got, "the caller's own last response")
				assert.ErrorAs(t, (<-api.Later(t.Context(), "1")).Err, new(*feign.StatusError))
			})
			for _, o := range []*origin{byTransport, byClient} {
				if off {
					assert.EqualValues(t, 3*calls, o.sent.Load())
				} else {
					assert.InDelta(t, 1.025*calls, o.sent.Load(), 0.025*calls)
				}
			}
		})
	}
}

func TestBrokenRouteOrOriginHoldsNoOtherCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var flaky atomic.Int32
		client := &http.Client{Transport: &feign.Transport{Base: &origin{status: func(req *http.Request) int {
			if req.URL.Path == "/broken" || req.URL.Path == "/flaky" && flaky.Add(1)%2 == 1 {
				return 503
			}
			return 200
		}}}}
		traffic(2000, func(i int) {
			status, url := 503, "http://127.0.0.1/broken"
			switch i % 100 {
			case 0:
				status, url = 200, "http://127.0.0.1/healthy"
			case 50:
				status, url = 200, "http://127.0.0.1:81/flaky"
			}
			got, _ := try(client, request(t, "GET", url, nil))
			assert.Equal(t, status, got.status, url)
		})
	})
}

func TestPostsFailureCountsThoughItIsNotResent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for status, want := range map[int]attempt.Health{503: attempt.Down, 400: attempt.Healthy} {
			dependency := retry.NewDependency("payments")
			base := &origin{status: func(*http.Request) int { return status }}
			client := &http.Client{Transport: &feign.Transport{Base: base, Policy: retry.Default().WithDependency(dependency)}}
			traffic(100, func(int) { _, _ = try(client, request(t, "POST", "http://127.0.0.1", strings.NewReader("pay"))) })
			assert.Equal(t, want, dependency.Status().Health)
		}

		base := failing()
		client := &http.Client{Transport: &feign.Transport{Base: base, Policy: thrice}} // jitter would let more retries be probes
		traffic(100, func(int) { _, _ = try(client, request(t, "POST", "http://127.0.0.1", nil)) })
		assert.EqualValues(t, 100, base.sent.Load(), "first attempts are never held")
		traffic(10, func(int) { _, _ = try(client, request(t, "GET", "http://127.0.0.1", nil)) })
		assert.Less(t, base.sent.Load(), int32(100+20), "most retries are")
	})
}

func TestPostThatWasHeldIsNotPermanent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := &http.Client{Transport: &feign.Transport{Base: failing(), Policy: thrice.WithDependency(retry.NewDependency("payments"))}}
		traffic(100, func(int) { _, _ = try(client, request(t, "GET", "http://127.0.0.1", nil)) })
		var err error
		for body := streamOf("pay"); err == nil; body = streamOf("pay") { // the first may be the probe
			_, err = try(client, request(t, "POST", "http://127.0.0.1", body))
			assert.EqualValues(t, 1, body.closed.Load())
		}
		assert.ErrorIs(t, err, retry.ErrHeld)
		assert.False(t, retry.IsPermanent(err))
	})
}

func TestMemoryStaysBoundedOverAMillionOrigins(t *testing.T) {
	origins := 1_000_000
	if testing.Short() {
		origins /= 10
	}
	resp := &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}
	transport := &feign.Transport{Base: roundTripper(func(*http.Request) (*http.Response, error) { return resp, nil })}
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before := heap()
	for i := range origins {
		_, _ = transport.RoundTrip(&http.Request{URL: &url.URL{Scheme: "http", Host: strconv.Itoa(i) + ".invalid"}}) //nolint:bodyclose // it is http.NoBody
	}
	assert.Less(t, heap()-before, int64(4<<20))
	runtime.KeepAlive(transport)
}

func TestChannelFormsHoldNoGoroutineWhileTheyWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		base := failing()
		api, err := feign.New[items]("http://127.0.0.1", feign.WithHTTPClient(&http.Client{Transport: base}),
			feign.WithPolicy(retry.New(rules.MaxAttempts(2), backoff.Fixed(time.Hour))))
		require.NoError(t, err)
		ctx, cancel := context.WithCancel(t.Context())
		before := runtime.NumGoroutine()
		var results []<-chan error
		for range 1000 {
			results = append(results, api.Notify(ctx, &item{}))
		}
		time.Sleep(time.Minute)
		assert.EqualValues(t, 1000, base.sent.Load())
		assert.Less(t, runtime.NumGoroutine(), before+50)
		cancel()
		for _, result := range results {
			assert.ErrorIs(t, <-result, context.Canceled)
		}
	})
}

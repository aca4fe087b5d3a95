// Package feign_test times package feign beside other retrying HTTP clients.
// All are set to three attempts, with no logging.
package feign_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/failsafe-go/failsafe-go/failsafehttp"
	"github.com/go-resty/resty/v2"
	"github.com/hashicorp/go-retryablehttp"

	"github.com/retry/retry"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/feign"
	"github.com/retry/retry/rules"
)

// baseURL is never dialed: it goes only to transports that answer from memory.
const baseURL = "http://127.0.0.1:1"

var policy = retry.New(rules.MaxAttempts(3), backoff.None())

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

var jsonHeader = http.Header{"Content-Type": {"application/json"}}

// answering reads each request, and answers with statuses in a cycle.
func answering(body string, statuses ...int) roundTripper {
	calls := 0
	return func(req *http.Request) (*http.Response, error) {
		if req.Body != nil {
			_, _ = io.Copy(io.Discard, req.Body)
			_ = req.Body.Close()
		}
		calls++
		return &http.Response{
			StatusCode: statuses[(calls-1)%len(statuses)], Header: jsonHeader, Request: req,
			ContentLength: int64(len(body)), Body: io.NopCloser(strings.NewReader(body)),
		}, nil
	}
}

// eachTransport runs bench with each contender's RoundTripper over a base of its own.
func eachTransport(b *testing.B, bare bool, base func() http.RoundTripper, bench func(*testing.B, http.RoundTripper)) {
	b.Helper()
	run := func(by string, transport http.RoundTripper) {
		b.Run("by="+by, func(b *testing.B) {
			b.ReportAllocs()
			bench(b, transport)
		})
	}
	if bare {
		run("bare", base())
	}
	run("retry", &feign.Transport{Policy: policy, Base: base()})
	run("retryablehttp", &retryablehttp.RoundTripper{Client: &retryablehttp.Client{
		HTTPClient: &http.Client{Transport: base()},
		RetryMax:   2,
		CheckRetry: retryablehttp.DefaultRetryPolicy,
		Backoff:    func(_, _ time.Duration, _ int, _ *http.Response) time.Duration { return 0 },
	}})
	run("failsafe", failsafehttp.NewRoundTripper(base(), failsafehttp.NewRetryPolicyBuilder().Build())) //nolint:bodyclose // it is a type argument
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func send(b *testing.B, transport http.RoundTripper, req *http.Request) {
	resp, err := transport.RoundTrip(req)
	if err != nil || resp.StatusCode != http.StatusOK {
		b.Fatal(resp, err)
	}
	_ = resp.Body.Close()
}

func succeeding() http.RoundTripper { return answering("ok", 200) }

func get(b *testing.B, transport http.RoundTripper) {
	b.Helper()
	req := must(http.NewRequestWithContext(context.Background(), http.MethodGet, baseURL, nil))
	for b.Loop() {
		send(b, transport, req)
	}
}

func BenchmarkGet(b *testing.B) { eachTransport(b, true, succeeding, get) }

func BenchmarkGetAfterTwoFailures(b *testing.B) {
	eachTransport(b, false, func() http.RoundTripper { return answering("some text", 503, 503, 200) }, get)
}

// The peers resend any POST. feign traces it, to learn whether and how often it was written.
func BenchmarkPost(b *testing.B) {
	body := make([]byte, 1<<10)
	for _, kind := range []string{"keyed", "unkeyed"} {
		b.Run(kind, func(b *testing.B) {
			eachTransport(b, true, succeeding, func(b *testing.B, transport http.RoundTripper) {
				b.Helper()
				template := must(http.NewRequestWithContext(context.Background(), http.MethodPost, baseURL, bytes.NewReader(body)))
				if kind == "keyed" {
					template.Header.Set("Idempotency-Key", "key")
				}
				for b.Loop() {
					req := *template
					req.Body = must(req.GetBody())
					send(b, transport, &req)
				}
			})
		})
	}
}

// BenchmarkUpload8MiB goes over loopback, and is timed whole.
func BenchmarkUpload8MiB(b *testing.B) {
	buffers := make(chan []byte, 1) // a large one, so that the server takes little of the time
	buffers <- make([]byte, 1<<20)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		buffer := <-buffers
		_, _ = io.CopyBuffer(struct{ io.Writer }{io.Discard}, r.Body, buffer)
		buffers <- buffer
	}))
	defer server.Close()
	data := make([]byte, 8<<20)
	for _, kind := range []string{"bytes", "stream"} {
		b.Run(kind, func(b *testing.B) {
			eachTransport(b, false, func() http.RoundTripper { return server.Client().Transport }, func(b *testing.B, transport http.RoundTripper) {
				b.Helper()
				for b.Loop() {
					var body io.Reader = bytes.NewReader(data)
					if kind == "stream" {
						body = struct{ io.Reader }{body}
					}
					req := must(http.NewRequestWithContext(context.Background(), http.MethodPut, server.URL, body))
					req.ContentLength = int64(len(data))
					send(b, transport, req)
				}
			})
		})
	}
}

type todo struct {
	ID    int    `json:"id"`
	Title string `json:"title"`
}

type todos struct {
	Get func(context.Context, int) (todo, error)       `feign:"GET /todos/{id}"`
	Put func(context.Context, int, todo) (todo, error) `feign:"PUT /todos/{id}"`
}

// BenchmarkJSONCall has as its baseline the same call written by hand on
// net/http, with no retries and no timeout. Under "timeout", both contenders
// limit an attempt to 30 s, which is feign's default.
func BenchmarkJSONCall(b *testing.B) {
	for _, method := range []string{http.MethodGet, http.MethodPut} {
		b.Run(method+"/timeout", func(b *testing.B) { jsonCall(b, method, 30*time.Second) })
		b.Run(method+"/none", func(b *testing.B) { jsonCall(b, method, 0) })
	}
}

func jsonCall(b *testing.B, method string, timeout time.Duration) {
	b.Helper()
	ctx, milk, put := context.Background(), todo{7, "Buy milk"}, method == http.MethodPut
	client := func() *http.Client { return &http.Client{Transport: answering(`{"id":7,"title":"Buy milk"}`, 200)} }
	run := func(by string, call func() (todo, error)) {
		b.Run("by="+by, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if got, err := call(); got != milk {
					b.Fatal(got, err)
				}
			}
		})
	}

	plain := client()
	run("bare", func() (got todo, err error) {
		var body io.Reader
		if put {
			body = bytes.NewReader(must(json.Marshal(milk)))
		}
		req := must(http.NewRequestWithContext(ctx, method, baseURL+"/todos/"+strconv.Itoa(milk.ID), body))
		req.Header.Set("Accept", "application/json")
		if put {
			req.Header.Set("Content-Type", "application/json")
		}
		resp, err := plain.Do(req)
		if err != nil {
			return got, err
		}
		defer resp.Body.Close()
		err = json.Unmarshal(must(io.ReadAll(resp.Body)), &got)
		return got, err
	})

	api := must(feign.New[todos](baseURL, feign.WithHTTPClient(client()), feign.WithPolicy(policy), feign.WithAttemptTimeout(timeout)))
	run("retry", func() (todo, error) {
		if put {
			return api.Put(ctx, milk.ID, milk)
		}
		return api.Get(ctx, milk.ID)
	})

	peer := resty.NewWithClient(client()).SetBaseURL(baseURL).SetRetryCount(2).SetHeader("Accept", "application/json")
	run("resty", func() (got todo, err error) {
		ctx := ctx
		if timeout > 0 { // cheaper than resty's SetTimeout, which starts a goroutine for each request
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, timeout)
			defer cancel()
		}
		req := peer.R().SetContext(ctx).SetPathParam("id", strconv.Itoa(milk.ID)).SetResult(&got)
		if put {
			req.SetBody(milk)
		}
		_, err = req.Execute(method, "/todos/{id}")
		return got, err
	})
}

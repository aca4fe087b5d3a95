package feign_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/feign"
	"github.com/retry/retry/hedge"
)

type features struct {
	Path   func(context.Context, string) error                               `feign:"GET /{text}"`
	Repeat func(context.Context, []int) error                                `feign:"GET /?id={ids}"`
	Header func(context.Context, http.Header) error                          `feign:"GET /"`
	Form   func(context.Context, url.Values) error                           `feign:"PUT /"`
	Parts  func(context.Context, feign.Multipart) error                      `feign:"PUT /"`
	Stream func(context.Context, io.Reader) error                            `feign:"PUT /"`
	List   func(context.Context) ([]todo, error)                             `feign:"GET /"`
	Bytes  func(context.Context) ([]byte, error)                             `feign:"GET /"`
	Later  func(context.Context) <-chan retry.Result[[]byte]                 `feign:"GET /"`
	Page   func(context.Context, feign.Link) (feign.Response[[]todo], error) `feign:"GET /"`
	Open   func(context.Context) (io.ReadCloser, error)                      `feign:"GET /"`
}

func over(base http.RoundTripper, options ...feign.Option) *features {
	return must(feign.New[features](baseURL, append(options, feign.WithPolicy(policy), feign.WithHTTPClient(&http.Client{Transport: base}))...))
}

// atSizes times the call that prepare returns, at a size and at 10 and 100 times that.
func atSizes(b *testing.B, name string, size int, prepare func(n int) func() error) {
	b.Helper()
	for _, n := range []int{size, 10 * size, 100 * size} {
		b.Run(fmt.Sprintf("%s=%d/by=retry", name, n), func(b *testing.B) {
			call := prepare(n)
			b.ReportAllocs()
			for b.Loop() {
				if err := call(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func valuesOf(n int) map[string][]string {
	values := map[string][]string{}
	for i := range n {
		values["Name-"+strconv.Itoa(i)] = []string{"value"}
	}
	return values
}

func BenchmarkArguments(b *testing.B) {
	ctx, api := context.Background(), over(succeeding())
	atSizes(b, "path-bytes", 20, func(n int) func() error {
		text := strings.Repeat("a/", n/2)
		return func() error { return api.Path(ctx, text) }
	})
	atSizes(b, "repeats", 10, func(n int) func() error {
		ids := make([]int, n)
		return func() error { return api.Repeat(ctx, ids) }
	})
	atSizes(b, "headers", 5, func(n int) func() error {
		header := valuesOf(n)
		return func() error { return api.Header(ctx, header) }
	})
	atSizes(b, "form-fields", 10, func(n int) func() error {
		form := valuesOf(n)
		return func() error { return api.Form(ctx, form) }
	})
	atSizes(b, "parts", 5, func(n int) func() error {
		parts := make(feign.Multipart, n)
		for i := range parts {
			parts[i] = feign.Field("name", "value")
		}
		return func() error { return api.Parts(ctx, parts) }
	})
	atSizes(b, "link-parameters", 2, func(n int) func() error {
		api, link := over(answering("[]", 200)), feign.Link(baseURL+"/?"+url.Values(valuesOf(n)).Encode())
		return func() error { _, err := api.Page(ctx, link); return err }
	})
	atSizes(b, "stream-bytes", 100_000, func(n int) func() error {
		data := make([]byte, n)
		return func() error { return api.Stream(ctx, struct{ io.Reader }{bytes.NewReader(data)}) }
	})
}

func BenchmarkResults(b *testing.B) {
	ctx := context.Background()
	atSizes(b, "items", 10, func(n int) func() error {
		api := over(answering(string(must(json.Marshal(make([]todo, n)))), 200))
		return func() error { _, err := api.List(ctx); return err }
	})
	atSizes(b, "bytes", 100_000, func(n int) func() error {
		api := over(answering(strings.Repeat("x", n), 200))
		return func() error { _, err := api.Bytes(ctx); return err }
	})
	atSizes(b, "async-bytes", 100, func(n int) func() error {
		api := over(answering(strings.Repeat("x", n), 200))
		return func() error { return (<-api.Later(ctx)).Err }
	})
	atSizes(b, "resumes", 1, func(n int) func() error {
		api := over(breaking(n))
		return func() error {
			body := must(api.Open(ctx))
			defer body.Close()
			_, err := io.Copy(io.Discard, body)
			return err
		}
	})
	atSizes(b, "discarded-bytes", 10_000, func(n int) func() error {
		api := over(answering(strings.Repeat("x", n), 503, 200))
		return func() error { return api.Path(ctx, "x") }
	})
}

// breaking serves a file whose download breaks so many times, each after 10 kB.
func breaking(times int) roundTripper {
	piece := strings.Repeat("x", 10_000)
	size := (times + 1) * len(piece)
	return func(req *http.Request) (*http.Response, error) {
		resp := &http.Response{StatusCode: http.StatusOK, ContentLength: int64(size), Header: http.Header{"Etag": {`"1"`}}}
		if from, ranged := strings.CutPrefix(req.Header.Get("Range"), "bytes="); ranged {
			resp.StatusCode = http.StatusPartialContent
			resp.Header.Set("Content-Range", fmt.Sprintf("bytes %s%d/%d", from, size-1, size))
		}
		resp.Body = io.NopCloser(io.MultiReader(strings.NewReader(piece), iotest.ErrReader(io.ErrUnexpectedEOF)))
		return resp, nil
	}
}

// BenchmarkFailover times a call whose first base URL is down.
func BenchmarkFailover(b *testing.B) {
	down, up := answering("", 503), succeeding()
	api := over(roundTripper(func(req *http.Request) (*http.Response, error) {
		if req.URL.Port() == "1" {
			return down(req)
		}
		return up.RoundTrip(req)
	}), feign.WithFailover("http://127.0.0.1:2"))
	b.Run("by=retry", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			must(api.Bytes(context.Background()))
		}
	})
}

func BenchmarkNew(b *testing.B) {
	b.Run("by=retry", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			over(nil)
		}
	})
}

func BenchmarkGetWith(b *testing.B) {
	for name, transport := range map[string]*feign.Transport{
		"zero-value":      {},
		"unprotected":     {Policy: policy, DisableProtection: true},
		"hedge":           {Policy: policy, Hedge: hedge.New()},
		"attempt-timeout": {Policy: policy.WithAttemptTimeout(time.Minute)},
		"before-attempt":  {Policy: policy, BeforeAttempt: func(*http.Request, error) error { return nil }},
	} {
		transport.Base = succeeding()
		b.Run(name+"/by=retry", func(b *testing.B) {
			b.ReportAllocs()
			get(b, transport)
		})
	}
}

package feign_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/feign"
	"github.com/retry/retry/listeners"
	"github.com/retry/retry/rules"
)

var (
	document = noise(100_000)
	lastYear = time.Now().AddDate(-1, 0, 0)
)

// file serves content with ranges, and hangs up after most bytes of a response.
func file(content, etag string, modified time.Time, most int) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if etag != "" {
			w.Header().Set("ETag", etag)
		}
		cut := &cutWriter{w, most}
		http.ServeContent(cut, r, "", modified, strings.NewReader(content))
		if cut.left < 0 {
			_ = http.NewResponseController(w).Flush()
			hangUp(w, r)
		}
	}
}

type cutWriter struct {
	http.ResponseWriter
	left int
}

func (w *cutWriter) Write(p []byte) (int, error) {
	n, err := w.ResponseWriter.Write(p[:max(min(len(p), w.left), 0)])
	w.left -= len(p)
	return n, err
}

func ignoring(header string, next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		r = r.Clone(r.Context())
		r.Header.Del(header)
		next(w, r)
	}
}

func fetch(t *testing.T, s *server, options ...feign.Option) (string, error) {
	t.Helper()
	body, err := declare[items](t, s, options...).Stream(t.Context())
	require.NoError(t, err)
	defer body.Close()
	data, err := io.ReadAll(iotest.HalfReader(body))
	return string(data), err
}

func TestDownloadResumesWhereItBroke(t *testing.T) {
	tagged := func(most int) http.HandlerFunc { return file(document, `"1"`, time.Time{}, most) }
	onEachProtocol(t, func(t *testing.T, p protocol) {
		for name, script := range map[string][]http.HandlerFunc{
			"more often than the policy's limit": {tagged(9000)},
			"by its date":                        {file(document, "", lastYear, 60_000)},
			"before its first byte":              {tagged(0), tagged(1e6)},
			"through a failure":                  {tagged(9000), unavailable, tagged(1e6)},
			"without ranges":                     {tagged(9000), ignoring("Range", tagged(1e6))},
			"in ranges that are short": {tagged(9000), func(w http.ResponseWriter, r *http.Request) {
				var from int
				_, _ = fmt.Sscanf(r.Header.Get("Range"), "bytes=%d-", &from)
				r = r.Clone(r.Context())
				r.Header.Set("Range", fmt.Sprintf("bytes=%d-%d", from-100, from+30_000))
				tagged(1e6)(w, r)
			}},
		} {
			got, err := fetch(t, serve(t, p, script...))
			require.NoError(t, err, name)
			assert.True(t, got == document, name) //nolint:testifylint // a diff would be huge
		}
	})

	s := serve(t, http1, tagged(60_000))
	_, _ = fetch(t, s)
	assert.Equal(t, []string{"", "bytes=60000-"}, s.headers("Range"))
	assert.Equal(t, []string{"", `"1"`}, s.headers("If-Range"))
}

func TestDownloadNeverJoinsTwoVersions(t *testing.T) {
	other, today := strings.ToUpper(document)[:len(document)], time.Now().Add(time.Hour)
	first := file(document, `"1"`, lastYear, 9000)
	for name, script := range map[string][]http.HandlerFunc{
		"a new tag":           {first, file(other, `"2"`, lastYear, 1e6)},
		"If-Range is ignored": {first, ignoring("If-Range", file(other, `"2"`, lastYear, 1e6))},
		"the tag is left out": {first, ignoring("If-Range", file(other, "", lastYear, 1e6))},
		"a new size":          {first, file(other+"more", `"1"`, lastYear, 1e6)},
		"a new date":          {file(document, "", lastYear, 9000), file(other, "", lastYear.Add(time.Second), 1e6)},
		"a recent date":       {file(document, "", today, 9000), file(other, "", today, 1e6)},
		"a weak tag":          {file(document, `W/"1"`, lastYear, 9000), file(other, `W/"1"`, lastYear, 1e6)},
		"no validator":        {file(document, "", time.Time{}, 9000), file(other, "", time.Time{}, 1e6)},
		"another file":        {reply(302, "", "Location", "/v1"), first, reply(302, "", "Location", "/v2"), file(other, `"1"`, lastYear, 1e6)},
		"a later range":       {first, reply(206, document[9001:], "ETag", `"1"`, "Content-Range", "bytes 9001-99999/100000")},
		"another encoding":    {first, reply(206, other[9000:], "ETag", `"1"`, "Content-Range", "bytes 9000-99999/100000", "Content-Encoding", "br")},
	} {
		got, err := fetch(t, serve(t, http1, script...), feign.WithPolicy(anything))
		assert.Error(t, err, name)
		assert.True(t, got == document[:9000], name) //nolint:testifylint // a diff would be huge
	}
}

func TestDownloadThatIsStuckEndsAtThePolicysLimit(t *testing.T) {
	for _, stuck := range []http.HandlerFunc{file(document, `"1"`, lastYear, 0), hangUp} {
		s := serve(t, http1, file(document, `"1"`, lastYear, 9000), stuck)
		_, err := fetch(t, s)
		assert.ErrorContains(t, err, "the download broke after 9000 bytes: ")
		assert.NotErrorIs(t, err, io.EOF)
		assert.Equal(t, 3, s.count())
	}
}

func TestCloseInterruptsADownloadThatWaits(t *testing.T) {
	var body io.ReadCloser
	s := serve(t, http1, file(document, `"1"`, lastYear, 9000))
	policy := retry.New(rules.MaxAttempts(2), backoff.Fixed(time.Hour)).
		WithListener(listeners.OnRetry(func(context.Context, listeners.Event) { go body.Close() }))
	body, err := declare[items](t, s, feign.WithPolicy(policy)).Stream(t.Context())
	require.NoError(t, err)
	_, err = io.ReadAll(body)
	assert.ErrorIs(t, err, context.Canceled)
}

// pausing answers after the first pause, and sends one byte after each of the others.
func pausing(pauses ...time.Duration) feign.Option {
	return feign.WithHTTPClient(&http.Client{Transport: roundTripper(func(req *http.Request) (*http.Response, error) {
		left := pauses
		body := readerFunc(func(p []byte) (int, error) {
			if len(left) == 0 {
				return 0, io.EOF
			}
			select {
			case <-time.After(left[0]):
				left = left[1:]
				return copy(p, "x"), nil
			case <-req.Context().Done():
				return 0, req.Context().Err()
			}
		})
		if _, err := body(nil); err != nil {
			return nil, err
		}
		return &http.Response{StatusCode: http.StatusOK, ContentLength: -1, Body: io.NopCloser(body)}, nil
	})})
}

func TestDefaultTimeoutBoundsOnlyTheSilencesOfAStream(t *testing.T) {
	type events struct {
		Default func(context.Context) (io.ReadCloser, error) `feign:"GET /" retry:"attempts=1"`
		Never   func(context.Context) (io.ReadCloser, error) `feign:"GET /" retry:"attempts=1 attempt-timeout=0s"`
		Whole   func(context.Context) (io.ReadCloser, error) `feign:"GET /" retry:"attempts=1 attempt-timeout=1m"`
	}
	const short, long = 29 * time.Second, 31 * time.Second
	synctest.Test(t, func(t *testing.T) {
		over := func(pauses ...time.Duration) *events {
			api, err := feign.New[events]("http://127.0.0.1", pausing(pauses...))
			require.NoError(t, err)
			return api
		}
		read := func(open func(context.Context) (io.ReadCloser, error), idle time.Duration) string {
			body, err := open(t.Context())
			var data []byte
			if err == nil {
				defer body.Close()
				time.Sleep(idle)
				data, err = io.ReadAll(body)
			}
			if errors.Is(err, context.DeadlineExceeded) {
				return string(data) + " timeout"
			}
			require.NoError(t, err)
			return string(data)
		}
		assert.Equal(t, "xxx", read(over(short, short, short, short).Default, 0))
		assert.Equal(t, "x", read(over(short, short).Default, time.Hour), "a slow reader")
		assert.Equal(t, " timeout", read(over(long).Default, 0))
		assert.Equal(t, "x timeout", read(over(short, short, long).Default, 0))
		assert.Equal(t, "x", read(over(time.Hour, time.Hour).Never, 0))
		assert.Equal(t, "x timeout", read(over(short, short, short).Whole, 0))
	})
}

func TestDownloadThatStallsIsResumed(t *testing.T) {
	onEachProtocol(t, func(t *testing.T, p protocol) {
		s := serve(t, p, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("ETag", `"1"`)
			begin(200, document[:100], stall)(w, r)
		}, file(document, `"1"`, lastYear, 1e6))
		got, err := fetch(t, s, feign.WithAttemptTimeout(300*time.Millisecond), feign.WithPolicy(retry.New(rules.MaxAttempts(20), backoff.None())))
		require.NoError(t, err)
		assert.True(t, got == document) //nolint:testifylint // a diff would be huge
	})
}

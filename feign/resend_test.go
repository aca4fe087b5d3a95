package feign_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/feign"
	"github.com/retry/retry/internal/testenv"
	"github.com/retry/retry/rules"
)

// anything names every error, so only safety stops it.
var anything = thrice.Only(rules.If(func(error) bool { return true }))

func TestOnlyWhatIsSafeIsResent(t *testing.T) {
	onEachProtocol(t, func(t *testing.T, p protocol) {
		for _, tt := range []struct {
			method           string
			status, attempts int
			headers          []string
		}{
			{"GET", 503, 3, nil},
			{"HEAD", 503, 3, nil},
			{"OPTIONS", 503, 3, nil},
			{"TRACE", 503, 3, nil},
			{"PUT", 503, 3, nil},
			{"DELETE", 503, 3, nil},
			{"QUERY", 503, 3, nil},
			{"PROPFIND", 503, 3, nil},
			{"POST", 503, 1, nil},
			{"PATCH", 500, 1, nil},
			{"LOCK", 503, 1, nil},
			{"POST", 408, 1, nil},
			{"POST", 409, 1, nil},
			{"POST", 401, 3, nil},
			{"POST", 429, 3, nil},
			{"POST", 503, 3, []string{"Idempotency-Key", "k"}},
			{"PATCH", 503, 3, []string{"X-Idempotency-Key", "k"}},
			{"POST", 503, 1, []string{"Idempotency-Key", ""}},
			{"POST", 503, 1, []string{"X-Idempotency-Key", " "}},
		} {
			s := serve(t, p, reply(tt.status, ""))
			got := do(t, s.client(anything), request(t, tt.method, s.URL, strings.NewReader("body"), tt.headers...))
			assert.Equal(t, tt.status, got.status)
			assert.Equal(t, tt.attempts, s.count(), "%v", tt)
		}
	})
}

func TestCallerCanAllowAResend(t *testing.T) {
	s := serve(t, http1, unavailable, ok)
	req := request(t, "POST", s.URL, nil).WithContext(feign.AllowResend(t.Context()))
	assert.Equal(t, 200, do(t, s.client(thrice), req).status)
}

func TestAllowResendDoesNotReachAnInterceptorsRequests(t *testing.T) {
	s, tokens := serve(t, http1, ok), serve(t, http1, unavailable)
	client := s.through(&feign.Transport{BeforeAttempt: func(req *http.Request, _ error) error {
		_, err := try(tokens.client(thrice), request(t, "POST", tokens.URL, nil).WithContext(req.Context()))
		return err
	}})
	do(t, client, request(t, "POST", s.URL, nil).WithContext(feign.AllowResend(t.Context())))
	assert.Equal(t, 1, tokens.count())
}

func TestPostThatMayHaveBeenAppliedStopsOuterPoliciesToo(t *testing.T) {
	onEachProtocol(t, func(t *testing.T, p protocol) {
		for _, inner := range []*retry.Policy{thrice, once} {
			s := serve(t, p, hangUp)
			err := thrice.Do(t.Context(), func(context.Context) error {
				_, err := try(s.client(inner), request(t, "POST", s.URL, strings.NewReader("pay")))
				return err
			})
			assert.ErrorIs(t, err, feign.ErrUnsafeToResend)
			assert.ErrorContains(t, err, "the POST may have been applied, and has no Idempotency-Key")
			assert.Equal(t, 1, s.count())
		}
	})
}

// http.Client keeps only the text of its transport's error when its own timeout fires.
func TestClientTimeoutDoesNotLetAnOuterPolicyResend(t *testing.T) {
	onEachProtocol(t, func(t *testing.T, p protocol) {
		s := serve(t, p, ok, stall)
		client := s.client(thrice)
		do(t, client, request(t, "GET", s.URL, nil)) // so that no time goes on dialing
		base := s.Client().Transport
		client.Timeout = 200 * time.Millisecond
		client.Transport.(*feign.Transport).Base = roundTripper(func(req *http.Request) (*http.Response, error) {
			defer time.Sleep(50 * time.Millisecond) // as on a busy machine, where the client's timer always comes first
			return base.RoundTrip(req)
		})
		attempts := 0
		err := thrice.Do(t.Context(), func(context.Context) error {
			attempts++
			_, err := try(client, request(t, "POST", s.URL, strings.NewReader("pay")))
			return err
		})
		assert.ErrorContains(t, err, "Client.Timeout exceeded")
		assert.True(t, retry.IsPermanent(err))
		assert.Equal(t, 1, attempts)
	})
}

func TestPostThatIsCanceledInFlightIsPermanent(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	s := serve(t, http1, func(w http.ResponseWriter, r *http.Request) { cancel(); stall(w, r) })
	_, err := try(s.client(thrice), request(t, "POST", s.URL, nil).WithContext(ctx))
	assert.ErrorIs(t, err, context.Canceled)
	assert.True(t, retry.IsPermanent(err))
}

func TestBlankKeyDoesNotLetNetHTTPResend(t *testing.T) {
	for _, blank := range [][]string{nil, {""}, {" "}} {
		s := serve(t, http1, ok, hangUp, ok)
		client := s.client(thrice)
		do(t, client, request(t, "GET", s.URL, nil)) // net/http resends only on a connection that it has used
		req := request(t, "POST", s.URL, strings.NewReader("pay"))
		req.Header["Idempotency-Key"] = blank
		_, err := try(client, req)
		assert.ErrorIs(t, err, feign.ErrUnsafeToResend)
		assert.Equal(t, 2, s.count())
		assert.Contains(t, req.Header, "Idempotency-Key", "the caller's request must stay as it was")
	}
}

func TestPostThatWasNeverWrittenIsResent(t *testing.T) {
	s := serve(t, http1, ok)
	base := dialing(t, syscall.ECONNREFUSED, syscall.ECONNREFUSED)
	client := &http.Client{Transport: &feign.Transport{Policy: thrice, Base: base}}
	assert.Equal(t, 200, do(t, client, request(t, "POST", s.URL, streamOf("pay"))).status)
	require.Equal(t, 1, s.count())
	assert.Equal(t, "pay", s.requests()[0].body)
}

func TestPostThatTimesOutInTheHandshakeIsResent(t *testing.T) {
	url, base := stalledHandshake(t)
	_, err := try(&http.Client{Transport: &feign.Transport{Policy: thrice, Base: base}}, request(t, "POST", url, nil))
	assert.ErrorIs(t, err, retry.ErrExhausted)
	assert.False(t, retry.IsPermanent(err))
}

func TestBaseThatReportsNothingIsTrustedOnlyForDialErrors(t *testing.T) {
	for op, want := range map[string]int{"dial": 3, "read": 1} {
		attempts := 0
		base := roundTripper(func(*http.Request) (*http.Response, error) {
			attempts++
			return nil, &net.OpError{Op: op, Err: syscall.ECONNRESET}
		})
		_, err := try(&http.Client{Transport: &feign.Transport{Policy: thrice, Base: base}}, request(t, "POST", "http://127.0.0.1", nil))
		require.Error(t, err)
		assert.Equal(t, want, attempts, op)
	}
}

func TestPostWrittenOnAnEarlierHopIsNotResent(t *testing.T) {
	for _, status := range []int{303, 307} {
		s := serve(t, http1, reply(status, "", "Location", testenv.ClosedURL(t)))
		following := roundTripper(s.Client().Do)
		for _, client := range []*http.Client{s.client(thrice), {Transport: &feign.Transport{Policy: thrice, Base: following}}} {
			before := s.count()
			_, err := try(client, request(t, "POST", s.URL, strings.NewReader("pay")))
			assert.ErrorIs(t, err, feign.ErrUnsafeToResend, "status %d", status)
			assert.True(t, retry.IsPermanent(err))
			assert.Equal(t, before+1, s.count())
		}
	}
}

func TestRefusalOfTheGetAfterAPostDoesNotResendThePost(t *testing.T) {
	s := serve(t, http1, reply(303, "", "Location", "/receipt"), reply(429, ""))
	client := &http.Client{Transport: &feign.Transport{Policy: thrice, Base: roundTripper(s.Client().Do)}}
	assert.Equal(t, 429, do(t, client, request(t, "POST", s.URL, nil)).status)
	assert.Equal(t, 2, s.count())
}

func TestGeneratedKeyStaysTheSameOverAttempts(t *testing.T) {
	s := serve(t, http1, unavailable)
	client := s.through(&feign.Transport{Policy: thrice, GenerateKeys: true})
	req := request(t, "POST", s.URL, nil)
	do(t, client, req)
	do(t, client, req)
	do(t, client, request(t, "POST", s.URL, nil, "Idempotency-Key", "mine"))
	do(t, client, request(t, "GET", s.URL, nil))

	keys := s.headers("Idempotency-Key")
	require.Len(t, keys, 12)
	first, second := keys[0], keys[3]
	assert.Equal(t, []string{first, first, first, second, second, second, "mine", "mine", "mine", "", "", ""}, keys)
	assert.Regexp(t, `^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$`, first)
	assert.NotEqual(t, first, second)
	assert.Empty(t, req.Header)
}

func TestOuterPolicyCannotRepeatACallUnderANewKey(t *testing.T) {
	s := serve(t, http2, hangUp)
	client := s.through(&feign.Transport{Policy: thrice, GenerateKeys: true})
	err := thrice.Do(t.Context(), func(context.Context) error {
		_, err := try(client, request(t, "POST", s.URL, nil))
		return err
	})
	assert.ErrorIs(t, err, feign.ErrUnsafeToResend)
	assert.Equal(t, 3, s.count())
}

// A brittleConn fails its next write, with nothing written, once it is told to.
type brittleConn struct {
	net.Conn
	broken *atomic.Bool
}

func (c brittleConn) Write(p []byte) (int, error) {
	if c.broken.Swap(false) {
		return 0, &net.OpError{Op: "write", Err: syscall.EPIPE}
	}
	return c.Conn.Write(p)
}

func TestPostOnAConnectionThatDiedWhileIdleIsResentWithinItsAttempt(t *testing.T) {
	for _, start := range []func(http.Handler) *httptest.Server{httptest.NewServer, httptest.NewTLSServer} {
		var posts atomic.Int32
		s := start(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { posts.Add(1) }))
		t.Cleanup(s.Close)
		base, broken := s.Client().Transport.(*http.Transport), new(atomic.Bool)
		base.DialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, network, addr)
			return brittleConn{conn, broken}, err
		}
		client := &http.Client{Transport: &feign.Transport{Policy: once, Base: base}}
		do(t, client, request(t, "POST", s.URL, nil))
		for _, body := range []io.Reader{nil, strings.NewReader("pay")} {
			broken.Store(true)
			assert.Equal(t, 200, do(t, client, request(t, "POST", s.URL, body)).status)
		}
		assert.EqualValues(t, 3, posts.Load())
	}
}

package feign_test

import (
	"context"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/feign"
	"github.com/retry/retry/listeners"
	"github.com/retry/retry/rules"
)

var (
	once   = retry.New(rules.Never(), backoff.None())
	thrice = retry.New(rules.MaxAttempts(3), backoff.None())
)

type protocol string

const (
	http1 protocol = "HTTP1"
	http2 protocol = "HTTP2"
)

func onEachProtocol(t *testing.T, test func(*testing.T, protocol)) {
	t.Helper()
	for _, p := range []protocol{http1, http2} {
		t.Run(string(p), func(t *testing.T) { test(t, p) })
	}
}

// A server plays one handler for each request, and repeats the last.
type server struct {
	*httptest.Server
	conns atomic.Int32

	mu   sync.Mutex
	seen []received
}

type received struct {
	*http.Request
	body string
}

func serve(t *testing.T, p protocol, script ...http.HandlerFunc) *server {
	t.Helper()
	s := &server{}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body []byte
		if r.Header.Get("Leave-Body") == "" {
			body, _ = io.ReadAll(r.Body)
		}
		s.mu.Lock()
		s.seen = append(s.seen, received{r, string(body)})
		handle := script[min(len(s.seen), len(script))-1]
		s.mu.Unlock()
		handle(w, r)
	}))
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			s.conns.Add(1)
		}
	}
	start(t, s.Server, p)
	return s
}

func start(t *testing.T, s *httptest.Server, p protocol) {
	t.Helper()
	if p == h2c {
		s.Config.Protocols = new(http.Protocols)
		s.Config.Protocols.SetUnencryptedHTTP2(true)
	}
	if s.EnableHTTP2 = p == http2; s.EnableHTTP2 {
		s.StartTLS()
	} else {
		s.Start()
	}
	s.Client().Transport.(*http.Transport).Protocols = s.Config.Protocols
	t.Cleanup(s.Close)
}

func (s *server) requests() []received {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.seen)
}

func (s *server) count() int { return len(s.requests()) }

func (s *server) headers(name string) []string {
	var values []string
	for _, r := range s.requests() {
		values = append(values, r.Header.Get(name))
	}
	return values
}

// through returns a client that reaches s through transport.
func (s *server) through(transport *feign.Transport) *http.Client {
	transport.Base = s.Client().Transport
	return &http.Client{Transport: transport}
}

func (s *server) client(policy *retry.Policy) *http.Client {
	return s.through(&feign.Transport{Policy: policy})
}

// reply answers with status and body. headers holds names and values in turn.
func reply(status int, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for pair := range slices.Chunk(headers, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

var (
	ok          = reply(http.StatusOK, "ok")
	unavailable = reply(http.StatusServiceUnavailable, "down")
)

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func stall(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

// begin sends status and the start of a body, and leaves the rest to then.
func begin(status int, start string, then http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		reply(status, start)(w, r)
		_ = http.NewResponseController(w).Flush()
		then(w, r)
	}
}

// raw answers an HTTP/1 request with exactly these bytes.
func raw(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_, _ = io.WriteString(conn, text)
			_ = conn.Close()
		}
	}
}

// answer is a response that has been read and closed.
type answer struct {
	status int
	body   string
}

func request(t *testing.T, method, url string, body io.Reader, headers ...string) *http.Request {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, url, body)
	require.NoError(t, err)
	for pair := range slices.Chunk(headers, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	return req
}

func try(client *http.Client, req *http.Request) (answer, error) {
	resp, err := client.Do(req)
	if err != nil {
		return answer{}, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return answer{resp.StatusCode, string(body)}, err
}

func do(t *testing.T, client *http.Client, req *http.Request) answer {
	t.Helper()
	got, err := try(client, req)
	require.NoError(t, err)
	return got
}

// stream is a body that net/http cannot rewind, and that counts its closings.
type stream struct {
	io.Reader
	closed atomic.Int32
}

func streamOf(text string) *stream { return &stream{Reader: strings.NewReader(text)} }

func (s *stream) Close() error {
	s.closed.Add(1)
	return nil
}

// noise returns size bytes in which any shift or gap shows.
func noise(size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return string(data)
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func erring(err error) http.RoundTripper {
	return roundTripper(func(*http.Request) (*http.Response, error) { return nil, err })
}

// stalledHandshake returns a URL that never answers TLS, and a transport that soon gives up on it.
func stalledHandshake(t *testing.T) (url string, base *http.Transport) {
	t.Helper()
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = silent.Close() })
	return "https://" + silent.Addr().String(), &http.Transport{TLSHandshakeTimeout: 10 * time.Millisecond}
}

// dialing returns a transport whose first dials fail with errs.
func dialing(t *testing.T, errs ...error) *http.Transport {
	t.Helper()
	dials := new(atomic.Int32)
	base := &http.Transport{DialContext: func(ctx context.Context, network, addr string) (net.Conn, error) {
		if n := int(dials.Add(1)); n <= len(errs) {
			return nil, &net.OpError{Op: "dial", Net: network, Err: errs[n-1]}
		}
		return new(net.Dialer).DialContext(ctx, network, addr)
	}}
	t.Cleanup(base.CloseIdleConnections)
	return base
}

// heard returns policy with a listener that appends to the returned events.
func heard(policy *retry.Policy) (*retry.Policy, *[]listeners.Event) {
	events := new([]listeners.Event)
	return policy.WithListener(func(_ context.Context, e listeners.Event) { *events = append(*events, e) }), events
}

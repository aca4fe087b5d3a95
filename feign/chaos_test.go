package feign_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/feign"
	"github.com/retry/retry/internal/soak"
	"github.com/retry/retry/rules"
)

const (
	h2c protocol = "H2C" // HTTP/2 without TLS, where a fault can write frames

	chaosTimeout = 250 * time.Millisecond
	chaosCallers = 16
)

func TestFaultsAtRandomPointsDoNoHarm(t *testing.T) {
	requests := 4000 // for each protocol
	if testing.Short() {
		requests = 400
	}
	for _, p := range []protocol{http1, http2, h2c} {
		t.Run(string(p), func(t *testing.T) {
			c := newChaos(t, p)
			goroutines := runtime.NumGoroutine()
			c.round(t, requests)
			c.mu.Lock()
			counts := maps.Clone(c.counts)
			c.mu.Unlock()
			t.Log(counts)

			assert.Greater(t, counts["succeeded"], requests/2)
			if !testing.Short() {
				for _, event := range []string{"reset", "stall", "truncation", "GOAWAY", "not resent", "keyed POST resent"} {
					assert.Positive(t, counts[event], "the run had no %s", event)
				}
			}
			// The server is still up, so nothing but the client closes what it opened.
			assert.EventuallyWithT(t, func(t *assert.CollectT) {
				c.base.CloseIdleConnections()
				assert.Zero(t, c.openConns.Load(), "connections")
				assert.Zero(t, c.openBodies.Load(), "bodies")
				assert.LessOrEqual(t, runtime.NumGoroutine(), goroutines+2, "goroutines, two of which are this check's")
			}, 30*time.Second, 10*time.Millisecond)
		})
	}
}

func TestSoakUnderFaults(t *testing.T) {
	stages := []*chaos{newChaos(t, http1), newChaos(t, h2c)}
	soak.Run(t, func() {
		for _, c := range stages {
			c.round(t, 100)
			c.base.CloseIdleConnections()
		}
	})
}

func TestSoakDownloadsWithHedgesAndFailover(t *testing.T) {
	for _, p := range []protocol{http1, h2c} {
		var requests atomic.Int64
		answers := []http.HandlerFunc{file(document, `"1"`, lastYear, 40_000), stall, unavailable, file(document, `"1"`, lastYear, 1e6), hangUp}
		s := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			answers[requests.Add(1)%int64(len(answers))](w, r)
		}))
		start(t, s, p)
		api, err := feign.New[items](s.URL+"/a", feign.WithFailover(s.URL+"/b"), feign.WithHTTPClient(s.Client()), feign.WithHedge(eager()),
			feign.WithoutProtection(), feign.WithAttemptTimeout(chaosTimeout), feign.WithPolicy(retry.New(rules.MaxAttempts(100), backoff.None())))
		require.NoError(t, err)
		soak.Run(t, func() {
			var callers sync.WaitGroup
			for i := range 4 {
				callers.Go(func() {
					body, err := api.Stream(t.Context())
					if !assert.NoError(t, err) {
						return
					}
					defer body.Close()
					wanted := document[:len(document)>>i] // most readers leave early
					got, err := io.ReadAll(io.LimitReader(body, int64(len(wanted))))
					assert.True(t, string(got) == wanted, "%d bytes: %v", len(got), err) //nolint:testifylint // a diff would be huge
				})
			}
			callers.Wait()
		})
	}
}

// chaos is a server that echoes bodies over failing connections, and its clients.
type chaos struct {
	url    string
	base   *http.Transport
	client *http.Client
	api    *chaosAPI

	serial, openConns, openBodies atomic.Int64

	mu      sync.Mutex
	rng     *rand.Rand
	applied map[int]int // by request, for the latest two rounds or so
	counts  map[string]int
}

type chaosAPI struct {
	Post func(ctx context.Context, id int, key *string, body io.Reader) (string, error) `feign:"POST /{id}" header:"Idempotency-Key: {key}"`
	Put  func(ctx context.Context, id int, key *string, body io.Reader) (string, error) `feign:"PUT /{id}" header:"Idempotency-Key: {key}"`
}

var chaosNoise = noise(2 << 20)

// payload is the body of request id. A few are too large to be kept for a resend.
func payload(id int) string {
	size := 1 + id*7919%3000
	if id%199 == 0 {
		size += 1<<20 + id%2*100_000 - 50_000
	}
	return chaosNoise[id%1000:][:size]
}

func newChaos(t *testing.T, p protocol) *chaos {
	t.Helper()
	c := &chaos{rng: rand.New(rand.NewPCG(1, 2)), applied: map[int]int{}, counts: map[string]int{}}
	s := httptest.NewUnstartedServer(c.handler(t))
	s.Listener = &faultyListener{s.Listener, c, p}
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	start(t, s, p)

	c.url, c.base = s.URL, s.Client().Transport.(*http.Transport)
	c.base.MaxIdleConnsPerHost, c.base.DialContext = chaosCallers, c.dial
	counting := roundTripper(func(req *http.Request) (*http.Response, error) {
		resp, err := c.base.RoundTrip(req)
		if err == nil {
			resp.Body = c.counted(resp.Body)
		}
		return resp, err
	})
	policy := retry.New(rules.MaxAttempts(5), backoff.Random(0, time.Millisecond)).WithAttemptTimeout(chaosTimeout)
	c.client = &http.Client{Transport: &feign.Transport{Policy: policy, Base: counting}}
	var err error
	c.api, err = feign.New[chaosAPI](s.URL, feign.WithHTTPClient(c.client))
	require.NoError(t, err)
	return c
}

func (c *chaos) roll(n int) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.rng.IntN(n)
}

func (c *chaos) count(event string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.counts[event]++
}

// apply records that the server acted on a request, and returns how often it has.
func (c *chaos) apply(id int) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.applied, id-5000)
	c.applied[id]++
	return c.applied[id]
}

func (c *chaos) handler(t *testing.T) http.HandlerFunc {
	t.Helper()
	return func(w http.ResponseWriter, r *http.Request) {
		id, _ := strconv.Atoi(r.URL.Path[1:])
		fault := c.roll(100)
		if fault < 3 {
			reply(429, "slow down")(w, r)
			return
		}
		body, err := io.ReadAll(r.Body)
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		if string(body) != payload(id) {
			t.Errorf("request %d arrived damaged: %d bytes of %d", id, len(body), len(payload(id)))
		}
		if times := c.apply(id); times > 1 && r.Method == http.MethodPost {
			c.count("keyed POST resent")
			assert.NotEmpty(t, r.Header.Get("Idempotency-Key"), "the unkeyed POST %d was applied %d times", id, times)
		}
		switch {
		case fault < 8:
			unavailable(w, r)
		case fault < 10:
			hangUp(w, r)
		case fault < 12:
			c.count("truncation")
			begin(200, string(body[:c.roll(len(body))]), hangUp)(w, r)
		case fault < 14:
			c.count("GOAWAY") // or, in HTTP/1, an orderly close
			reply(200, string(body), "Connection", "close")(w, r)
		default:
			_, _ = w.Write(body)
		}
	}
}

func (c *chaos) round(t *testing.T, requests int) {
	t.Helper()
	last := c.serial.Load() + int64(requests)
	var callers sync.WaitGroup
	for range chaosCallers {
		callers.Go(func() {
			for id := c.serial.Add(1); id <= last; id = c.serial.Add(1) {
				c.check(t, int(id))
			}
		})
	}
	callers.Wait()
	c.serial.Store(last)
}

func (c *chaos) check(t *testing.T, id int) {
	t.Helper()
	echo, err := c.send(t, id)
	switch {
	case err == nil:
		c.count("succeeded")
		assert.True(t, echo == payload(id), "the answer to %d came damaged", id) //nolint:testifylint // a diff would be huge
	case errors.Is(err, feign.ErrUnsafeToResend):
		c.count("not resent")
	default:
		c.count("failed")
		assert.True(t, transient(err), "request %d: %v", id, err)
	}
}

// send varies the method, the key, the kind of body and the kind of client by id.
func (c *chaos) send(t *testing.T, id int) (string, error) {
	t.Helper()
	var body io.Reader = strings.NewReader(payload(id))
	if id%5 < 2 {
		body = c.counted(io.NopCloser(body))
	}
	method, call, key := http.MethodPost, c.api.Post, (*string)(nil)
	switch text := strconv.Itoa(id); id / 2 % 4 {
	case 0:
		method, call = http.MethodPut, c.api.Put
	case 1:
		key = &text
	}
	if id%2 == 0 {
		return call(t.Context(), id, key, body)
	}
	req := request(t, method, fmt.Sprint(c.url, "/", id), body)
	if key != nil {
		req.Header.Set("Idempotency-Key", *key)
	}
	got, err := try(c.client, req)
	if err == nil && got.status != http.StatusOK {
		err = &feign.StatusError{StatusCode: got.status}
	}
	return got.body, err
}

// tally counts one more in open, until the function that it returns is first called.
func tally(open *atomic.Int64) func() {
	open.Add(1)
	return sync.OnceFunc(func() { open.Add(-1) })
}

type countedBody struct {
	io.ReadCloser
	closed func()
}

func (c *chaos) counted(body io.ReadCloser) io.ReadCloser {
	return &countedBody{body, tally(&c.openBodies)}
}

func (b *countedBody) Close() error { b.closed(); return b.ReadCloser.Close() }

type countedConn struct {
	net.Conn
	closed func()
}

func (c *chaos) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, addr)
	if err != nil {
		return nil, err
	}
	return &countedConn{conn, tally(&c.openConns)}, nil
}

func (c *countedConn) Close() error { c.closed(); return c.Conn.Close() }

type faultyListener struct {
	net.Listener
	chaos    *chaos
	protocol protocol
}

func (l *faultyListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	faulty := &faultyConn{Conn: conn, listener: l}
	// Most connections fail soon, and some last long enough for a large body.
	faulty.left.Store(int64(l.chaos.roll([]int{5_000, 200_000, 200_000, 5_000_000}[l.chaos.roll(4)])))
	return faulty, nil
}

// A faultyConn fails once a number of bytes have passed, in either direction.
type faultyConn struct {
	net.Conn
	listener *faultyListener
	left     atomic.Int64
	fail     sync.Once
	frame    []byte
}

func (c *faultyConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if allowed := c.allow(n); allowed < n {
		return allowed, c.strike()
	}
	return n, err
}

// goAway is a GOAWAY with INTERNAL_ERROR, which admits that any stream may have been processed.
const goAway = "\x00\x00\x08\x07\x00\x00\x00\x00\x00" + "\x7f\xff\xff\xff\x00\x00\x00\x02"

func (c *faultyConn) Write(p []byte) (int, error) {
	allowed := c.allow(len(p))
	if allowed == len(p) {
		if c.listener.protocol == h2c {
			c.follow(p)
		}
		return c.Conn.Write(p)
	}
	// Within a frame, a GOAWAY would be taken for the frame's own bytes.
	if chaos := c.listener.chaos; c.listener.protocol == h2c && len(c.frame) == 0 && chaos.roll(2) == 0 {
		chaos.count("GOAWAY")
		p, allowed = []byte(goAway), len(goAway)
	}
	_, _ = c.Conn.Write(p[:allowed])
	return 0, c.strike()
}

// follow keeps in c.frame what has been written of an unfinished HTTP/2 frame.
func (c *faultyConn) follow(p []byte) {
	const headerSize = 9
	for c.frame = append(c.frame, p...); len(c.frame) >= headerSize; {
		size := headerSize + int(binary.BigEndian.Uint32(c.frame)>>8)
		if len(c.frame) < size {
			return
		}
		c.frame = c.frame[size:]
	}
}

func (c *faultyConn) allow(n int) int {
	return int(max(int64(n)+min(c.left.Add(-int64(n)), 0), 0))
}

func (c *faultyConn) strike() error {
	c.fail.Do(func() {
		switch chaos := c.listener.chaos; chaos.roll(10) {
		case 0:
			chaos.count("stall")
			time.Sleep(chaosTimeout * 6 / 5)
		case 1, 2, 3, 4:
			chaos.count("reset")
			_ = c.Conn.(*net.TCPConn).SetLinger(0)
		default:
			chaos.count("truncation")
		}
		_ = c.Close()
	})
	return net.ErrClosed
}

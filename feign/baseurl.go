package feign

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/retry/retry/internal/exchange"
)

// A baseURL is one of the addresses at which a declarative client's API is served.
type baseURL struct {
	url    *url.URL
	origin string
	prefix string // the escaped path, without a final slash
	query  string // escaped

	down atomic.Bool
	mu   sync.Mutex
	// These are for one that is down.
	pause   time.Duration
	nextTry time.Time
}

// A base URL that fails is skipped for a time, which doubles while it goes on failing.
const (
	firstPause   = time.Second
	longestPause = 30 * time.Second
)

func parseBaseURL(text string) (*baseURL, error) {
	u, err := exchange.ParseURL(text)
	if err != nil {
		return nil, err
	}
	if u.Fragment != "" {
		return nil, errors.New("has a fragment, which is never sent; write # as %23")
	}
	return &baseURL{url: u, origin: exchange.Origin(u), prefix: strings.TrimRight(u.EscapedPath(), "/"), query: exchange.Escape(u.RawQuery)}, nil
}

func parseBaseURLs(first string, others []string) ([]*baseURL, error) {
	var bases []*baseURL
	for i, text := range append([]string{first}, others...) {
		base, err := parseBaseURL(text)
		switch {
		case err != nil && i == 0:
			return nil, fmt.Errorf("feign: the base URL %w", err)
		case err != nil:
			return nil, fmt.Errorf("feign: URL %d of WithFailover %w", i, err)
		}
		bases = append(bases, base)
	}
	return bases, nil
}

// admit reports whether an attempt may go to b. After each pause it admits one,
// which finds out whether b is back.
func (b *baseURL) admit(now func() time.Time) bool {
	if !b.down.Load() {
		return true
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if now().Before(b.nextTry) {
		return false
	}
	b.pause = min(2*b.pause, longestPause)
	b.nextTry = now().Add(b.pause)
	return true
}

func (b *baseURL) failed(now time.Time, hint time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.down.Swap(true) {
		b.pause = firstPause
	}
	b.nextTry = now.Add(max(b.pause, min(hint, defaultMaxRetryAfter)))
}

// contains reports whether u is b or lies below it.
func (b *baseURL) contains(u *url.URL) bool {
	return exchange.Origin(u) == b.origin && strings.HasPrefix(u.EscapedPath()+"/", b.prefix+"/")
}

// move returns u, which b contains, with to in place of b.
func (b *baseURL) move(u *url.URL, to *baseURL) *url.URL {
	moved := *to.url
	moved.RawPath = to.prefix + strings.TrimPrefix(u.EscapedPath(), b.prefix)
	moved.Path, _ = url.PathUnescape(moved.RawPath) // both parts are escaped
	moved.RawQuery = strings.Trim(to.query+"&"+strings.TrimPrefix(strings.TrimPrefix(u.RawQuery, b.query), "&"), "&")
	return &moved
}

// A target is the base URL of a call's next attempt, among those that it may use.
// The zero value is for a call that has no choice.
type target struct {
	bases []*baseURL
	index int
	leave bool // the last attempt failed there
}

func (t *target) answered() {
	if t.bases != nil && t.bases[t.index].down.Load() {
		t.bases[t.index].down.Store(false)
	}
}

// chooseBaseURL points the request at the first base URL that is not down,
// counting from the present one. If all are, it takes them in turn.
func (c *call) chooseBaseURL() {
	t := &c.target
	if t.bases == nil || c.prev != nil && !t.leave {
		return
	}
	from, count := t.index, len(t.bases)
	first := from
	if t.leave {
		first++
	}
	t.index, t.leave = first%count, false
	for i := first; i < from+count; i++ {
		if t.bases[i%count].admit(c.policy.Now) {
			t.index = i % count
			break
		}
	}
	if t.index != from {
		req := *c.req
		req.URL = t.bases[from].move(req.URL, t.bases[t.index])
		c.req = &req
	}
}

// failOver records what a failure says of its base URL. It returns the hint and
// the error for the policy: one server's hint does not delay an attempt at another.
func (c *call) failOver(out *outcome, hint time.Duration) (time.Duration, error) {
	t := &c.target
	if t.bases == nil || errors.Is(c.req.Context().Err(), context.Canceled) {
		return hint, out.err
	}
	// An unknown host or a bad certificate is as down as a host that refuses.
	misconfigured := out.resp == nil && exchange.IsLasting(out.err)
	isDown := misconfigured || isTransient(out.err) && !errors.Is(out.err, ErrInProgress) &&
		(out.resp == nil || out.resp.StatusCode != http.StatusTooManyRequests)
	if !isDown {
		if out.resp != nil {
			t.answered()
		}
		return hint, out.err
	}
	t.bases[t.index].failed(c.policy.Now(), hint)

	// Only the server that has seen a key can tell that a request is a repeat.
	if t.leave = c.allowed || exchange.Idempotent(c.req.Method) || !c.mayBeApplied; !t.leave {
		return hint, out.err
	}
	for _, other := range t.bases {
		switch {
		case other.down.Load():
		case misconfigured:
			return 0, &failoverError{out.err}
		default:
			return 0, out.err
		}
	}
	return hint, out.err
}

// A failoverError is transient only because another base URL may do better.
type failoverError struct{ error }

func (e *failoverError) Unwrap() error { return e.error }

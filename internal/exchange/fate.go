// Package exchange judges one HTTP request and its answer: whether it may be
// sent again, when, and what may be said of it. Package feign and the Camunda
// HTTP connector wait in different ways, and both judge here.
package exchange

import (
	"errors"
	"net"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
)

// KeyHeader is the header in which generated idempotency keys go.
const KeyHeader = "Idempotency-Key"

var keyHeaders = [...]string{KeyHeader, "X-Idempotency-Key"}

// Key returns the header that holds h's idempotency key, and the key.
// Both are empty if it has none.
func Key(h http.Header) (header, key string) {
	for _, header := range keyHeaders {
		if values := h[header]; len(values) > 0 && strings.TrimSpace(values[0]) != "" {
			return header, values[0]
		}
	}
	return "", ""
}

// Repeatable reports whether req does no more harm twice than once: its method
// is idempotent (RFC 9110, section 9.2.2), or it has an idempotency key.
func Repeatable(req *http.Request) bool {
	switch req.Method {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, http.MethodPut, http.MethodDelete:
		return true
	}
	_, key := Key(req.Header)
	return key != ""
}

// Fate is what became of a request that failed.
type Fate int

const (
	// Untouched requests were never written, or were turned away with 401 or
	// 429. They may be sent again, whatever their method.
	Untouched Fate = iota
	// Declined requests were answered with another client error. The caller
	// may build on that, but it is no promise that nothing happened.
	Declined
	// Uncertain requests may have been applied.
	Uncertain
)

// A Tracker follows one sending of a request, over all its redirects.
type Tracker struct {
	method    string
	trace     httptrace.ClientTrace
	traced    atomic.Bool // the transport reports to trace, so its silence means something
	connected atomic.Bool
}

// Track returns the request to send in place of req, and its tracker.
func Track(req *http.Request) (*http.Request, *Tracker) {
	t := &Tracker{method: req.Method}
	t.trace.GetConn = func(string) { t.traced.Store(true) }
	// GotConn comes before the first write, and before RoundTrip returns. The
	// hooks that report writes do neither: HTTP/2 can write after a timeout.
	t.trace.GotConn = func(httptrace.GotConnInfo) { t.connected.Store(true) }
	t.connected.Store(req.Response != nil)

	req = req.WithContext(httptrace.WithClientTrace(req.Context(), &t.trace))
	req.Header = withoutBlankKeys(req.Header)
	return req, t
}

// withoutBlankKeys keeps net/http from resending a request by itself, which it
// does on the mere presence of a key header.
func withoutBlankKeys(h http.Header) http.Header {
	if _, key := Key(h); key != "" {
		return h
	}
	for _, header := range keyHeaders {
		if _, present := h[header]; present {
			h = h.Clone()
			delete(h, header)
		}
	}
	return h
}

// Fate judges the request by its response or, if there was none, its error.
func (t *Tracker) Fate(resp *http.Response, err error) Fate {
	if resp == nil {
		if !t.connected.Load() && (t.traced.Load() || isDialError(err)) {
			return Untouched
		}
		return Uncertain
	}
	switch status := resp.StatusCode; {
	case resp.Request != nil && resp.Request.Method != t.method:
		// The status is that of the GET to which a redirect led.
		return Uncertain
	case status == http.StatusUnauthorized, status == http.StatusTooManyRequests:
		return Untouched
	case status/100 == 4 && status != http.StatusRequestTimeout:
		return Declined
	}
	return Uncertain
}

func isDialError(err error) bool {
	var op *net.OpError
	return errors.As(err, &op) && op.Op == "dial"
}

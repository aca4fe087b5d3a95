package exchange

import (
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"sync/atomic"
)

// Delivery is what became of a request that failed.
type Delivery int

const (
	// Untouched requests never reached the server, or were turned away with 401
	// or 429. They may be sent again, whatever their method.
	Untouched Delivery = iota
	// Declined requests were answered with another client error. The caller
	// may build on that, but it is no promise that nothing happened.
	Declined
	// Uncertain requests may have been applied.
	Uncertain
)

// DeliveryOf judges a request by nothing but its response or, if there was none, its error.
func DeliveryOf(resp *http.Response, err error) Delivery {
	switch {
	case resp == nil && (isDialError(err) || errors.As(err, new(*tls.CertificateVerificationError))):
		return Untouched
	case resp == nil:
		return Uncertain
	case resp.StatusCode == http.StatusUnauthorized, resp.StatusCode == http.StatusTooManyRequests:
		return Untouched
	case resp.StatusCode/100 == 4 && resp.StatusCode != http.StatusRequestTimeout:
		return Declined
	}
	return Uncertain
}

func isDialError(err error) bool {
	var op *net.OpError
	return errors.As(err, &op) && op.Op == "dial"
}

// A TraceHistory remembers whether a base transport reports to httptrace. Its
// zero value is ready, and it is safe for concurrent use.
type TraceHistory struct {
	traced   atomic.Bool // some request has been
	untraced atomic.Bool // some request has been answered without that
}

func (h *TraceHistory) record(traced, answered bool) {
	switch {
	case traced && !h.traced.Load():
		h.traced.Store(true)
	case !traced && answered && !h.untraced.Load():
		h.untraced.Store(true)
	}
}

// alwaysTraced reports whether the base has been seen to report, and never seen not to.
func (h *TraceHistory) alwaysTraced() bool { return h.traced.Load() && !h.untraced.Load() }

// A Tracker is the transport for one attempt at a request that must not be
// applied twice, over all its redirects. It learns the request's delivery, and
// keeps net/http from resending it where that is not safe.
type Tracker struct {
	// Base sends each hop.
	Base http.RoundTripper
	// History is shared by all the requests that go through Base.
	History *TraceHistory
	// Delivery is what became of the request, should the attempt fail.
	Delivery Delivery

	method string // of the first hop
}

// RoundTrip implements [http.RoundTripper].
func (t *Tracker) RoundTrip(req *http.Request) (*http.Response, error) {
	if t.method == "" {
		t.method = req.Method
	}
	resp, unsent, err := sendOnce(t.Base, t.History, req)
	switch {
	case resp == nil && unsent && req.Response == nil:
		t.Delivery = Untouched
	case resp == nil, resp.Request.Method != t.method: // the status is that of the GET to which a redirect led
		t.Delivery = Uncertain
	default:
		t.Delivery = DeliveryOf(resp, nil)
	}
	return resp, err
}

package exchange

import (
	"crypto/tls"
	"errors"
	"net"
	"net/http"
)

// Fate is what became of a request that failed.
type Fate int

const (
	// Untouched requests never reached the server, or were turned away with 401
	// or 429. They may be sent again, whatever their method.
	Untouched Fate = iota
	// Declined requests were answered with another client error. The caller
	// may build on that, but it is no promise that nothing happened.
	Declined
	// Uncertain requests may have been applied.
	Uncertain
)

// FateOf judges a request by nothing but its response or, if there was none, its error.
func FateOf(resp *http.Response, err error) Fate {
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

// A Tracker is the transport for one attempt at a request that must not be
// applied twice, over all its redirects. It learns the request's fate, and
// keeps net/http from resending it where that is not safe.
type Tracker struct {
	// Base sends each hop.
	Base http.RoundTripper
	// Fate is what became of the request, should the attempt fail.
	Fate Fate

	method string // of the first hop
}

// RoundTrip implements [http.RoundTripper].
func (t *Tracker) RoundTrip(req *http.Request) (*http.Response, error) {
	if t.method == "" {
		t.method = req.Method
	}
	resp, unsent, err := sendOnce(t.Base, req)
	switch {
	case resp == nil && unsent && req.Response == nil:
		t.Fate = Untouched
	case resp == nil, resp.Request.Method != t.method: // the status is that of the GET to which a redirect led
		t.Fate = Uncertain
	default:
		t.Fate = FateOf(resp, nil)
	}
	return resp, err
}

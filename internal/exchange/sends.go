package exchange

import (
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
)

// Sends counts how often a request goes out within one attempt, over all its
// redirects. If a connection is lost, net/http itself resends a request that has
// an idempotency key, and reports only how the last send ended.
type Sends struct {
	trace          httptrace.ClientTrace
	sent, answered atomic.Int32
}

// CountSends returns a copy of req whose sends are counted.
func CountSends(req *http.Request) (*http.Request, *Sends) {
	s := new(Sends)
	s.trace.GotConn = func(httptrace.GotConnInfo) { s.sent.Add(1) }
	s.trace.GotFirstResponseByte = func() { s.answered.Add(1) }
	return req.WithContext(httptrace.WithClientTrace(req.Context(), &s.trace)), s
}

// Any reports whether the request has gone out at all.
func (s *Sends) Any() bool { return s.sent.Load() > 0 }

// Unanswered reports whether some send got no response.
func (s *Sends) Unanswered() bool { return s.sent.Load() > s.answered.Load() }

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
	req            http.Request
	trace          httptrace.ClientTrace
	sent, answered atomic.Int32
}

// CountSends returns a copy of req whose sends are counted.
func CountSends(req *http.Request) (*http.Request, *Sends) {
	s := new(Sends)
	s.trace.GotConn = func(httptrace.GotConnInfo) { s.sent.Add(1) }
	s.trace.GotFirstResponseByte = func() { s.answered.Add(1) }
	s.req = *req.WithContext(httptrace.WithClientTrace(req.Context(), &s.trace))
	return &s.req, s
}

// EarlierMayBeApplied reports whether a request with method may have been applied
// before the send that ended with resp, or with an error if resp is nil.
func (s *Sends) EarlierMayBeApplied(method string, resp *http.Response) bool {
	if resp == nil {
		return s.sent.Load() > 0
	}
	redirectedToGet := resp.Request != nil && resp.Request.Method != method
	return redirectedToGet || s.Unanswered()
}

// Unanswered reports whether some send got no response.
func (s *Sends) Unanswered() bool { return s.sent.Load() > s.answered.Load() }

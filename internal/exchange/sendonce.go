package exchange

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// Send is base.RoundTrip for a base that may break its contract.
func Send(base http.RoundTripper, req *http.Request) (*http.Response, error) {
	resp, err := base.RoundTrip(req)
	switch {
	case err != nil:
		return nil, err
	case resp == nil:
		return nil, fmt.Errorf("%T returned neither a response nor an error", base)
	case resp.Body == nil:
		resp.Body = http.NoBody
	}
	return resp, nil
}

// HasBody reports whether req has a body to send.
func HasBody(req *http.Request) bool { return req.Body != nil && req.Body != http.NoBody }

// sendOnce sends req so that a server takes it once at most. With an error,
// unsent says that none did.
func sendOnce(base http.RoundTripper, history *TraceHistory, req *http.Request) (resp *http.Response, unsent bool, err error) {
	s := newSending(base, req, req.Body)
	resp, unsent, err = s.run(history)
	// net/http could not make its own safe resend, after a GOAWAY say, so it is
	// made here, once. Any more are up to the policy.
	if unsent && s.cannotResend && s.connected.Load() && isConnectionFailure(err) {
		body := req.Body
		if HasBody(req) {
			var bodyErr error
			if body, bodyErr = req.GetBody(); bodyErr != nil {
				return nil, true, err
			}
		}
		return newSending(base, req, body).run(history)
	}
	return resp, unsent, err
}

// A sending is one call of a base transport, and what it shows of its progress.
// Middleware in the base may make requests of its own under the same trace.
type sending struct {
	base         http.RoundTripper
	original     *http.Request
	req          http.Request // what base gets
	trace        httptrace.ClientTrace
	body         watchedBody
	cannotResend bool // net/http could have resent original, and cannot resend req

	traced    atomic.Bool // base has asked for a connection
	connected atomic.Bool // and has got one

	// The rest is for HTTP/2; see http2.go.
	answered   atomic.Bool // some response has begun
	streamOpen atomic.Bool // HTTP/2 headers have gone out, and no final response has begun
	wasOpen    atomic.Bool // streamOpen as the latest response found it
	stopped    atomic.Bool // by stopIfMoved
	ctx        context.Context
	cancel     context.CancelCauseFunc // ends ctx; may be nil
	mu         sync.Mutex
	conn       net.Conn // the latest that the request was written to
}

func newSending(base http.RoundTripper, req *http.Request, body io.ReadCloser) *sending {
	s := &sending{base: base, original: req, req: *req}
	s.req.Body = body
	if _, key := Key(req.Header); key == "" {
		s.req.Header = withoutBlankKeys(req.Header)
	}
	s.trace.GetConn = func(string) { s.traced.Store(true) }
	// GotConn comes before the first write, and before RoundTrip returns. The
	// hooks that report writes do neither: HTTP/2 can write after a timeout.
	s.trace.GotConn = func(info httptrace.GotConnInfo) {
		s.connected.Store(true)
		s.stopIfMoved(info.Conn)
	}
	ctx := req.Context()
	if direct, _ := base.(*http.Transport); direct == nil || mayUseHTTP2(direct, req.URL) {
		ctx = s.guard(ctx, direct)
	}
	s.req = *s.req.WithContext(httptrace.WithClientTrace(ctx, &s.trace))
	return s
}

func (s *sending) run(history *TraceHistory) (resp *http.Response, unsent bool, err error) {
	resp, err = Send(s.base, &s.req)
	history.record(s.traced.Load() || s.connected.Load(), err == nil)
	if err != nil {
		if s.cancel != nil {
			s.cancel(nil)
		}
		if s.stopped.Load() {
			return nil, false, errStreamEnded
		}
		return nil, s.unsent(err, history), err
	}
	if resp.Request == nil || resp.Request == &s.req {
		resp.Request = s.original
	}
	if s.cancel != nil {
		CancelOnClose(resp, func() { s.cancel(nil) })
	}
	return resp, false, nil
}

// unsent reports whether there is proof that no server took the request, which
// has failed with err. An empty trace alone is none: the base may not report to
// httptrace, or may have replaced the request's context.
func (s *sending) unsent(err error, history *TraceHistory) bool {
	connected := s.connected.Load()
	switch {
	case !connected && (s.traced.Load() || isDialError(err) || isInvalidRequest(err) || isTracedWrapper(s.base)):
		return true
	case isRefusedStream(err):
		return !s.answered.Load()
	case s.body.ReadCloser == nil:
		return !connected && history.alwaysTraced()
	}
	// An unread body is proof, unless a server has the headers and may act on them alone.
	headersAhead := s.streamOpen.Load() || connected && s.original.Header.Get("Expect") != ""
	return !headersAhead && s.body.seal()
}

// invalidRequestTexts begin the errors with which net/http refuses a request
// before it asks for a connection.
var invalidRequestTexts = []string{
	"net/http: invalid header field", "net/http: invalid trailer field", "net/http: invalid method",
	"http: nil Request.", "http: no Host in request URL", "unsupported protocol scheme",
}

func isInvalidRequest(err error) bool {
	return anyCause(err, func(cause error) bool {
		return slices.ContainsFunc(invalidRequestTexts, func(prefix string) bool { return strings.HasPrefix(cause.Error(), prefix) })
	})
}

// isTracedWrapper reports whether base is middleware that is known to send only
// through net/http, under the request's own context. It goes by name, as this
// package can import neither x/oauth2 nor feign.
func isTracedWrapper(base http.RoundTripper) bool {
	if name := reflect.TypeOf(base).String(); name != "*oauth2.Transport" && name != "*feign.Transport" {
		return false
	}
	wrapper := reflect.ValueOf(base).Elem()
	if wrapper.Kind() != reflect.Struct || !wrapper.FieldByName("Base").IsValid() {
		return false
	}
	inner, _ := reflect.TypeAssert[http.RoundTripper](wrapper.FieldByName("Base"))
	if inner == nil {
		inner = http.DefaultTransport
	}
	_, direct := inner.(*http.Transport)
	return direct || isTracedWrapper(inner)
}

// A watchedBody knows whether anything has read a request's body.
type watchedBody struct {
	io.ReadCloser
	state atomic.Int32
}

const (
	bodyUnread = iota
	bodyRead
	bodySealed
)

func (b *watchedBody) Read(p []byte) (int, error) {
	if !b.take() {
		return 0, http.ErrBodyReadAfterClose
	}
	return b.ReadCloser.Read(p)
}

// take records a use of the body, and reports whether that is still allowed.
func (b *watchedBody) take() bool {
	return b.state.CompareAndSwap(bodyUnread, bodyRead) || b.state.Load() == bodyRead
}

// seal reports whether the body is unread, and keeps it so.
func (b *watchedBody) seal() bool { return b.state.CompareAndSwap(bodyUnread, bodySealed) }

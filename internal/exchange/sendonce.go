package exchange

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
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
func sendOnce(base http.RoundTripper, req *http.Request) (resp *http.Response, unsent bool, err error) {
	s := newSending(base, req, req.Body)
	resp, unsent, err = s.run()
	// Where net/http was kept from resending, this is the resend that it would
	// have been right to make: after a GOAWAY, say. Any more are the policy's.
	if unsent && s.withheld && s.connected.Load() && isConnectionFailure(err) {
		body := req.Body
		if HasBody(req) {
			var bodyErr error
			if body, bodyErr = req.GetBody(); bodyErr != nil {
				return nil, true, err
			}
		}
		return newSending(base, req, body).run()
	}
	return resp, unsent, err
}

// A sending is one call of a base transport, and what it shows of its progress.
// Middleware in the base may make requests of its own under the same trace.
type sending struct {
	base     http.RoundTripper
	original *http.Request
	req      http.Request // what base gets
	trace    httptrace.ClientTrace
	body     watchedBody
	withheld bool // req lacks the means of resending that original has

	traced     atomic.Bool // base has asked for a connection
	connected  atomic.Bool // and has got one
	answered   atomic.Bool // some response has begun
	streamOpen atomic.Bool // HTTP/2 headers have gone out, and no response to them has begun

	// These are for a request without a body; see http2.go.
	mu     sync.Mutex
	conn   net.Conn
	cancel context.CancelCauseFunc
}

func newSending(base http.RoundTripper, req *http.Request, body io.ReadCloser) *sending {
	s := &sending{base: base, original: req}
	s.trace.GetConn = func(string) { s.traced.Store(true) }
	// GotConn comes before the first write, and before RoundTrip returns. The
	// hooks that report writes do neither: HTTP/2 can write after a timeout.
	s.trace.GotConn = s.gotConn

	ctx, getBody := req.Context(), req.GetBody
	if direct, isDirect := base.(*http.Transport); !isDirect || mayUseHTTP2(direct, req.URL) {
		s.trace.WroteHeaderField = s.wroteHeaderField
		s.trace.GotFirstResponseByte = s.gotResponse
		if HasBody(req) {
			s.body.ReadCloser = body
			body, getBody = &s.body, s.guardGetBody(direct)
		} else {
			ctx, getBody = s.guardBodiless(ctx, isDirect), nil
		}
	}
	s.req = *req.WithContext(httptrace.WithClientTrace(ctx, &s.trace))
	s.req.Body, s.req.GetBody = body, getBody
	if _, key := Key(req.Header); key == "" {
		s.req.Header = withoutBlankKeys(req.Header)
	}
	return s
}

func (s *sending) run() (resp *http.Response, unsent bool, err error) {
	resp, err = Send(s.base, &s.req)
	if err != nil {
		if s.cancel != nil {
			err = s.stopped(err)
		}
		return nil, s.unsent(err), err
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
// has failed with err.
func (s *sending) unsent(err error) bool {
	connected, watched := s.connected.Load(), s.body.ReadCloser != nil
	switch {
	case !connected && (s.traced.Load() || isDialError(err)):
		return true
	case isRefusedStream(err):
		return !s.answered.Load()
	case watched:
		// A server may act on headers alone, if it has them.
		headersAhead := s.streamOpen.Load() || connected && s.original.Header.Get("Expect") != ""
		return !headersAhead && s.body.seal()
	case connected:
		return false
	}
	// The base never asked net/http for a connection. That is middleware which
	// refused, unless the error is that of a transport which reports nothing.
	var other *url.Error
	if errors.As(err, &other) {
		if u, parseErr := url.Parse(other.URL); parseErr == nil && Address(u) != Address(s.original.URL) {
			return true
		}
	}
	return !IsTimeout(err) && !isConnectionFailure(err) && !errors.Is(err, context.Canceled)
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

package exchange

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
)

// net/http resends an HTTP/2 request of any method in three cases. After a
// GOAWAY or a REFUSED_STREAM, the server did not take it (RFC 9113, section
// 8.7). After a PROTOCOL_ERROR, it may have. No hook tells the three apart, but
// if a request has a body and no GetBody, net/http returns an error that names
// the cause. This file arranges for that error wherever it can, and elsewhere
// stops any resend that could follow a PROTOCOL_ERROR.

var errStreamEnded = errors.New("http2: the server ended the stream without an answer")

// mayUseHTTP2 reports whether a request for u may go by HTTP/2. base is nil
// behind middleware.
func mayUseHTTP2(base *http.Transport, u *url.URL) bool {
	return u.Scheme != "http" || base != nil && base.Protocols != nil && base.Protocols.UnencryptedHTTP2()
}

// isRefusedStream reports whether net/http says that a server did not take a request.
func isRefusedStream(err error) bool {
	return anyCause(err, func(cause error) bool {
		text := strings.TrimPrefix(cause.Error(), "http2: Transport: cannot retry err [")
		return strings.HasPrefix(text, "stream error: ") && strings.Contains(text, "; REFUSED_STREAM") ||
			strings.HasPrefix(text, "http2: Transport received ") && strings.Contains(text, "GOAWAY") ||
			text == "net/http: cannot rewind body after connection loss" // which it tries only where a resend is safe
	})
}

// guardGetBody returns the GetBody to send with a request that has a body.
func (s *sending) guardGetBody(direct *http.Transport) func() (io.ReadCloser, error) {
	if s.original.GetBody == nil {
		return nil
	}
	if s.withheld = mayUseHTTP2(direct, s.original.URL); s.withheld {
		return nil
	}
	return func() (io.ReadCloser, error) {
		if s.streamOpen.Load() || !s.body.take() { // the middleware hid unencrypted HTTP/2
			return nil, errStreamEnded
		}
		return s.original.GetBody()
	}
}

// guardBodiless returns the context for a request without a body. To send it
// with an empty one would lose its "content-length: 0", which servers rely on.
//
// Where net/http gets s.req itself, that is given a body once its headers are
// settled. Middleware may pass on a copy, so there the request is canceled as it
// moves to another connection, which it must after a PROTOCOL_ERROR.
func (s *sending) guardBodiless(ctx context.Context, direct bool) context.Context {
	if s.withheld = direct && s.original.Cancel == nil; s.withheld { //nolint:staticcheck // http.Client.Timeout sets it
		return &orderedContext{ctx, s}
	}
	ctx, s.cancel = context.WithCancelCause(ctx)
	return ctx
}

// spentBody stands in a request whose headers have ended its stream. Nothing reads it.
var spentBody = io.NopCloser(strings.NewReader(""))

func (s *sending) wroteHeaderField(name string, _ []string) {
	if name != ":authority" { // HTTP/2's first, which comes before any byte is written
		return
	}
	s.streamOpen.Store(true)
	if s.withheld && !HasBody(s.original) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.original.Context().Err() == nil {
			s.req.Body = spentBody
		}
	}
}

// An orderedContext puts wroteHeaderField's write before net/http's reads of the
// request. RoundTrip leaves the goroutine that calls the hook behind only when
// the context ends, and then it first asks for the context's error.
type orderedContext struct {
	context.Context
	sending *sending
}

func (c *orderedContext) Err() error {
	c.sending.mu.Lock()
	defer c.sending.mu.Unlock()
	return c.Context.Err()
}

func (s *sending) gotConn(info httptrace.GotConnInfo) {
	s.connected.Store(true)
	if s.cancel == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.streamOpen.Load() && info.Conn != s.conn {
		s.cancel(errStreamEnded)
	}
	s.conn = info.Conn
}

func (s *sending) gotResponse() {
	s.answered.Store(true)
	s.streamOpen.Store(false)
}

// stopped ends the context of a request that failed with err, and returns the
// error to report.
func (s *sending) stopped(err error) error {
	defer s.cancel(nil)
	if cause := context.Cause(s.req.Context()); errors.Is(cause, errStreamEnded) {
		return cause
	}
	return err
}

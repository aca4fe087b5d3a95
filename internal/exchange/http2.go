package exchange

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/textproto"
	"net/url"
	"strings"
)

// net/http resends an HTTP/2 request of any method in three cases. After a
// GOAWAY or a REFUSED_STREAM, the server did not take it (RFC 9113, section
// 8.7). After a PROTOCOL_ERROR, it may have. No hook tells the three apart, so
// this file has two defenses.
//
// The first makes the request one that net/http cannot resend: it has a body and
// no GetBody. net/http then returns an error that names the cause, and sendOnce
// resends where that is safe.
//
// The second is for when the first fails, as when middleware sets its own
// GetBody. After a PROTOCOL_ERROR net/http must use another connection, so the
// request is stopped when it moves to one. That stops the resend after a GOAWAY too.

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

// guard sets up both defenses in s.req, and returns the context for it. direct
// is the base transport, or nil if that is middleware.
func (s *sending) guard(ctx context.Context, direct *http.Transport) context.Context {
	s.trace.WroteHeaderField = s.wroteHeaderField
	s.trace.GotFirstResponseByte = s.gotResponse
	s.trace.Got1xxResponse = s.gotInterimResponse

	if !HasBody(s.original) {
		s.req.GetBody = nil
		if s.ctx, s.cancel = context.WithCancelCause(ctx); direct == nil {
			return s.ctx
		}
		s.cannotResend = true // see wroteHeaderField
		s.moveCancelChannel()
		return &orderedContext{s.ctx, s}
	}

	s.body.ReadCloser, s.req.Body = s.req.Body, &s.body
	if !mayUseHTTP2(direct, s.original.URL) {
		if s.original.GetBody != nil {
			s.req.GetBody = s.getBody
		}
		return ctx
	}
	s.cannotResend, s.req.GetBody = s.original.GetBody != nil, nil
	if direct == nil {
		s.ctx, s.cancel = context.WithCancelCause(ctx)
		return s.ctx
	}
	return ctx
}

// getBody is for middleware over plain HTTP, which may hide unencrypted HTTP/2.
func (s *sending) getBody() (io.ReadCloser, error) {
	if s.streamOpen.Load() || !s.body.take() {
		return nil, errStreamEnded
	}
	return s.original.GetBody()
}

// emptyBody is never read: the request's headers have already ended its stream.
var emptyBody = io.NopCloser(strings.NewReader(""))

// wroteHeaderField notes that an HTTP/2 stream has begun. For the first defense,
// it gives a body to a request that has none. To do that any earlier would cost
// the request its "content-length: 0", which servers demand. It works only while
// net/http keeps s.req itself and not a copy; otherwise the second defense applies.
func (s *sending) wroteHeaderField(name string, _ []string) {
	if name != ":authority" { // HTTP/2's first, which comes before any byte is written
		return
	}
	s.streamOpen.Store(true)
	if s.cannotResend && !HasBody(s.original) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.ctx.Err() == nil {
			s.req.Body = emptyBody
		}
	}
}

// An orderedContext keeps wroteHeaderField's write from racing with net/http's
// reads of the request. RoundTrip waits for the goroutine that calls the hook
// unless the context ends, and then it calls Err before it reads the request.
type orderedContext struct {
	context.Context
	sending *sending
}

func (c *orderedContext) Err() error {
	c.sending.mu.Lock()
	defer c.sending.mu.Unlock()
	return c.Context.Err()
}

// moveCancelChannel makes the request's Cancel channel, which http.Client.Timeout
// sets, end s.ctx. If net/http saw the channel, it would bypass the orderedContext.
//
//nolint:staticcheck // the field is deprecated, and still in use
func (s *sending) moveCancelChannel() {
	s.req.Cancel = nil
	if s.original.Cancel == nil {
		return
	}
	go func() {
		select {
		case <-s.original.Cancel:
			s.cancel(nil)
		case <-s.ctx.Done():
		}
	}()
}

func (s *sending) gotResponse() {
	s.answered.Store(true)
	s.wasOpen.Store(s.streamOpen.Swap(false))
}

// gotInterimResponse undoes gotResponse, since a reset can follow a 1xx.
func (s *sending) gotInterimResponse(int, textproto.MIMEHeader) error {
	if s.wasOpen.Load() {
		s.streamOpen.Store(true)
	}
	return nil
}

// stopIfMoved is the second defense. conn is what the request is about to be written to.
func (s *sending) stopIfMoved(conn net.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.streamOpen.Load() || conn == s.conn {
		s.conn = conn
		return
	}
	s.stopped.Store(true)
	if s.cancel != nil {
		s.cancel(errStreamEnded)
	}
	// HTTP/1 writes a request even if its context has ended.
	secure, isTLS := conn.(*tls.Conn)
	if s.cancel == nil || isTLS && secure.ConnectionState().NegotiatedProtocol != "h2" {
		_ = conn.Close()
	}
}

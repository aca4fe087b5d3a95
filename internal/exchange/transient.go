package exchange

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"syscall"
)

// IsTransientStatus reports whether the failure that status stands for may pass by itself.
func IsTransientStatus(status int) bool {
	switch status {
	case http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusInternalServerError,
		http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return true
	}
	return 520 <= status && status <= 524 // a CDN cannot reach the server behind it
}

// IsTransientError reports whether err is a timeout, or a connection's failure
// that may pass by itself.
func IsTransientError(err error) bool {
	return !IsLasting(err) && (IsTimeout(err) || isConnectionFailure(err))
}

// UnusableError is a success whose body cannot be used. Whatever caused that,
// it is not transient.
type UnusableError struct{ Err error }

func (e *UnusableError) Error() string { return e.Err.Error() }
func (e *UnusableError) Unwrap() error { return e.Err }

// IsLasting picks out failures that look like those of a connection, and that
// no retry mends.
func IsLasting(err error) bool {
	if errors.Is(err, context.Canceled) {
		return true
	}
	return anyCause(err, func(cause error) bool {
		switch cause := cause.(type) { //nolint:errorlint // anyCause unwraps
		case *UnusableError, *tls.CertificateVerificationError, *net.AddrError, *net.ParseError, net.UnknownNetworkError:
			return true
		case *net.DNSError:
			return cause.IsNotFound
		case *net.OpError:
			// These are crypto/tls's alerts. Only one blames neither side's setup.
			isAlert := cause.Op == "remote error" || cause.Op == "local error"
			return isAlert && !strings.HasSuffix(cause.Error(), "tls: internal error")
		}
		return false
	})
}

// IsTimeout reports whether any error in err says that it is a timeout.
func IsTimeout(err error) bool {
	return anyCause(err, func(cause error) bool {
		timeout, ok := cause.(interface{ Timeout() bool })
		return ok && timeout.Timeout()
	})
}

func isConnectionFailure(err error) bool {
	return anyCause(err, func(cause error) bool {
		switch cause.(type) { //nolint:errorlint // anyCause unwraps
		case *net.OpError, *net.DNSError:
			return true
		}
		if slices.Contains(connectionErrors, cause) {
			return true
		}
		text := cause.Error()
		if strings.HasPrefix(text, "stream error: ") {
			return slices.ContainsFunc(passingResets, func(code string) bool { return strings.Contains(text, code) })
		}
		return slices.ContainsFunc(proxyRefusals, func(reason string) bool { return strings.EqualFold(text, reason) }) ||
			slices.ContainsFunc(connectionTexts, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
	})
}

// On losing an HTTP/2 connection, net/http can close a body and then try to send it on another.
var connectionErrors = []error{
	io.EOF, io.ErrUnexpectedEOF, net.ErrClosed, http.ErrBodyReadAfterClose, errStreamEnded,
	syscall.ECONNREFUSED, syscall.ECONNRESET, syscall.ECONNABORTED, syscall.EPIPE,
}

// connectionTexts begin the connection failures for which net/http exports
// neither a type nor a value.
var connectionTexts = []string{
	"http: server closed idle connection",
	"http: unexpected EOF reading trailer",
	"http: suspiciously long trailer", // cut off within one
	"net/http: cannot rewind body after connection loss",
	"net/http: HTTP/1.x transport connection broken: malformed", // cut off within a header line
	"http2: server sent GOAWAY",
	"http2: Transport received",
	"http2: Transport: cannot retry err",
	"http2: client conn",
	"connection error: ", // HTTP/2's, which ends all the streams on a connection
}

// proxyRefusals are the reasons that proxies give with a 502, 503 or 504 to
// CONNECT. net/http's error is that text and nothing else.
var proxyRefusals = []string{
	"Bad Gateway", "Proxy Error", "Service Unavailable", "Service Temporarily Unavailable", "Gateway Timeout", "Gateway Time-out",
}

// passingResets are the HTTP/2 error codes that find no fault with the request.
var passingResets = []string{"; NO_ERROR", "; INTERNAL_ERROR", "; REFUSED_STREAM", "; CANCEL", "; ENHANCE_YOUR_CALM"}

// anyCause reports whether match holds for err or anything in its tree.
// errors.As would stop at the first error of a type, such as the outer of two
// net.OpErrors.
func anyCause(err error, match func(error) bool) bool {
	if err == nil {
		return false
	}
	if match(err) {
		return true
	}
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		return slices.ContainsFunc(joined.Unwrap(), func(cause error) bool { return anyCause(cause, match) })
	}
	return anyCause(errors.Unwrap(err), match)
}

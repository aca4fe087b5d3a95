package feign

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"syscall"

	"github.com/retry/retry/internal/argument"
	"github.com/retry/retry/rules"
)

// StatusIn matches a [*StatusError] with one of codes. It panics if there is
// none, or one that is not from 400 to 599.
func StatusIn(codes ...int) rules.Rule {
	argument.Given("feign.StatusIn", "codes", len(codes) > 0)
	for _, code := range codes {
		argument.AtLeast("feign.StatusIn", "one of codes", code, 400)
		argument.AtMost("feign.StatusIn", "one of codes", code, 599)
	}
	codes = slices.Clone(codes)
	return rules.ErrorAs(func(e *StatusError) bool { return slices.Contains(codes, e.StatusCode) }).
		Described(fmt.Sprintf("on status %v", codes))
}

// Transient matches failures that may pass by themselves: connection failures,
// timeouts, and the statuses 408, 429, 500, 502, 503 and 504. It does not match
// certificate failures, unknown hosts or malformed requests.
func Transient() rules.Rule {
	return rules.If(isTransient).Described("on transient HTTP failures")
}

func isTransient(err error) bool {
	var status *StatusError
	if errors.As(err, &status) {
		switch status.StatusCode {
		case http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusInternalServerError,
			http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
			return true
		}
		return false
	}
	return !isLasting(err) && (isTimeout(err) || isConnectionFailure(err))
}

// isLasting picks out failures that look like those of a connection, and that
// no retry mends.
func isLasting(err error) bool {
	if errors.Is(err, context.Canceled) {
		return true
	}
	return anyCause(err, func(cause error) bool {
		switch cause := cause.(type) { //nolint:errorlint // anyCause unwraps
		case *unusableError, *tls.CertificateVerificationError, *net.AddrError, *net.ParseError, net.UnknownNetworkError:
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

func isTimeout(err error) bool {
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
		return slices.ContainsFunc(connectionTexts, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
	})
}

var connectionErrors = []error{
	io.EOF, io.ErrUnexpectedEOF, net.ErrClosed, errReaderClosed,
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

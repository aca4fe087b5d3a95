package feign

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/retry/retry/internal/exchange"
)

var (
	// ErrUnsafeToResend is in the error of a request that was not sent again
	// because it may have been applied already, or because its body is gone.
	// Only in the first case is the error marked with retry.Permanent.
	ErrUnsafeToResend = exchange.ErrUnsafe

	// ErrInProgress is in the error of a request with an idempotency key that
	// was answered with 409, where an earlier request with that key may be the
	// cause. It is transient, and the outcome is unknown: ask again with the same key.
	ErrInProgress = exchange.ErrInProgress

	// ErrResponseTooLarge is in the error of a response above the limit that
	// [WithMaxResponseSize] sets.
	ErrResponseTooLarge = exchange.ErrTooLarge
)

// StatusError is a response with a status of 400 or more or, in a declarative
// client, a redirect that was not followed.
type StatusError struct {
	// Method is that of the request.
	Method string
	// URL is that of the request, without user info, query and fragment.
	URL string
	// StatusCode is the response's status, such as 503.
	StatusCode int
	// Header holds the response's headers.
	Header http.Header
	// Body is the start of the response's body: what came within half a
	// second, up to 64 KiB.
	Body []byte
}

// Error returns the method, the URL and the status, and nothing else that the
// server sent.
func (e *StatusError) Error() string {
	status := strings.TrimSpace(strconv.Itoa(e.StatusCode) + " " + http.StatusText(e.StatusCode))
	if e.URL == "" {
		return status
	}
	return e.Method + " " + e.URL + ": " + status
}

// decodedError is an error decoder's error, in which rules still find the status.
type decodedError struct {
	error
	status *StatusError
}

func (e *decodedError) Unwrap() []error { return []error{e.error, e.status} }

// timeoutError keeps Timeout true on an error that has been wrapped, as
// url.Error asks only the error that is directly inside it.
type timeoutError struct{ error }

func (e *timeoutError) Unwrap() error { return e.error }
func (*timeoutError) Timeout() bool   { return true }

package grpcretry

import (
	"context"
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/retry/retry"
	"github.com/retry/retry/attempt"
	"github.com/retry/retry/internal/driver"
	"github.com/retry/retry/internal/exchange"
)

// ErrUnsafeToResend is found in the error of a call that may have been applied,
// and so was not sent again. No outer policy, worker or task retries that error
// either. It is the same value as feign.ErrUnsafeToResend.
var ErrUnsafeToResend = exchange.ErrUnsafe

// callError returns the error of a call that d has ended, with a gRPC status.
func callError(ctx context.Context, d driver.Decision) error {
	if _, plain := d.Err.(statusError); plain || d.Err == nil { //nolint:errorlint // a wrapped status needs the work below
		return d.Err
	}
	s := statusIn(d.Err)
	switch {
	case d.Outcome == attempt.Canceled:
		s = status.New(status.FromContextError(ctx.Err()).Code(), d.Err.Error())
	case s != nil:
	case errors.Is(d.Err, retry.ErrHeld):
		s = status.New(codes.Unavailable, d.Err.Error())
	default:
		s = status.FromContextError(d.Err)
	}
	return &failedCallError{d.Err, s}
}

// A failedCallError keeps a server's message as it was sent. Given only a
// wrapped status, status.FromError would put the wrapper's text in its place.
type failedCallError struct {
	error
	status *status.Status
}

func (e *failedCallError) Unwrap() error              { return e.error }
func (e *failedCallError) GRPCStatus() *status.Status { return e.status }

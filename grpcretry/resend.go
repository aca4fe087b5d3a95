package grpcretry

import (
	"context"
	"math"
	"strconv"
	"strings"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/retry/retry/attempt"
	"github.com/retry/retry/internal/driver"
	"github.com/retry/retry/internal/exchange"
)

// A call is one RPC through all its attempts, unary or streaming.
type call struct {
	driver.Call
	callOptions
	method   string
	failures int
	resent   bool // an attempt has followed one that reached a server
}

// A result is how an attempt ended.
type result struct {
	err     error
	trailer metadata.MD
	unsent  bool // it is known not to have reached a server
}

// finish tells the policy all that gRPC knows of an attempt: whether the call is
// safe to send again, and when the server wants it.
func (c *call) finish(ctx context.Context, r result, verdict driver.Verdict) driver.Decision {
	if r.err == nil {
		return c.Finish(ctx, nil, verdict)
	}
	c.failures++
	err, s := r.err, statusIn(r.err)
	if s.Code() == codes.DeadlineExceeded {
		err = driver.Mark(err, driver.Marks{Timeout: true})
	}
	wait, forbidden := pushback(r.trailer)
	if wait = max(wait, retryDelay(s)); wait > 0 {
		err = driver.ServerHint(err, wait)
	}
	// gRPC also spends its attempts on finding no connection, which loads no server.
	spent := !r.unsent && builtInRetriesExhausted(r.err)
	unsafe := !r.unsent && !c.repeatable()
	if forbidden || spent || unsafe {
		verdict |= driver.Final
	}
	if unsafe && !isRefusal(s.Code()) {
		err = c.markUnsafe(err)
	}

	d := c.Finish(ctx, err, verdict)
	switch {
	case unsafe && isRefusal(s.Code()) && d.Retryable:
		// Other refusals stay unmarked, so that an outer policy may start over,
		// as it does after a conflict.
		d.Err = c.markUnsafe(d.Err)
	case !unsafe && d.Outcome == attempt.Rejected && (spent || forbidden && d.Retryable):
		// The default policy does not retry what an inner one gave up on.
		d.Err = driver.GaveUp(attempt.Exhausted, c.failures, d.Err, nil, nil)
	case d.Outcome == attempt.Retrying && !r.unsent && !c.resent:
		c.perAttempt, c.resent = withoutBuiltInRetries(c.perAttempt), true
	}
	return d
}

func (c *call) markUnsafe(err error) error {
	return exchange.Unsafe(err, c.method+" may have been applied, and is not declared idempotent")
}

// repeatable reports whether the call does no more harm twice than once.
func (c *call) repeatable() bool {
	return c.resendAllowed || idempotencyOf(c.method) != descriptorpb.MethodOptions_IDEMPOTENCY_UNKNOWN
}

// idempotencyOf returns what the proto declares of a method such as
// "/shop.Orders/Get". Generated code registers its proto when it is imported.
func idempotencyOf(method string) descriptorpb.MethodOptions_IdempotencyLevel {
	name := strings.Replace(strings.TrimPrefix(method, "/"), "/", ".", 1)
	found, err := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(name))
	if err != nil {
		return descriptorpb.MethodOptions_IDEMPOTENCY_UNKNOWN
	}
	options, _ := found.Options().(*descriptorpb.MethodOptions)
	return options.GetIdempotencyLevel()
}

// isRefusal reports whether a code is the server's answer to the request, as
// HTTP's client errors are. After any other, the outcome is unknown.
func isRefusal(code codes.Code) bool {
	switch code {
	case codes.InvalidArgument, codes.NotFound, codes.AlreadyExists, codes.PermissionDenied, codes.FailedPrecondition,
		codes.Aborted, codes.OutOfRange, codes.Unimplemented, codes.Unauthenticated:
		return true
	default:
		return false
	}
}

// pushback reads a trailer as grpc-go does: anything but one number that is not
// negative forbids a retry.
func pushback(trailer metadata.MD) (wait time.Duration, forbidden bool) {
	values := trailer["grpc-retry-pushback-ms"]
	if len(values) == 0 {
		return 0, false
	}
	ms, err := strconv.ParseInt(values[0], 10, 64)
	if err != nil || ms < 0 || len(values) > 1 {
		return 0, true
	}
	return time.Duration(min(ms, math.MaxInt32)) * time.Millisecond, false
}

// retryDelay returns the wait that a RetryInfo in s asks for, or 0.
func retryDelay(s *status.Status) time.Duration {
	for _, detail := range s.Details() {
		if info, ok := detail.(*errdetails.RetryInfo); ok {
			return info.GetRetryDelay().AsDuration()
		}
	}
	return 0
}

// builtInRetriesExhausted reports whether gRPC has already made all the attempts
// that its service config allows. Only the text says so. A server's message
// cannot pass for it, as that follows "rpc error".
func builtInRetriesExhausted(err error) bool {
	if _, plain := err.(statusError); plain { //nolint:errorlint // gRPC wraps the status to say it
		return false
	}
	own, _, _ := strings.Cut(err.Error(), "rpc error")
	return strings.Contains(own, "max retries exhausted")
}

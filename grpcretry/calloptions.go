package grpcretry

import (
	"slices"

	"google.golang.org/grpc"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/argument"
)

// AllowResend lets a call be retried and hedged, though its method is not
// declared idempotent. It suits a method that only reads, and a request that has
// an idempotency key which the server honors.
func AllowResend() grpc.CallOption { return allowResend{} }

type allowResend struct{ grpc.EmptyCallOption }

// UsePolicy makes a call follow policy, in place of the interceptor's. It panics
// if policy is nil.
func UsePolicy(policy *retry.Policy) grpc.CallOption {
	argument.Given("grpcretry.UsePolicy", "policy", policy != nil)
	return usePolicy{policy: policy}
}

type usePolicy struct {
	grpc.EmptyCallOption
	policy *retry.Policy
}

// callOptions are those of one call, sorted by who acts on them.
type callOptions struct {
	policy        *retry.Policy
	resendAllowed bool
	onFinish      []func(error)     // gRPC would call these for each attempt, and promises once
	perAttempt    []grpc.CallOption // must not be changed: it may be the caller's slice
}

func (o *callOptions) read(opts []grpc.CallOption) {
	for _, opt := range opts {
		switch opt := opt.(type) {
		case allowResend:
			o.resendAllowed = true
		case usePolicy:
			o.policy = opt.policy
		case grpc.OnFinishCallOption:
			o.onFinish = append(o.onFinish, opt.OnFinish)
		}
	}
	if o.perAttempt = opts; o.onFinish != nil {
		o.perAttempt = slices.DeleteFunc(slices.Clone(opts), func(opt grpc.CallOption) bool {
			_, taken := opt.(grpc.OnFinishCallOption)
			return taken
		})
	}
}

// finished tells the caller's OnFinish options that the call has ended.
func (o *callOptions) finished(err error) {
	for _, f := range o.onFinish {
		f(err)
	}
}

// withoutBuiltInRetries returns opts for an attempt that gRPC does not retry by
// itself, whatever its service config says: with no buffer, it cannot replay the
// request.
func withoutBuiltInRetries(opts []grpc.CallOption) []grpc.CallOption {
	return append(slices.Clip(opts), grpc.MaxRetryRPCBufferSize(0))
}

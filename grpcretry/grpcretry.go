// Package grpcretry retries the calls of a gRPC client under a policy.
//
//	conn, err := grpc.NewClient(target, credentials,
//		grpc.WithChainUnaryInterceptor(grpcretry.UnaryClientInterceptor(policy)),
//		grpc.WithChainStreamInterceptor(grpcretry.StreamClientInterceptor(policy)))
//
// A policy that names no errors retries what [Transient] matches. Whatever it
// names, a call is sent again only if that is safe:
//
//   - its method's proto sets idempotency_level to IDEMPOTENT or NO_SIDE_EFFECTS,
//   - it has the option [AllowResend], or
//   - it never reached a server.
//
// A server's pushback and RetryInfo set the least wait. Every error has a gRPC
// status, which is the last attempt's own unless the caller's context ended.
package grpcretry

import (
	"cmp"
	"time"

	"google.golang.org/grpc"

	"github.com/retry/retry"
	"github.com/retry/retry/hedge"
	"github.com/retry/retry/internal/argument"
	"github.com/retry/retry/internal/driver"
	"github.com/retry/retry/internal/health"
	"github.com/retry/retry/internal/opaque"
)

// maxHint is the longest wait that a server can ask for and get.
const maxHint = time.Minute

// UnaryClientInterceptor returns an interceptor that retries unary calls under
// policy, or under [retry.Default] if that is nil. Interceptors after it in a
// chain run for each attempt, and those before it once for the call.
func UnaryClientInterceptor(policy *retry.Policy, options ...Option) grpc.UnaryClientInterceptor {
	return newInterceptor("grpcretry.UnaryClientInterceptor", policy, options).unary
}

// StreamClientInterceptor returns an interceptor that retries streams under
// policy, or under [retry.Default] if that is nil.
//
// A server stream is retried until the caller has its first message, or its
// header. A stream on which the client sends many messages is retried only until
// it is open. The policy's attempt timeout bounds the opening, and the wait for
// the first message, and nothing after that. Streams are not hedged.
func StreamClientInterceptor(policy *retry.Policy, options ...Option) grpc.StreamClientInterceptor {
	return newInterceptor("grpcretry.StreamClientInterceptor", policy, options).stream
}

// An Option changes a default of an interceptor.
type Option struct{ apply func(*interceptor) }

// WithHedge hedges unary calls that are idempotent or have [AllowResend], while
// their target is healthy. Each method of each target learns its own delay, and
// has its own budget. It panics if h is nil.
func WithHedge(h *hedge.Hedger) Option {
	argument.Given("grpcretry.WithHedge", "h", h != nil)
	return Option{func(i *interceptor) { i.hedger = h }}
}

// WithoutProtection makes every retry that the policy allows. By default, where
// the policy has no [retry.Dependency], an interceptor keeps one for each target,
// which holds retries, and never a first attempt, while the target is failing.
func WithoutProtection() Option {
	return Option{func(i *interceptor) { i.unprotected = true }}
}

type interceptor struct {
	policy      *retry.Policy
	hedger      *hedge.Hedger
	unprotected bool
	targets     health.Table[target]
}

func newInterceptor(fn string, policy *retry.Policy, options []Option) *interceptor {
	i := &interceptor{policy: cmp.Or(policy, retry.Default())}
	for _, option := range options {
		argument.Given(fn, "each option", option.apply != nil)
		option.apply(i)
	}
	return i
}

var transientFilter = opaque.Reveal(Transient())

// driverOptions returns what a call to cc brings to its policy.
func (i *interceptor) driverOptions(cc *grpc.ClientConn) driver.Options {
	options := driver.Options{Filter: transientFilter, MaxHint: maxHint}
	if !i.unprotected {
		options.Dependency = i.targets.For(targetOf(cc))
	}
	return options
}

type target string

func (t target) String() string { return string(t) }

// targetOf allows for the nil connection with which tests call an interceptor.
func targetOf(cc *grpc.ClientConn) target {
	if cc == nil {
		return ""
	}
	return target(cc.Target())
}

package feign

import (
	"context"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/argument"
)

type (
	policyKey struct{}
	resendKey struct{}
)

// UsePolicy returns a context whose requests follow policy, in place of that
// of their transport, client or method.
func UsePolicy(ctx context.Context, policy *retry.Policy) context.Context {
	argument.Given("feign.UsePolicy", "policy", policy != nil)
	return context.WithValue(ctx, policyKey{}, policy)
}

// AllowResend returns a context whose requests may be sent again whatever their
// method, as suits a POST that only searches. Use it for that request alone.
func AllowResend(ctx context.Context) context.Context {
	return context.WithValue(ctx, resendKey{}, true)
}

func policyIn(ctx context.Context) *retry.Policy {
	policy, _ := ctx.Value(policyKey{}).(*retry.Policy)
	return policy
}

func resendAllowed(ctx context.Context) bool { return ctx.Value(resendKey{}) == true }

func withoutResend(ctx context.Context) context.Context {
	return context.WithValue(ctx, resendKey{}, false)
}

package core_test

import (
	"context"
	"testing"
	"time"

	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/circuitbreaker"
	"github.com/sony/gobreaker/v2"

	"github.com/retry/retry"
	"github.com/retry/retry/retrytest"
	"github.com/retry/retry/weather"
)

// BenchmarkHealthyDependency times what each guard adds to a call that succeeds.
// Parallel callers share one.
func BenchmarkHealthyDependency(b *testing.B) {
	ctx, op, policy := b.Context(), func(context.Context) error { return nil }, setup{}.policy()
	spared := policy.WithDependency(retry.NewDependency("service"))
	breaker := gobreaker.NewCircuitBreaker[struct{}](gobreaker.Settings{})
	executor := failsafe.With(circuitbreaker.NewWithDefaults[any]())
	bare := func() error { return policy.Do(ctx, op) }
	inBreaker := func() (struct{}, error) { return struct{}{}, bare() } //nolint:unparam // gobreaker needs a result

	for _, c := range []struct {
		name string
		call func() error
	}{
		{"bare", bare},
		{"retry", func() error { return spared.Do(ctx, op) }},
		{"gobreaker", func() error { _, err := breaker.Execute(inBreaker); return err }},
		{"failsafe", func() error { return executor.Run(bare) }},
	} {
		b.Run("serial/by="+c.name, func(b *testing.B) { measure(b, c.call) })
		b.Run("parallel/by="+c.name, func(b *testing.B) { measureParallel(b, func() func() error { return c.call }) })
	}
}

func BenchmarkSimulate(b *testing.B) {
	policy := retry.Default().WithAttemptTimeout(time.Second).WithDependency(retry.NewDependency("service"))
	b.Run("all_weathers/by=retry", func(b *testing.B) {
		attempts := 0
		for b.Loop() {
			for _, w := range weather.All() {
				r := retrytest.Simulate(policy, w)
				attempts += r.Attempts + r.Held
			}
		}
		b.ReportMetric(float64(attempts)/b.Elapsed().Seconds(), "attempts/s")
	})
}

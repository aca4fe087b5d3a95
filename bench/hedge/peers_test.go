// Package hedge_test compares package hedge with failsafe-go's hedge policy.
package hedge_test

import (
	"context"
	"testing"
	"time"

	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/hedgepolicy"

	"github.com/retry/retry/hedge"
)

type operation = func(context.Context) (int, error)

// A contender hedges op after delay, or after one that it learns if delay is 0.
var contenders = []struct {
	name string
	wrap func(delay time.Duration, op operation) operation
}{
	{"retry", func(delay time.Duration, op operation) operation {
		h := hedge.New()
		if delay > 0 {
			h = hedge.New(hedge.WithDelay(delay))
		}
		return hedge.Wrap(h, op)
	}},
	{"failsafe", func(delay time.Duration, op operation) operation {
		builder := hedgepolicy.NewBuilderWithDelayQuantile[int](0.95, 500, 20)
		if delay > 0 {
			builder = hedgepolicy.NewBuilderWithDelay[int](delay)
		}
		executor := failsafe.With(builder.CancelIf(func(_ int, err error) bool { return err == nil }).Build())
		run := func(e failsafe.Execution[int]) (int, error) { return op(e.Context()) }
		return func(ctx context.Context) (int, error) {
			if ctx == context.Background() { // the executor has that one, and need not be copied
				return executor.GetWithExecution(run)
			}
			return executor.WithContext(ctx).GetWithExecution(run)
		}
	}},
}

func BenchmarkNoHedgeNeeded(b *testing.B) {
	for _, c := range []struct {
		name  string
		delay time.Duration
	}{{"fixed_delay", time.Second}, {"learned_delay", 0}} {
		for _, contender := range contenders {
			b.Run(c.name+"/by="+contender.name, func(b *testing.B) {
				call := contender.wrap(c.delay, func(context.Context) (int, error) { return 1, nil })
				b.ReportAllocs()
				for b.Loop() {
					if _, err := call(context.Background()); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}

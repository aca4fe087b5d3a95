package core_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/sdk/metric"
	"pgregory.net/rapid"

	"github.com/retry/retry"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/listeners"
	"github.com/retry/retry/otelretry"
	"github.com/retry/retry/retrytest"
	"github.com/retry/retry/rules"
)

func alone(b *testing.B, name string, call func() error) {
	b.Run(name+"/by=retry", func(b *testing.B) { measure(b, call) })
}

// BenchmarkFeature times calls that fail once, with no wait, and then succeed.
func BenchmarkFeature(b *testing.B) {
	ctx, plain, op := b.Context(), setup{}.policy(), flaky(1, errBusy)
	under := func(p *retry.Policy) func() error { return func() error { return p.Do(ctx, op) } }
	value := func(ctx context.Context) (int, error) { return 1, op(ctx) }
	wrapped := retry.Wrap(plain, func(ctx context.Context, n int) (int, error) { return n, op(ctx) })

	alone(b, "Do", under(plain))
	alone(b, "DoValue", func() error { _, err := retry.DoValue(ctx, plain, value); return err })
	alone(b, "Wrap", func() error { _, err := wrapped(ctx, 1); return err })
	alone(b, "DoAsync", func() error { return <-plain.DoAsync(ctx, op) })
	alone(b, "Step", func() error {
		var state retry.State
		plain.Step(ctx, &state, op)
		return plain.Step(ctx, &state, op).Err
	})
	alone(b, "Step_through_JSON", func() error {
		var state retry.State
		plain.Step(ctx, &state, op)
		stored, _ := json.Marshal(state)
		if err := json.Unmarshal(stored, &state); err != nil {
			return err
		}
		return plain.Step(ctx, &state, op).Err
	})
	alone(b, "listener", under(plain.WithListener(func(context.Context, listeners.Event) {})))
	alone(b, "Log", under(plain.WithListener(listeners.Log(slog.New(slog.NewJSONHandler(io.Discard, nil))))))
	meters := metric.NewMeterProvider(metric.WithReader(metric.NewManualReader()))
	alone(b, "otelretry", under(plain.Named("bench").WithListener(otelretry.Listener(otelretry.WithMeterProvider(meters)))))
	alone(b, "budget", under(plain.WithBudget(retry.NewBudget(1, 100))))
	alone(b, "dependency", under(plain.WithDependency(retry.NewDependency("service"))))
	alone(b, "MaxInFlight", under(plain.WithDependency(retry.NewDependency("service", retry.MaxInFlight(8)))))
	alone(b, "MaxAttemptsOn", under(plain.Only(rules.MaxAttemptsOn(rules.ErrorIn(errBusy), 3))))
	alone(b, "Until", func() error { _, err := retry.Until(ctx, plain, value, func(int) bool { return true }); return err })
	alone(b, "attempt_timeout", under(plain.WithAttemptTimeout(time.Minute)))
	alone(b, "jittered_exponential", under(retry.New(rules.MaxAttempts(attempts), backoff.Exponential(time.Second, time.Minute).FullJitter().Cap(0))))
}

func eachSize(b *testing.B, name string, smallest int, build func(n int) func() error) {
	for _, n := range []int{smallest, 10 * smallest, 100 * smallest} {
		alone(b, fmt.Sprintf("%d_%s", n, name), build(n))
	}
}

func BenchmarkGrowth(b *testing.B) {
	ctx := b.Context()
	eachSize(b, "clauses", 50, func(n int) func() error {
		rule := rules.Never()
		for i := range n - 1 {
			rule = rule.Or(rules.ErrorIn(fmt.Errorf("error %d", i)))
		}
		policy, op := setup{}.policy().Only(rule.Or(rules.ErrorIn(errBusy))), flaky(1, errBusy)
		return func() error { return policy.Do(ctx, op) }
	})
	eachSize(b, "failures", 30, func(n int) func() error {
		policy, op := retry.New(rules.Always(), backoff.None()), flaky(n, errBusy)
		return func() error { return policy.Do(ctx, op) }
	})
	eachSize(b, "waits_parsed", 70, func(n int) func() error {
		text := strings.Repeat("PT1M30S,", n-1) + "P1D"
		return func() error { _, err := retry.Parse(text); return err }
	})
	eachSize(b, "retries_previewed", 20, func(n int) func() error {
		policy := retry.New(rules.Always(), backoff.Exponential(time.Second, time.Hour).Jitter(0.2))
		return func() error {
			if got := len(policy.Preview(n).Retries); got != n {
				return fmt.Errorf("previewed %d retries", got)
			}
			return nil
		}
	})
}

// BenchmarkCheck counts the cases of ten attempts, with waits of hours and
// days, that Check gets through. Shorter cases cost time and are not counted
// as whole ones.
func BenchmarkCheck(b *testing.B) {
	b.Run("by=retry", func(b *testing.B) {
		policy := retry.New(rules.MaxAttempts(10), backoff.Exponential(time.Hour, 72*time.Hour).EqualJitter())
		made := 0
		count := retrytest.Holds("counted", func(t retrytest.Trace) error { made += t.Attempts; return nil })
		for b.Loop() {
			retrytest.Check(quiet{b}, policy, retrytest.Terminates(), retrytest.AtMostAttempts(10), count)
		}
		b.ReportMetric(float64(made)/10/b.Elapsed().Seconds(), "cases/s")
	})
}

type quiet struct{ rapid.TB }

func (quiet) Logf(string, ...any) {}

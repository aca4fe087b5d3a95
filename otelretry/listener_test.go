package otelretry_test

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/retry/retry"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/listeners"
	"github.com/retry/retry/otelretry"
	"github.com/retry/retry/retrytest"
	"github.com/retry/retry/rules"
)

var (
	errBusy = &url.Error{Op: "Get", URL: "https://example.com/pay?token=secret", Err: errors.New("busy")}
	policy  = retry.New(rules.MaxAttempts(3), backoff.Linear(time.Second))
)

func newMeters() (sdkmetric.Reader, otelretry.Option) {
	reader := sdkmetric.NewManualReader()
	return reader, otelretry.WithMeterProvider(sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader)))
}

// newSpan starts a caller's span.
func newSpan(t *testing.T) (context.Context, *tracetest.SpanRecorder, trace.Span) {
	spans := tracetest.NewSpanRecorder()
	ctx, span := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)).Tracer("test").Start(t.Context(), "checkout")
	return ctx, spans, span
}

// scrape returns a line for each series.
func scrape(t *testing.T, reader sdkmetric.Reader) (lines []string) {
	t.Helper()
	var data metricdata.ResourceMetrics
	require.NoError(t, reader.Collect(t.Context(), &data))
	for _, m := range data.ScopeMetrics[0].Metrics {
		add := func(set attribute.Set, value string) {
			lines = append(lines, fmt.Sprintf("%s{%s} %s %s", m.Name, set.Encoded(attribute.DefaultEncoder()), value, m.Unit))
		}
		switch data := m.Data.(type) {
		case metricdata.Sum[int64]:
			for _, p := range data.DataPoints {
				add(p.Attributes, fmt.Sprint(p.Value))
			}
		case metricdata.Histogram[float64]:
			for _, p := range data.DataPoints {
				add(p.Attributes, fmt.Sprintf("%d totalling %g", p.Count, p.Sum))
			}
		}
	}
	return lines
}

func TestMetricsCountAttemptsWaitsAndCalls(t *testing.T) {
	reader, meters := newMeters()
	listener := otelretry.Listener(meters)
	billing := policy.Named("billing").WithListener(listener)
	retrytest.Run(billing, retrytest.Fail(errBusy, 1))
	retrytest.Run(billing, retrytest.FailForever(errBusy))

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	interrupted := policy.WithClock(retrytest.NewClock()).WithListener(listener, func(context.Context, listeners.Event) { cancel() })
	require.ErrorIs(t, interrupted.Do(ctx, func(context.Context) error { return errBusy }), context.Canceled)

	assert.ElementsMatch(t, []string{
		"retry.attempts{retry.outcome=retrying,retry.policy.name=billing} 3 {attempt}",
		"retry.attempts{retry.outcome=succeeded,retry.policy.name=billing} 1 {attempt}",
		"retry.attempts{retry.outcome=exhausted,retry.policy.name=billing} 1 {attempt}",
		"retry.wait.duration{retry.policy.name=billing} 3 totalling 4 s",
		"retry.call.duration{retry.outcome=succeeded,retry.policy.name=billing} 1 totalling 1 s",
		"retry.call.duration{retry.outcome=exhausted,retry.policy.name=billing} 1 totalling 3 s",
		// A wait that was cut short ends a call, but is no attempt.
		"retry.attempts{retry.outcome=retrying} 1 {attempt}",
		"retry.wait.duration{} 1 totalling 1 s",
		"retry.call.duration{retry.outcome=canceled} 1 totalling 1 s",
	}, scrape(t, reader))
}

func TestAnOutageCountsEachChangeOnceAndNoHeldAttemptAsSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader, meters := newMeters()
		ctx, spans, span := newSpan(t)
		payments := retry.NewDependency("payments")
		once := retry.New(rules.MaxAttempts(1), backoff.None()).WithDependency(payments).WithListener(otelretry.Listener(meters))

		const calls = 2000
		var failed, succeeded int
		for i := range calls {
			_ = once.Do(ctx, func(context.Context) error {
				if i < calls/4 {
					failed++
					return errBusy
				}
				succeeded++
				return nil
			})
			time.Sleep(20 * time.Millisecond)
		}
		span.End()

		require.Less(t, failed+succeeded, calls)
		assert.Subset(t, scrape(t, reader), []string{
			fmt.Sprintf("retry.attempts{retry.outcome=exhausted} %d {attempt}", failed),
			fmt.Sprintf("retry.attempts{retry.outcome=succeeded} %d {attempt}", succeeded),
			fmt.Sprintf("retry.held{retry.outcome=exhausted} %d {attempt}", calls-failed-succeeded),
			"retry.dependency.changes{retry.dependency.health=down,retry.dependency.name=payments} 1 {change}",
			"retry.dependency.changes{retry.dependency.health=healthy,retry.dependency.name=payments} 1 {change}",
		})
		assert.Len(t, spans.Ended()[0].Events(), 2)
	})
}

// A process sets its first global provider only once, however often a test runs.
var listenThenSetProvider = sync.OnceValues(func() (*retry.Policy, *sdkmetric.ManualReader) {
	observed := policy.WithListener(otelretry.Listener())
	reader := sdkmetric.NewManualReader(sdkmetric.WithTemporalitySelector(sdkmetric.DeltaTemporalitySelector))
	otel.SetMeterProvider(sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader)))
	return observed, reader
})

func TestTheGlobalProviderMayBeSetLater(t *testing.T) {
	observed, reader := listenThenSetProvider()
	retrytest.Run(observed, retrytest.Play())
	assert.Contains(t, scrape(t, reader), "retry.attempts{retry.outcome=succeeded} 1 {attempt}")
}

func TestEachRetryIsAnEventOnTheCallersSpan(t *testing.T) {
	ctx, spans, span := newSpan(t)
	observed := policy.Named("billing").WithClock(retrytest.NewClock()).WithListener(otelretry.Listener())
	require.Error(t, <-observed.DoAsync(ctx, func(context.Context) error { return errBusy }))
	span.End()

	events := spans.Ended()[0].Events()
	require.Len(t, events, 2)
	assert.Equal(t, "retry", events[1].Name)
	assert.Equal(t, []attribute.KeyValue{
		attribute.String("retry.policy.name", "billing"),
		attribute.Int("retry.attempt", 2),
		attribute.Bool("retry.held", false),
		attribute.Float64("retry.wait.duration", 2),
		attribute.String("exception.message", `Get "https://example.com/pay": busy`),
	}, events[1].Attributes)
}

func ExampleListener() {
	policy := retry.Default().Named("billing").WithListener(otelretry.Listener())
	fmt.Println(policy.Do(context.Background(), func(context.Context) error { return nil }))
	// Output: <nil>
}

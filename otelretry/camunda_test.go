package otelretry_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/retry/retry"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/camunda"
	"github.com/retry/retry/internal/camundatest"
	"github.com/retry/retry/otelretry"
	"github.com/retry/retry/rules"
)

// firstFetchFails is the network.
type firstFetchFails struct{ failed atomic.Bool }

func (f *firstFetchFails) RoundTrip(r *http.Request) (*http.Response, error) {
	if strings.HasSuffix(r.URL.Path, "/fetchAndLock") && !f.failed.Swap(true) {
		return nil, errors.New("no route")
	}
	return http.DefaultTransport.RoundTrip(r)
}

func awaitSeries(t *testing.T, reader sdkmetric.Reader, want ...string) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) { assert.Subset(c, scrape(t, reader), want) }, 90*time.Second, 20*time.Millisecond)
}

func TestAWorkerOnARealEngine(t *testing.T) {
	engine := camundatest.New(t, camundatest.Config{Kind: camundatest.Operaton})
	require.NoError(t, engine.Deploy(t.Context(), camundatest.Model("charge", "")))
	reader, meters := newMeters()
	ctx, spans, outer := newSpan(t)

	const wait = 500 * time.Millisecond
	worker, err := camunda.NewWorker(engine.URL,
		camunda.WithPolicy(retry.New(rules.MaxAttempts(2), backoff.Fixed(wait))), camunda.WithConcurrency(8),
		camunda.WithHTTPClient(&http.Client{Transport: new(firstFetchFails)}), camunda.WithLogger(slog.New(slog.DiscardHandler)),
		camunda.WithListener(otelretry.Listener(meters)),
		camunda.WithMiddleware(otelretry.Middleware(otelretry.WithTracerProvider(outer.TracerProvider()))))
	require.NoError(t, err)
	release := make(chan struct{})
	require.NoError(t, worker.Subscribe("charge", func(ctx context.Context, task *camunda.Task) (camunda.Variables, error) {
		assert.NotEqual(t, outer.SpanContext().TraceID(), trace.SpanContextFromContext(ctx).TraceID())
		switch kind, _ := camunda.Var[string](task, "kind"); {
		case kind == "flaky" && task.Attempt == 1:
			return nil, errBusy
		case kind == "declined":
			return nil, camunda.BusinessError("DECLINED", "no funds")
		case kind == "refused":
			return camunda.Variables{"text": strings.Repeat("x", 5000)}, nil
		case kind == "panicking":
			panic("oops")
		case kind == "cancelled":
			select {
			case <-release:
			case <-t.Context().Done():
			}
		}
		return nil, nil
	}, camunda.WithTopicConcurrency(4)))
	registration, err := otelretry.ObserveWorker(worker, meters)
	require.NoError(t, err)
	stopped := make(chan error)
	go func() { stopped <- worker.Run(ctx) }()
	t.Cleanup(func() { assert.NoError(t, <-stopped) })
	start := func(kind string) string {
		id, err := engine.StartInstance(ctx, "charge", map[string]any{"kind": kind})
		require.NoError(t, err)
		return id
	}
	results := func(outcome string, n int) string {
		return fmt.Sprintf("retry.camunda.results{retry.camunda.topic=charge,retry.outcome=%s} %d {result}", outcome, n)
	}

	flaky := start("flaky")
	awaitSeries(t, reader, results("retrying", 1), results("completed", 1))
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		var seconds float64
		for _, line := range scrape(t, reader) {
			_, _ = fmt.Sscanf(line, "retry.call.duration{retry.outcome=succeeded} 1 totalling %g s", &seconds)
		}
		assert.GreaterOrEqual(c, seconds, wait.Seconds(), "a call's duration covers all its attempts")
	}, 90*time.Second, 20*time.Millisecond)
	require.Len(t, spans.Ended(), 2)
	failed, retried := spans.Ended()[0], spans.Ended()[1]
	assert.Equal(t, "process charge", failed.Name())
	assert.Equal(t, sdktrace.Status{Code: codes.Error, Description: `Get "https://example.com/pay": busy`}, failed.Status())
	assert.Zero(t, retried.Status())
	assert.Subset(t, retried.Attributes(), []attribute.KeyValue{attribute.Int("retry.attempt", 2), attribute.String("retry.camunda.instance.id", flaky)})

	cancelled, declined, panicking := start("cancelled"), start("declined"), start("panicking")
	start("refused")
	awaitSeries(t, reader, results("bpmn_error", 1), results("incident", 2), "retry.camunda.slots.used{retry.camunda.topic=charge} 1 {slot}")
	require.NoError(t, engine.Call(ctx, http.MethodDelete, "/process-instance/"+cancelled, nil, nil))
	close(release)
	awaitSeries(t, reader, results("completed", 1),
		"retry.camunda.locks.lost{retry.camunda.topic=charge} 1 {lock}",
		"retry.camunda.fetch.errors{retry.camunda.topic=charge} 1 {fetch}",
		"retry.camunda.slots.used{retry.camunda.topic=charge} 0 {slot}",
		"retry.camunda.slots.limit{retry.camunda.topic=charge} 4 {slot}",
		"retry.camunda.worker.slots{} 8 {slot}")
	assert.Zero(t, spanOf(t, spans, declined).Status())
	assert.Contains(t, spanOf(t, spans, declined).Attributes(), attribute.String("retry.camunda.bpmn_error.code", "DECLINED"))
	assert.Contains(t, spanOf(t, spans, panicking).Status().Description, "panic")

	require.NoError(t, registration.Unregister())
	assert.NotContains(t, strings.Join(scrape(t, reader), "\n"), "retry.camunda")
}

func spanOf(t *testing.T, spans *tracetest.SpanRecorder, instance string) sdktrace.ReadOnlySpan {
	t.Helper()
	ended := spans.Ended()
	i := slices.IndexFunc(ended, func(span sdktrace.ReadOnlySpan) bool {
		return slices.Contains(span.Attributes(), attribute.String("retry.camunda.instance.id", instance))
	})
	require.NotEqual(t, -1, i)
	return ended[i]
}

func TestTheSlotsOfSeveralWorkersAddUp(t *testing.T) {
	reader, meters := newMeters()
	for _, slots := range []int{2, 3} {
		worker, err := camunda.NewWorker("http://127.0.0.1/engine-rest", camunda.WithConcurrency(slots))
		require.NoError(t, err)
		_, err = otelretry.ObserveWorker(worker, meters)
		require.NoError(t, err)
	}
	assert.Equal(t, []string{"retry.camunda.worker.slots{} 5 {slot}"}, scrape(t, reader))
}

func ExampleMiddleware() {
	spans := tracetest.NewSpanRecorder()
	traced := otelretry.Middleware(otelretry.WithTracerProvider(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))))
	handler := traced(func(context.Context, *camunda.Task) (camunda.Variables, error) { return nil, errors.New("busy") })

	_, _ = handler(context.Background(), &camunda.Task{Topic: "charge-card"})
	span := spans.Ended()[0]
	fmt.Println(span.Name(), span.Status())
	// Output: process charge-card {Error busy}
}

func ExampleObserveWorker() {
	const engineURL = "http://localhost:8080/engine-rest"
	worker, err := camunda.NewWorker(engineURL,
		camunda.WithListener(otelretry.Listener()),
		camunda.WithMiddleware(otelretry.Middleware()),
	)
	if err != nil {
		panic(err)
	}
	registration, err := otelretry.ObserveWorker(worker)
	if err != nil {
		panic(err)
	}
	// Subscribe and Run here.
	fmt.Println(registration.Unregister())
	// Output: <nil>
}

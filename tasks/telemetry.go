package tasks

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/retry/retry/tasks/engine"
)

const (
	scopeName         = "github.com/retry/retry/tasks"
	traceParentHeader = "traceparent"

	// No key, request or error text is ever an attribute.
	kindAttribute    = attribute.Key("retry.task.kind")
	idAttribute      = attribute.Key("retry.task.id")
	attemptAttribute = attribute.Key("retry.attempt")
	outcomeAttribute = attribute.Key("retry.outcome")
)

// telemetry reports one call of [Scheduler.Run] to OpenTelemetry.
type telemetry struct {
	tracer   trace.Tracer
	runs     metric.Int64Counter
	duration metric.Float64Histogram
	lateness metric.Float64Histogram
	backlog  metric.Registration
	kinds    map[string]kindLabels
}

type kindLabels struct {
	label       attribute.KeyValue
	spanName    string
	spanOptions []trace.SpanStartOption
}

func newTelemetry(s *Scheduler, readBacklog func(context.Context) (map[string]int64, bool)) (*telemetry, error) {
	meter := s.meters.Meter(scopeName)
	seconds := metric.WithUnit("s")
	buckets := metric.WithExplicitBucketBoundaries(.005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 300, 900, 3600)

	runs, runsErr := meter.Int64Counter("retry.task.runs", metric.WithUnit("{run}"),
		metric.WithDescription("Attempts that have ended."))
	duration, durationErr := meter.Float64Histogram("retry.task.run.duration", seconds, buckets,
		metric.WithDescription("How long an attempt took."))
	lateness, latenessErr := meter.Float64Histogram("retry.task.lateness", seconds, buckets,
		metric.WithDescription("How long after its due time an attempt began."))
	backlog, backlogErr := meter.Int64ObservableGauge("retry.task.backlog", metric.WithUnit("{task}"),
		metric.WithDescription("Tasks that are due and have not begun, on all nodes together."))
	if err := errors.Join(runsErr, durationErr, latenessErr, backlogErr); err != nil {
		return nil, fmt.Errorf("tasks: creating metrics: %w", err)
	}

	kinds := map[string]kindLabels{}
	for name := range s.kinds {
		label := kindAttribute.String(name)
		kinds[name] = kindLabels{label, "process " + name, []trace.SpanStartOption{
			trace.WithNewRoot(), trace.WithSpanKind(trace.SpanKindConsumer), trace.WithAttributes(label),
		}}
	}
	registration, err := meter.RegisterCallback(func(ctx context.Context, o metric.Observer) error {
		counts, ok := readBacklog(ctx)
		if !ok {
			return nil
		}
		for name, kind := range kinds { // a kind without a backlog reports zero, and not nothing
			o.ObserveInt64(backlog, counts[name], metric.WithAttributes(kind.label))
		}
		for name, n := range counts {
			if _, registered := kinds[name]; !registered {
				o.ObserveInt64(backlog, n, metric.WithAttributes(kindAttribute.String(name)))
			}
		}
		return nil
	}, backlog)
	if err != nil {
		return nil, fmt.Errorf("tasks: observing the backlog: %w", err)
	}
	return &telemetry{s.tracers.Tracer(scopeName), runs, duration, lateness, registration, kinds}, nil
}

func (t *telemetry) close() {
	if err := t.backlog.Unregister(); err != nil {
		otel.Handle(err)
	}
}

// begin starts the span of an attempt. It is the root of a trace of its own,
// as the span that enqueued the task may be days old.
func (t *telemetry) begin(ctx context.Context, rec *engine.Record, now time.Time) (context.Context, trace.Span) {
	kind := t.kinds[rec.Kind]
	if !rec.Lost && t.lateness.Enabled(ctx) {
		t.lateness.Record(ctx, max(now.Sub(rec.DueAt), 0).Seconds(), metric.WithAttributes(kind.label))
	}
	opts := kind.spanOptions
	if rec.TraceParent != "" {
		origin := propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{traceParentHeader: rec.TraceParent})
		opts = append(slices.Clip(opts), trace.WithLinks(trace.LinkFromContext(origin)))
	}
	ctx, span := t.tracer.Start(ctx, kind.spanName, opts...)
	if span.IsRecording() {
		span.SetAttributes(idAttribute.Int64(rec.ID), attemptAttribute.Int(rec.Attempts+1))
	}
	return ctx, span
}

func (t *telemetry) end(ctx context.Context, span trace.Span, rec *engine.Record, step stepped, took time.Duration) {
	result := outcomeAttribute.String(step.Outcome.String())
	if step.snoozed {
		result = outcomeAttribute.String("snoozed")
	} else if step.Held {
		result = outcomeAttribute.String("held")
	}
	if span.IsRecording() {
		span.SetAttributes(result)
		if step.failure != nil {
			span.SetStatus(codes.Error, messageOf(step.failure))
		}
	}
	span.End()

	if !t.runs.Enabled(ctx) && !t.duration.Enabled(ctx) {
		return
	}
	labels := metric.WithAttributes(kindAttribute.String(rec.Kind), result)
	t.runs.Add(ctx, 1, labels)
	if step.ran {
		t.duration.Record(ctx, took.Seconds(), labels)
	}
}

// traceParent names the span in ctx, if there is one.
func traceParent(ctx context.Context) string {
	if !trace.SpanContextFromContext(ctx).IsValid() {
		return ""
	}
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	return carrier[traceParentHeader]
}

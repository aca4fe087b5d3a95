package enginetest

import (
	"context"
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/retry/retry/tasks"
)

func failOnce(ctx context.Context, _ order) error {
	if tasks.Attempt(ctx) == 1 {
		return errBusy
	}
	return nil
}

var telemetryCases = map[string]func(*fixture){
	"metrics count runs, time them and show the backlog": func(f *fixture) {
		reader := metric.NewManualReader()
		sched := f.scheduler(tasks.WithMeterProvider(metric.NewMeterProvider(metric.WithReader(reader))))
		orders := tasks.Register(sched, "order", failOnce, attempts(2, 0))
		stranded := tasks.Register[order](f.scheduler(), "stranded", nil)
		_, err := stranded.EnqueueMany(f.ctx, make([]order, 3))
		f.NoError(err)
		f.ok(stranded.EnqueueAfter(f.ctx, order{}, time.Hour))
		task := f.ok(orders.Enqueue(f.ctx, order{Ref: "secret"}))
		time.Sleep(100 * time.Millisecond)
		f.start(sched)
		f.await(task.ID, tasks.Succeeded, 2)

		var data metricdata.ResourceMetrics
		f.until("the backlog has been counted", func() bool {
			f.NoError(reader.Collect(f.ctx, &data))
			return slices.ContainsFunc(data.ScopeMetrics[0].Metrics, func(m metricdata.Metrics) bool { return m.Name == "retry.task.backlog" })
		})
		values, sums := map[string]int64{}, map[string]float64{}
		for _, m := range data.ScopeMetrics[0].Metrics {
			series := func(labels attribute.Set) string { return m.Name + " " + labels.Encoded(attribute.DefaultEncoder()) }
			var points []metricdata.DataPoint[int64]
			switch data := m.Data.(type) {
			case metricdata.Sum[int64]:
				points = data.DataPoints
			case metricdata.Gauge[int64]:
				points = data.DataPoints
			case metricdata.Histogram[float64]:
				for _, point := range data.DataPoints {
					values[series(point.Attributes)] = int64(point.Count)
					sums[m.Name] += point.Sum
				}
			}
			for _, point := range points {
				values[series(point.Attributes)] = point.Value
			}
		}
		f.Equal(map[string]int64{
			"retry.task.runs retry.outcome=retrying,retry.task.kind=order":          1,
			"retry.task.runs retry.outcome=succeeded,retry.task.kind=order":         1,
			"retry.task.run.duration retry.outcome=retrying,retry.task.kind=order":  1,
			"retry.task.run.duration retry.outcome=succeeded,retry.task.kind=order": 1,
			"retry.task.lateness retry.task.kind=order":                             2,
			"retry.task.backlog retry.task.kind=order":                              0,
			"retry.task.backlog retry.task.kind=stranded":                           3,
		}, values)
		f.GreaterOrEqual(sums["retry.task.lateness"], 0.1)
		f.Positive(sums["retry.task.run.duration"])
	},

	"each attempt has a span linked to the enqueue, across a restart": func(f *fixture) {
		ctx, origin := sdktrace.NewTracerProvider().Tracer("test").Start(f.ctx, "checkout")
		_, orders := f.node(nil)
		task := f.ok(orders.Enqueue(ctx, order{}))
		origin.End()

		spans := tracetest.NewSpanRecorder()
		seen := make(chan trace.SpanContext, 2)
		sched := f.scheduler(tasks.WithTracerProvider(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))))
		tasks.Register(sched, "order", func(ctx context.Context, o order) error {
			seen <- trace.SpanContextFromContext(ctx)
			return failOnce(ctx, o)
		}, attempts(2, 0))
		f.start(sched)
		f.await(task.ID, tasks.Succeeded, 2)

		ended := spans.Ended()
		f.Len(ended, 2)
		for i, span := range ended {
			f.Equal("process order", span.Name())
			f.Equal(span.SpanContext(), <-seen)
			f.Contains(span.Attributes(), attribute.Int("retry.attempt", i+1))
			f.Len(span.Links(), 1)
			f.Equal(origin.SpanContext().TraceID(), span.Links()[0].SpanContext.TraceID())
			f.Equal(origin.SpanContext().SpanID(), span.Links()[0].SpanContext.SpanID())
		}
		f.Equal(sdktrace.Status{Code: codes.Error, Description: "busy"}, ended[0].Status())
		f.Equal(codes.Unset, ended[1].Status().Code)
	},
}

package otelretry

import (
	"context"
	"errors"
	"sync"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/retry/retry/attempt"
	"github.com/retry/retry/internal/errtext"
	"github.com/retry/retry/listeners"
)

const (
	policyKey     = attribute.Key("retry.policy.name")
	heldKey       = attribute.Key("retry.held")
	waitKey       = attribute.Key("retry.wait.duration")
	messageKey    = attribute.Key("exception.message")
	dependencyKey = attribute.Key("retry.dependency.name")
	healthKey     = attribute.Key("retry.dependency.health")
)

// Listener returns a listener that records these metrics. One listener can
// serve many policies.
//
//	retry.attempts            counter    attempts that ran, by policy name and outcome
//	retry.held                counter    attempts that a dependency held, likewise
//	retry.wait.duration       histogram  seconds of each wait, by policy name
//	retry.call.duration       histogram  seconds of each whole call, by policy name and outcome
//	retry.dependency.changes  counter    changes of health, by dependency and new health
//
// It also adds an event to the caller's span for each change of health, and one
// named "retry" for each retry. That holds the attempt's number, whether it was
// held, the wait in seconds and the error's text, in which URLs have lost their
// user info and query.
func Listener(options ...Option) listeners.Listener {
	meter := newConfig(options).meters.Meter(scopeName)
	seconds := metric.WithUnit("s")
	// The same policies serve calls of milliseconds and tasks of days.
	buckets := metric.WithExplicitBucketBoundaries(.005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 300, 1800, 7200, 86400)

	var r recorder
	var errs [5]error
	r.attempts, errs[0] = meter.Int64Counter("retry.attempts", metric.WithUnit("{attempt}"), metric.WithDescription("Attempts that ran and have ended."))
	r.waits, errs[1] = meter.Float64Histogram("retry.wait.duration", seconds, buckets, metric.WithDescription("The wait before a retry."))
	r.calls, errs[2] = meter.Float64Histogram("retry.call.duration", seconds, buckets, metric.WithDescription("A whole call, with its attempts and waits."))
	r.held, errs[3] = meter.Int64Counter("retry.held", metric.WithUnit("{attempt}"), metric.WithDescription("Attempts that a dependency held, so that nothing was sent."))
	r.changes, errs[4] = meter.Int64Counter("retry.dependency.changes", metric.WithUnit("{change}"), metric.WithDescription("Changes in a dependency's health."))
	if err := errors.Join(errs[:]...); err != nil {
		otel.Handle(err)
	}
	return r.listen
}

type recorder struct {
	attempts, held, changes metric.Int64Counter
	waits, calls            metric.Float64Histogram
	series                  sync.Map // from seriesKey to *series
}

func (r *recorder) listen(ctx context.Context, e listeners.Event) {
	if e.Change != nil {
		r.change(ctx, e.Change)
	}
	s := r.seriesOf(seriesKey{e.Policy, e.Outcome})
	switch {
	case e.DuringWait:
	case e.Held:
		r.held.Add(ctx, 1, s.count...)
	default:
		r.attempts.Add(ctx, 1, s.count...)
	}
	if e.Outcome != attempt.Retrying {
		r.calls.Record(ctx, e.Elapsed.Seconds(), s.call...)
		return
	}
	r.waits.Record(ctx, e.Delay.Seconds(), s.wait...)
	if span := trace.SpanFromContext(ctx); span.IsRecording() {
		span.AddEvent("retry", trace.WithAttributes(append(named(e.Policy),
			attemptKey.Int(e.Number), heldKey.Bool(e.Held), waitKey.Float64(e.Delay.Seconds()), messageKey.String(errtext.Message(e.Err)))...))
	}
}

// change keeps no series, since a transport has a dependency for each origin.
func (r *recorder) change(ctx context.Context, c *listeners.Change) {
	attributes := []attribute.KeyValue{dependencyKey.String(c.Dependency), healthKey.String(c.To.String())}
	r.changes.Add(ctx, 1, metric.WithAttributes(attributes...))
	trace.SpanFromContext(ctx).AddEvent("retry.dependency.change", trace.WithAttributes(attributes...))
}

type seriesKey struct {
	policy  string
	outcome attempt.Outcome
}

// A series holds attributes ready made, as building them costs more than
// recording does.
type series struct {
	count      []metric.AddOption
	call, wait []metric.RecordOption
}

func (r *recorder) seriesOf(key seriesKey) *series {
	if s, ok := r.series.Load(key); ok {
		return s.(*series)
	}
	withOutcome := metric.WithAttributes(append(named(key.policy), outcomeKey.String(key.outcome.String()))...)
	s := &series{
		count: []metric.AddOption{withOutcome},
		call:  []metric.RecordOption{withOutcome},
		wait:  []metric.RecordOption{metric.WithAttributes(named(key.policy)...)},
	}
	r.series.Store(key, s)
	return s
}

func named(policy string) []attribute.KeyValue {
	if policy == "" {
		return nil
	}
	return []attribute.KeyValue{policyKey.String(policy)}
}

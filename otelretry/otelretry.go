// Package otelretry reports the attempts of any policy to OpenTelemetry.
//
//	retry.attempts       counter    attempts, by policy name and outcome
//	retry.wait.duration  histogram  seconds of each wait, by policy name
//	retry.call.duration  histogram  seconds of each whole call, by policy name and outcome
//
// The attributes are retry.policy.name, if the policy has one, and
// retry.outcome. No error's text becomes a metric attribute.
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
	"github.com/retry/retry/internal/argument"
	"github.com/retry/retry/internal/errtext"
	"github.com/retry/retry/listeners"
)

const (
	scopeName = "github.com/retry/retry/otelretry"

	policyKey  = attribute.Key("retry.policy.name")
	outcomeKey = attribute.Key("retry.outcome")
	attemptKey = attribute.Key("retry.attempt")
	waitKey    = attribute.Key("retry.wait.duration")
	messageKey = attribute.Key("exception.message")
)

// An Option adjusts [Listener].
type Option func(*config)

type config struct{ provider metric.MeterProvider }

// WithMeterProvider sends metrics to provider instead of the global one.
func WithMeterProvider(provider metric.MeterProvider) Option {
	argument.Given("otelretry.WithMeterProvider", "provider", provider != nil)
	return func(c *config) { c.provider = provider }
}

// Listener returns a listener that records the package's metrics, and adds an
// event named "retry" to the caller's span for each retry. The event holds the
// attempt's number, the wait in seconds and the error's text, in which URLs
// have lost their user info and query. One listener can serve many policies.
func Listener(options ...Option) listeners.Listener {
	c := config{provider: otel.GetMeterProvider()}
	for _, option := range options {
		option(&c)
	}
	meter := c.provider.Meter(scopeName)
	seconds := metric.WithUnit("s")
	// The same policies serve calls of milliseconds and tasks of days.
	buckets := metric.WithExplicitBucketBoundaries(.005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 300, 1800, 7200, 86400)

	var r recorder
	var errs [3]error
	r.attempts, errs[0] = meter.Int64Counter("retry.attempts", metric.WithUnit("{attempt}"), metric.WithDescription("Attempts that have ended."))
	r.waits, errs[1] = meter.Float64Histogram("retry.wait.duration", seconds, buckets, metric.WithDescription("The wait before a retry."))
	r.calls, errs[2] = meter.Float64Histogram("retry.call.duration", seconds, buckets, metric.WithDescription("A whole call, with its attempts and waits."))
	if err := errors.Join(errs[:]...); err != nil {
		otel.Handle(err)
	}
	return r.listen
}

type recorder struct {
	attempts     metric.Int64Counter
	waits, calls metric.Float64Histogram
	series       sync.Map // from seriesKey to *series
}

func (r *recorder) listen(ctx context.Context, e listeners.Event) {
	s := r.seriesOf(seriesKey{e.Policy, e.Outcome})
	if !e.DuringWait {
		r.attempts.Add(ctx, 1, s.count...)
	}
	if e.Outcome != attempt.Retrying {
		r.calls.Record(ctx, e.Elapsed.Seconds(), s.call...)
		return
	}
	r.waits.Record(ctx, e.Delay.Seconds(), s.wait...)
	if span := trace.SpanFromContext(ctx); span.IsRecording() {
		span.AddEvent("retry", trace.WithAttributes(append(named(e.Policy),
			attemptKey.Int(e.Number), waitKey.Float64(e.Delay.Seconds()), messageKey.String(errtext.Message(e.Err)))...))
	}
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

// Package otelretry reports to OpenTelemetry: the attempts of any policy with
// [Listener], and the work of a Camunda worker with [Middleware] and
// [ObserveWorker]. No error's text becomes a metric attribute.
package otelretry

import (
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/retry/retry/internal/argument"
)

const (
	scopeName = "github.com/retry/retry/otelretry"

	outcomeKey = attribute.Key("retry.outcome")
	attemptKey = attribute.Key("retry.attempt")
)

// An Option says where telemetry goes.
type Option func(*config)

type config struct {
	meters  metric.MeterProvider
	tracers trace.TracerProvider
}

// WithMeterProvider sends metrics to provider instead of the global one.
func WithMeterProvider(provider metric.MeterProvider) Option {
	argument.Given("otelretry.WithMeterProvider", "provider", provider != nil)
	return func(c *config) { c.meters = provider }
}

// WithTracerProvider sends spans to provider instead of the global one.
func WithTracerProvider(provider trace.TracerProvider) Option {
	argument.Given("otelretry.WithTracerProvider", "provider", provider != nil)
	return func(c *config) { c.tracers = provider }
}

func newConfig(options []Option) config {
	c := config{meters: otel.GetMeterProvider(), tracers: otel.GetTracerProvider()}
	for _, option := range options {
		option(&c)
	}
	return c
}

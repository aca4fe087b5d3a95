package otelretry

import (
	"context"
	"errors"
	"fmt"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/retry/retry/camunda"
	"github.com/retry/retry/internal/errtext"
)

const (
	topicKey     = attribute.Key("retry.camunda.topic")
	taskKey      = attribute.Key("retry.camunda.task.id")
	instanceKey  = attribute.Key("retry.camunda.instance.id")
	processKey   = attribute.Key("retry.camunda.process.key")
	activityKey  = attribute.Key("retry.camunda.activity.id")
	errorCodeKey = attribute.Key("retry.camunda.bpmn_error.code")

	maxStatusText = 4 << 10
)

var errNoReturn = errors.New("the handler panicked or called runtime.Goexit")

// Middleware returns middleware, for [camunda.WithMiddleware], that runs each
// attempt in a span named "process TOPIC". The span is the root of a trace, and
// names the task, its instance and the attempt. A failure sets its status, but a
// BPMN error is a result, and only adds its code.
func Middleware(options ...Option) camunda.Middleware {
	tracer := newConfig(options).tracers.Tracer(scopeName)
	return func(next camunda.Handler) camunda.Handler {
		return func(ctx context.Context, task *camunda.Task) (variables camunda.Variables, err error) {
			ctx, span := tracer.Start(ctx, "process "+task.Topic, trace.WithNewRoot(), trace.WithSpanKind(trace.SpanKindConsumer),
				trace.WithAttributes(topicKey.String(task.Topic), taskKey.String(task.ID), attemptKey.Int(task.Attempt),
					instanceKey.String(task.ProcessInstanceID), processKey.String(task.ProcessDefinitionKey), activityKey.String(task.ActivityID)))
			err = errNoReturn
			defer func() { end(span, err) }()
			return next(ctx, task)
		}
	}
}

func end(span trace.Span, err error) {
	defer span.End()
	if err == nil || !span.IsRecording() {
		return
	}
	if thrown, ok := errors.AsType[*camunda.BPMNError](err); ok {
		span.SetAttributes(errorCodeKey.String(thrown.Code))
		return
	}
	span.SetStatus(codes.Error, errtext.Storable(errtext.Message(err), maxStatusText))
}

// ObserveWorker reports these metrics of worker, until the registration is
// undone. All but the last are by topic.
//
//	retry.camunda.results       counter  results that the engine took, by outcome
//	retry.camunda.locks.lost    counter  attempts whose lock was lost
//	retry.camunda.abandoned     counter  handlers that ignored the end of their context
//	retry.camunda.fetch.errors  counter  fetches that failed
//	retry.camunda.slots.used    sum      handlers that run
//	retry.camunda.slots.limit   sum      the most that may
//	retry.camunda.worker.slots  sum      the most over all topics
//
// The outcomes are completed, bpmn_error, retrying and incident. The figures of
// several workers add up.
func ObserveWorker(worker *camunda.Worker, options ...Option) (metric.Registration, error) {
	if worker == nil {
		return nil, errors.New("otelretry: ObserveWorker needs a worker")
	}
	m := instruments{meter: newConfig(options).meters.Meter(scopeName)}
	var (
		results     = m.counter("retry.camunda.results", "{result}", "Results of attempts that the engine took.")
		locksLost   = m.counter("retry.camunda.locks.lost", "{lock}", "Attempts whose lock was lost.")
		abandoned   = m.counter("retry.camunda.abandoned", "{handler}", "Handlers that ignored the end of their context.")
		fetchErrors = m.counter("retry.camunda.fetch.errors", "{fetch}", "Fetches that failed.")
		used        = m.slots("retry.camunda.slots.used", "Handlers of the topic that run.")
		limit       = m.slots("retry.camunda.slots.limit", "The most handlers of the topic that may run.")
		total       = m.slots("retry.camunda.worker.slots", "The most handlers that may run over all topics.")
	)
	if m.err != nil {
		return nil, fmt.Errorf("otelretry: creating metrics: %w", m.err)
	}
	return m.meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		status := worker.Status()
		o.ObserveInt64(total, int64(status.Slots))
		for name, topic := range status.Topics {
			for outcome, n := range map[string]int64{
				"completed": topic.Completed, "bpmn_error": topic.Thrown, "retrying": topic.Retried, "incident": topic.Incidents,
			} {
				o.ObserveInt64(results, n, metric.WithAttributes(topicKey.String(name), outcomeKey.String(outcome)))
			}
			byTopic := metric.WithAttributes(topicKey.String(name))
			o.ObserveInt64(locksLost, topic.LocksLost, byTopic)
			o.ObserveInt64(abandoned, topic.Abandoned, byTopic)
			o.ObserveInt64(fetchErrors, topic.FetchErrors, byTopic)
			o.ObserveInt64(used, int64(topic.InUse), byTopic)
			o.ObserveInt64(limit, int64(topic.Slots), byTopic)
		}
		return nil
	}, m.all...)
}

// instruments creates observable instruments, and collects them and their errors.
type instruments struct {
	meter metric.Meter
	all   []metric.Observable
	err   error
}

func (m *instruments) counter(name, unit, description string) metric.Int64Observable {
	return m.add(m.meter.Int64ObservableCounter(name, metric.WithUnit(unit), metric.WithDescription(description)))
}

func (m *instruments) slots(name, description string) metric.Int64Observable {
	return m.add(m.meter.Int64ObservableUpDownCounter(name, metric.WithUnit("{slot}"), metric.WithDescription(description)))
}

func (m *instruments) add(instrument metric.Int64Observable, err error) metric.Int64Observable {
	m.all, m.err = append(m.all, instrument), errors.Join(m.err, err)
	return instrument
}

package tasks

import (
	"log/slog"
	"time"

	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/argument"
	"github.com/retry/retry/tasks/engine"
)

const (
	defaultConcurrency = 100
	maxWorkers         = 10_000
	unlimited          = 1 << 30
	defaultGrace       = 20 * time.Second
)

func defaultRetention() map[State]engine.Retention {
	const day = 24 * time.Hour
	return map[State]engine.Retention{
		Succeeded: {Age: 7 * day, Count: 100_000},
		Canceled:  {Age: 7 * day, Count: 100_000},
		Failed:    {Age: 90 * day, Count: 1_000_000},
	}
}

// Option configures a [Scheduler].
type Option func(*Scheduler)

// WithWorkers caps how many tasks, of all kinds together, this process runs at
// once, at no more than 10,000. With 0 it runs none. Kinds take turns at the free
// workers, but one whose handlers hang can come to hold them all, unless it has
// a lower [WithConcurrency]. By default only each kind has a limit.
func WithWorkers(n int) Option {
	argument.AtLeast("tasks.WithWorkers", "n", n, 0)
	argument.AtMost("tasks.WithWorkers", "n", n, maxWorkers)
	return func(s *Scheduler) { s.workers = n }
}

// WithGracePeriod sets how long [Scheduler.Run] lets handlers go on after its
// context is done. The default is 20 seconds.
func WithGracePeriod(d time.Duration) Option {
	argument.AtLeast("tasks.WithGracePeriod", "d", d, 0)
	return func(s *Scheduler) { s.grace = d }
}

// WithRetention sets how long finished tasks are kept, and how many in each
// finished state. The default is 7 days and 100,000, and for failed tasks 90 days
// and 1,000,000.
func WithRetention(age time.Duration, count int) Option {
	keep := retention("tasks.WithRetention", age, count)
	return func(s *Scheduler) {
		for _, state := range finishedStates {
			s.retention[state] = keep
		}
	}
}

// WithFailedRetention is [WithRetention] for failed tasks alone, and overrides it.
func WithFailedRetention(age time.Duration, count int) Option {
	keep := retention("tasks.WithFailedRetention", age, count)
	return func(s *Scheduler) { s.failedRetention = keep }
}

func retention(option string, age time.Duration, count int) engine.Retention {
	argument.AtLeast(option, "age", age, time.Millisecond)
	argument.AtLeast(option, "count", count, 1)
	return engine.Retention{Age: age, Count: count}
}

// WithLogger replaces [slog.Default] as the log of what needs attention: a task
// that fails for good, a handler that panics or is stuck, a database or a
// dependency that is down, and a task that nobody runs. To log every failed
// attempt, give the policy a listener.
func WithLogger(logger *slog.Logger) Option {
	argument.Given("tasks.WithLogger", "logger", logger != nil)
	return func(s *Scheduler) { s.logger = logger }
}

// WithMeterProvider sends metrics to mp instead of the global provider.
func WithMeterProvider(mp metric.MeterProvider) Option {
	argument.Given("tasks.WithMeterProvider", "mp", mp != nil)
	return func(s *Scheduler) { s.meters = mp }
}

// WithTracerProvider sends spans to tp instead of the global provider.
func WithTracerProvider(tp trace.TracerProvider) Option {
	argument.Given("tasks.WithTracerProvider", "tp", tp != nil)
	return func(s *Scheduler) { s.tracers = tp }
}

// KindOption configures a kind of task, in [Register] or [Periodic].
type KindOption func(*kind)

// WithPolicy sets what follows a failed attempt. The default is
// [DefaultPolicy]. The policy runs on the engine's clock, and takes the name of
// the kind if it has none. If it has a [retry.Dependency], the kind's tasks wait
// while that is down, and use no attempts but for the few that probe it.
func WithPolicy(policy *retry.Policy) KindOption {
	argument.Given("tasks.WithPolicy", "policy", policy != nil)
	return func(k *kind) { k.policy = policy }
}

// WithConcurrency sets how many tasks of the kind this process runs at once,
// from 1 to 10,000. The default is the number given to [WithWorkers], or else 100.
func WithConcurrency(n int) KindOption {
	argument.AtLeast("tasks.WithConcurrency", "n", n, 1)
	argument.AtMost("tasks.WithConcurrency", "n", n, maxWorkers)
	return func(k *kind) { k.concurrency = n }
}

// WithContentKey gives a request without a key the hash of its JSON as one, so
// that equal requests are deduplicated.
func WithContentKey() KindOption {
	return func(k *kind) { k.keyByContent = true }
}

package tasks

import (
	"log/slog"
	"time"

	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/argument"
)

const (
	defaultWorkers = 100
	maxWorkers     = 10_000
	defaultGrace   = 20 * time.Second
)

var defaultRetention = Retention{Age: 7 * 24 * time.Hour, Count: 100_000}

// Option configures a [Scheduler].
type Option func(*Scheduler)

// WithWorkers sets how many tasks, of all kinds together, this process runs at
// once. The default is 100, and the most 10,000. With 0 it runs none.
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
// finished state. The default is 7 days and 100,000.
func WithRetention(age time.Duration, count int) Option {
	argument.AtLeast("tasks.WithRetention", "age", age, time.Millisecond)
	argument.AtLeast("tasks.WithRetention", "count", count, 1)
	return func(s *Scheduler) { s.retention = Retention{age, count} }
}

// WithLogger sends the scheduler's own troubles, such as a database that is down
// or a task that nobody runs, to logger instead of [slog.Default]. To log failed
// attempts, give the policy a listener.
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
// the kind if it has none.
func WithPolicy(policy *retry.Policy) KindOption {
	argument.Given("tasks.WithPolicy", "policy", policy != nil)
	return func(k *kind) { k.policy = policy }
}

// WithContentKey gives a request without a key the hash of its JSON as one, so
// that equal requests are deduplicated.
func WithContentKey() KindOption {
	return func(k *kind) { k.keyByContent = true }
}

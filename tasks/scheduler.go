package tasks

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/benbjohnson/clock"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/retry/retry/internal/argument"
	"github.com/retry/retry/tasks/engine"
)

// Engine stores tasks. Get one from [Memory], or from package sqlite or
// postgres, and pass it to [New]. Its methods are for the scheduler to call. To
// write an engine of your own, see package [engine].
type Engine = engine.Engine

// Inserter is a database transaction that an engine has wrapped for [Task.In].
// Get one from the Tx method of the engine in package sqlite or postgres, or from
// the latter's SQLTx.
type Inserter = engine.Inserter

// Scheduler runs the tasks of an [Engine]. It is safe for concurrent use.
type Scheduler struct {
	engine          Engine
	clock           clock.Clock
	workers         int // unlimited unless WithWorkers was given
	grace           time.Duration
	retention       map[State]engine.Retention
	failedRetention engine.Retention // zero unless WithFailedRetention was given
	logger          *slog.Logger
	meters          metric.MeterProvider
	tracers         trace.TracerProvider

	mu      sync.Mutex
	kinds   map[string]*kind
	running bool
}

// New returns a scheduler for the tasks in engine. It can enqueue at once, and
// runs nothing until [Scheduler.Run] is called.
func New(engine Engine, opts ...Option) *Scheduler {
	argument.Given("tasks.New", "engine", engine != nil)
	s := &Scheduler{
		engine:    engine,
		clock:     engine.Clock(),
		workers:   unlimited,
		grace:     defaultGrace,
		retention: defaultRetention(),
		logger:    slog.Default(),
		meters:    otel.GetMeterProvider(),
		tracers:   otel.GetTracerProvider(),
		kinds:     map[string]*kind{},
	}
	for _, opt := range opts {
		opt(s)
	}
	if s.failedRetention.Count > 0 {
		s.retention[Failed] = s.failedRetention
	}
	return s
}

// Run works on the registered kinds until ctx is done, and then returns nil. It
// returns an error if it still cannot start after trying for five seconds. Later
// outages of a database it rides out.
//
// Once ctx is done no task starts, and those in progress have the grace period
// to finish. After that their contexts are canceled with [ErrShutdown], and
// they go back to waiting with the attempt uncounted. A handler that has not
// returned five seconds later is logged and abandoned.
func (s *Scheduler) Run(ctx context.Context) error {
	return unlessDone(ctx, s.run(ctx, false))
}

// RunDue is [Scheduler.Run] for tests. It runs every task that is due, and those
// that fall due meanwhile, and returns when none is left. It does not wait for a
// later task or retry, so move the clock and call it again. If ctx ends first,
// it returns ctx's error. A task's own error is in its [Info].
func (s *Scheduler) RunDue(ctx context.Context) error {
	if err := s.run(ctx, true); err != nil {
		return err
	}
	return ctx.Err()
}

func (s *Scheduler) run(ctx context.Context, untilIdle bool) error {
	if !s.setRunning(true) {
		return errors.New("tasks: Run was called on a scheduler that is running already")
	}
	defer s.setRunning(false)

	r := newRunner(s)
	if len(r.slots.kinds) > 0 && s.workers > 0 {
		return r.run(ctx, untilIdle)
	}
	if !untilIdle {
		<-ctx.Done()
	}
	return nil
}

// setRunning reports whether it changed anything. While the scheduler runs its
// kinds are fixed, so they can be read without the lock.
func (s *Scheduler) setRunning(running bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	changed := s.running != running
	s.running = running
	return changed
}

// unlessDone drops an error that came of being told to stop.
func unlessDone(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil //nolint:nilerr // stopping is not a failure
	}
	return err
}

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
)

// Scheduler runs the tasks of an [Engine]. It is safe for concurrent use.
type Scheduler struct {
	engine    Engine
	clock     clock.Clock
	workers   int
	grace     time.Duration
	retention Retention
	logger    *slog.Logger
	meters    metric.MeterProvider
	tracers   trace.TracerProvider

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
		workers:   defaultWorkers,
		grace:     defaultGrace,
		retention: defaultRetention,
		logger:    slog.Default(),
		meters:    otel.GetMeterProvider(),
		tracers:   otel.GetTracerProvider(),
		kinds:     map[string]*kind{},
	}
	for _, opt := range opts {
		opt(s)
	}
	return s
}

// Run works on the registered kinds until ctx is done, and then returns nil. It
// returns an error if it cannot start; later outages of a database it rides out.
//
// Once ctx is done no task starts, and those in progress have the grace period
// to finish. After that their contexts are canceled with [ErrShutdown], and
// they go back to waiting with the attempt uncounted. Run returns only when
// every handler has.
func (s *Scheduler) Run(ctx context.Context) error {
	if !s.setRunning(true) {
		return errors.New("tasks: Run was called on a scheduler that is running already")
	}
	defer s.setRunning(false)

	r := runner{Scheduler: s, since: s.clock.Now()}
	var names []string
	for name, k := range s.kinds {
		if k.handle != nil {
			names = append(names, name)
		}
	}
	if len(names) == 0 || s.workers == 0 {
		<-ctx.Done()
		return nil
	}

	var err error
	if r.telemetry, err = newTelemetry(s); err != nil {
		return err
	}
	defer r.telemetry.close()

	if err := r.planTicks(ctx, true); err != nil {
		return unlessDone(ctx, err)
	}

	var background sync.WaitGroup
	defer background.Wait()
	stopped, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	attempts, interrupt := context.WithCancelCause(stopped)
	defer interrupt(nil)
	background.Go(func() {
		r.watch(ctx, stopped.Done())
		select {
		case <-time.After(s.grace):
			interrupt(ErrShutdown)
		case <-stopped.Done():
		}
	})

	return unlessDone(ctx, s.engine.Work(ctx, Worker{
		Kinds:       names,
		Concurrency: s.workers,
		Retention:   s.retention,
		Logger:      s.logger,
		Context:     attempts,
		Run:         r.run,
	}))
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

// Package enginetest checks that a [tasks.Engine] keeps the promises of package
// tasks. The memory, SQLite and PostgreSQL engines all pass it.
package enginetest

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/rules"
	"github.com/retry/retry/tasks"
)

// Run runs the suite as parallel subtests of t. Each calls open for an empty
// engine on the real clock. Several schedulers on that engine play the nodes of
// a cluster, or one program before and after a restart.
func Run(t *testing.T, open func(*testing.T) tasks.Engine) {
	t.Helper()
	for _, group := range []map[string]func(*fixture){
		enqueueCases, keyCases, listCases, retryCases, controlCases, workerCases, periodicCases, telemetryCases,
		kindCases, handlerCases, searchCases, bulkCases, sessionCases,
	} {
		for name, test := range group {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				logger := slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
				test(&fixture{Assertions: require.New(t), t: t, ctx: t.Context(), engine: open(t), logger: logger})
			})
		}
	}
}

// maxWait is how long a test waits for what should happen at once. It is
// generous, for loaded machines.
const maxWait = time.Minute

var errBusy = errors.New("busy")

type order struct {
	Ref  string
	Note string
}

func (o order) Key() string { return o.Ref }

func succeed(context.Context, order) error { return nil }
func fail(context.Context, order) error    { return errBusy }

func attempts(n int, wait time.Duration) tasks.KindOption {
	return tasks.WithPolicy(retry.New(rules.MaxAttempts(n), backoff.Fixed(wait)))
}

type fixture struct {
	*require.Assertions

	t      *testing.T
	ctx    context.Context
	engine tasks.Engine
	logger *slog.Logger
}

func (f *fixture) scheduler(opts ...tasks.Option) *tasks.Scheduler {
	return tasks.New(f.engine, append([]tasks.Option{tasks.WithLogger(f.logger)}, opts...)...)
}

// node returns a new scheduler with the kind "order".
func (f *fixture) node(handler func(context.Context, order) error, opts ...tasks.KindOption) (*tasks.Scheduler, *tasks.Task[order]) {
	sched := f.scheduler()
	return sched, tasks.Register(sched, "order", handler, opts...)
}

// start runs a scheduler until stop is called or the test ends.
func (f *fixture) start(sched *tasks.Scheduler) (stop func()) {
	ctx, cancel := context.WithCancel(f.ctx)
	done := make(chan error, 1)
	go func() {
		done <- sched.Run(ctx)
		close(done)
	}()
	stop = func() {
		cancel()
		f.NoError(receive(f, done))
	}
	f.t.Cleanup(stop)
	return stop
}

// ok fails the test if a call returned an error.
func (f *fixture) ok(task tasks.Info, err error) tasks.Info {
	f.t.Helper()
	f.NoError(err)
	return task
}

func (f *fixture) get(id int64) tasks.Info {
	f.t.Helper()
	return f.ok(f.scheduler().Get(f.ctx, id))
}

func (f *fixture) enqueue(kind *tasks.Task[order], n int) {
	f.t.Helper()
	_, err := kind.EnqueueMany(f.ctx, make([]order, n))
	f.NoError(err)
}

func (f *fixture) count(filter tasks.Filter) int64 {
	f.t.Helper()
	n, err := f.scheduler().Count(f.ctx, filter)
	f.NoError(err)
	return n
}

// orderKind describes the kind "order" as a process sees it that has registered none.
func (f *fixture) orderKind() tasks.KindInfo {
	f.t.Helper()
	kinds, err := f.scheduler().Kinds(f.ctx)
	f.NoError(err)
	for _, kind := range kinds {
		if kind.Name == "order" {
			return kind
		}
	}
	return tasks.KindInfo{}
}

// all reads every page of a list.
func (f *fixture) all(filter tasks.Filter) []tasks.Info {
	f.t.Helper()
	var found []tasks.Info
	for sched := f.scheduler(); ; {
		page, err := sched.List(f.ctx, filter)
		f.NoError(err)
		found = append(found, page.Tasks...)
		if filter.After = page.Next; page.Next == "" {
			return found
		}
	}
}

func (f *fixture) until(what string, condition func() bool) {
	f.t.Helper()
	for deadline := time.Now().Add(maxWait); !condition(); time.Sleep(10 * time.Millisecond) {
		f.True(time.Now().Before(deadline), "gave up waiting until %s", what)
	}
}

// await returns a task once it is in a state, after so many attempts.
func (f *fixture) await(id int64, state tasks.State, attempts int) tasks.Info {
	f.t.Helper()
	var task tasks.Info
	f.until("the task is "+string(state), func() bool {
		task = f.get(id)
		return task.State == state && task.Attempts == attempts
	})
	return task
}

func (f *fixture) awaitCount(state tasks.State, n int) {
	f.t.Helper()
	f.until("enough tasks are "+string(state), func() bool { return f.count(tasks.Filter{State: state}) == int64(n) })
}

func receive[T any](f *fixture, from <-chan T) T {
	f.t.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(maxWait):
		f.FailNow("gave up waiting on a channel")
		panic("unreachable")
	}
}

// concurrently calls do with 0 to n-1, all at once.
func (f *fixture) concurrently(n int, do func(i int) error) {
	f.t.Helper()
	errs := make([]error, n)
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { errs[i] = do(i) })
	}
	wg.Wait()
	f.NoError(errors.Join(errs...))
}

// blocker is a handler that runs until its context ends.
type blocker struct {
	started chan struct{}
	cause   chan error
}

func newBlocker() blocker { return blocker{make(chan struct{}, 100), make(chan error, 100)} }

func (b blocker) handle(ctx context.Context, _ order) error {
	b.started <- struct{}{}
	<-ctx.Done()
	b.cause <- context.Cause(ctx)
	return ctx.Err()
}

func ids(found []tasks.Info) []int64 {
	var out []int64
	for _, task := range found {
		out = append(out, task.ID)
	}
	return out
}

package tasks_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/benbjohnson/clock"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/retry/retry"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/listeners"
	"github.com/retry/retry/rules"
	"github.com/retry/retry/tasks"
	"github.com/retry/retry/tasks/engine"
)

// logBuffer collects a scheduler's log.
type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func newLog() *logBuffer { return &logBuffer{} }

func (l *logBuffer) logger() *slog.Logger { return slog.New(slog.NewTextHandler(l, nil)) }

func (l *logBuffer) option() tasks.Option { return tasks.WithLogger(l.logger()) }

func (l *logBuffer) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logBuffer) String() string {
	synctest.Wait()
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func (l *logBuffer) count(text string) int { return strings.Count(l.String(), text) }

func attempts(n int) *retry.Policy { return retry.New(rules.MaxAttempts(n), backoff.None()) }

// database is an engine that can go down or hang, and counts what it is asked.
type database struct {
	tasks.Engine

	down, hung atomic.Bool
	queries    atomic.Int32
	lease      time.Duration // unless zero, how soon a claim's context ends with ErrLockLost
}

var errDown = errors.New("connection refused")

func (d *database) query(ctx context.Context) error {
	d.queries.Add(1)
	if d.hung.Load() {
		<-ctx.Done()
		return ctx.Err()
	}
	if d.down.Load() {
		return errDown
	}
	return nil
}

// ask makes a call unless the database is away.
func ask[T any](ctx context.Context, d *database, call func() (T, error)) (none T, err error) {
	if err := d.query(ctx); err != nil {
		return none, err
	}
	return call()
}

func (d *database) List(ctx context.Context, q engine.Query) ([]engine.Record, error) {
	return ask(ctx, d, func() ([]engine.Record, error) { return d.Engine.List(ctx, q) })
}

func (d *database) Kinds(ctx context.Context) (map[string]engine.Kind, error) {
	return ask(ctx, d, func() (map[string]engine.Kind, error) { return d.Engine.Kinds(ctx) })
}

func (d *database) Join(ctx context.Context, node engine.Node) (engine.Session, error) {
	session, err := ask(ctx, d, func() (engine.Session, error) { return d.Engine.Join(ctx, node) })
	return databaseSession{session, d}, err
}

type databaseSession struct {
	engine.Session

	db *database
}

func (s databaseSession) Backlog(ctx context.Context) (map[string]int64, error) {
	return ask(ctx, s.db, func() (map[string]int64, error) { return s.Session.Backlog(ctx) })
}

func (s databaseSession) Claim(ctx context.Context, wants []engine.Want) ([]engine.Batch, error) {
	batches, err := ask(ctx, s.db, func() ([]engine.Batch, error) { return s.Session.Claim(ctx, wants) })
	for _, batch := range batches {
		for i, claim := range batch.Claims {
			batch.Claims[i] = databaseClaim{claim, s.db}
		}
	}
	return batches, err
}

type databaseClaim struct {
	engine.Claim

	db *database
}

func (c databaseClaim) Context() context.Context {
	if c.db.lease == 0 {
		return c.Claim.Context()
	}
	ctx, cancel := context.WithCancelCause(c.Claim.Context())
	time.AfterFunc(c.db.lease, func() { cancel(tasks.ErrLockLost) })
	return ctx
}

func (c databaseClaim) Finish(ctx context.Context, res engine.Result) error {
	if err := c.db.query(ctx); err != nil {
		return err
	}
	return c.Claim.Finish(ctx, res)
}

func TestAShutdownDuringAnOutageStillStoresResults(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, log := &database{Engine: tasks.Memory()}, newLog()
		sched := tasks.New(db, log.option())
		enqueue(t, tasks.Register(sched, "n", func(context.Context, int) error { time.Sleep(time.Second); return nil }), 50)
		stop := start(t, sched)
		db.down.Store(true)
		time.AfterFunc(15*time.Second, func() { db.down.Store(false) })
		stop()
		require.Equal(t, 50, count(t, sched, tasks.Filter{State: tasks.Succeeded}))
		require.Equal(t, 1, log.count("cannot store a result"))
	})
}

func TestRunReturnsThoughTheDatabaseHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, log := &database{Engine: tasks.Memory()}, newLog()
		sched := tasks.New(db, log.option())
		enqueue(t, tasks.Register(sched, "n", func(context.Context, int) error { db.hung.Store(true); return nil }), 1)
		stop, began := start(t, sched), time.Now()
		stop()
		require.Less(t, time.Since(began), 30*time.Second, "Kubernetes kills a pod after 30 s")
		require.Equal(t, 1, log.count("a result was not stored"))
	})
}

func TestRunWaitsAFewSecondsForItsDatabase(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := &database{Engine: tasks.Memory()}
		sched := tasks.New(db, newLog().option())
		enqueue(t, tasks.Register(sched, "n", func(context.Context, int) error { return nil }), 3)
		db.down.Store(true)
		began := time.Now()
		require.ErrorIs(t, sched.Run(t.Context()), errDown)
		require.LessOrEqual(t, time.Since(began), 5*time.Second)

		time.AfterFunc(2*time.Second, func() { db.down.Store(false) })
		require.NoError(t, sched.RunDue(t.Context()))
		require.Equal(t, 3, count(t, sched, tasks.Filter{State: tasks.Succeeded}))
	})
}

func TestClaimsResumeAfterAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, log := &database{Engine: tasks.Memory()}, newLog()
		sched := tasks.New(db, log.option())
		numbers := tasks.Register(sched, "n", func(context.Context, int) error { return nil })
		start(t, sched)
		db.down.Store(true)
		enqueue(t, numbers, 3)
		time.Sleep(50 * time.Second)
		db.down.Store(false)
		time.Sleep(2 * time.Second)
		require.Equal(t, 3, count(t, sched, tasks.Filter{State: tasks.Succeeded}))
		require.Equal(t, 1, log.count("cannot claim tasks"))
	})
}

func TestAnIdleNodeAsksLittle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := &database{Engine: tasks.Memory()}
		sched := tasks.New(db)
		for i := range 100 {
			tasks.Periodic(sched, fmt.Sprint("report", i), tasks.Every(time.Hour), func(context.Context) error { return nil })
			tasks.Register(sched, fmt.Sprint("kind", i), func(context.Context, int) error { return nil })
		}
		start(t, sched)
		db.queries.Store(0)
		time.Sleep(time.Minute)
		synctest.Wait()
		require.EqualValues(t, 13, db.queries.Load())
	})
}

func TestNoDatabaseHoldsUpOrFailsAScrape(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, reader := &database{Engine: tasks.Memory()}, metric.NewManualReader()
		provider := metric.NewMeterProvider(metric.WithReader(reader))
		own, err := provider.Meter("app").Int64Counter("own")
		require.NoError(t, err)
		own.Add(t.Context(), 1)
		sched := tasks.New(db, tasks.WithMeterProvider(provider), newLog().option())
		tasks.Register(sched, "n", func(context.Context, int) error { return nil })
		start(t, sched)

		scrape := func() (names []string) {
			var data metricdata.ResourceMetrics
			began := time.Now()
			require.NoError(t, reader.Collect(t.Context(), &data))
			require.LessOrEqual(t, time.Since(began), 50*time.Millisecond)
			for _, scope := range data.ScopeMetrics {
				for _, m := range scope.Metrics {
					names = append(names, m.Name)
				}
			}
			return names
		}
		both := []string{"own", "retry.task.backlog"}
		require.ElementsMatch(t, both, scrape())
		db.hung.Store(true)
		require.ElementsMatch(t, both, scrape(), "a slow count leaves the last one in place")
		db.hung.Store(false)
		db.down.Store(true)
		time.Sleep(15 * time.Second)
		require.Equal(t, []string{"own"}, scrape())
		db.down.Store(false)
		require.ElementsMatch(t, both, scrape())
	})
}

func TestFinalFailuresAndPanicsAreLogged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := newLog()
		sched := tasks.New(tasks.Memory(), log.option())
		task, err := tasks.Register(sched, "order", func(ctx context.Context, _ order) error {
			if tasks.Attempt(ctx) == 2 {
				panic("boom")
			}
			return errors.New("GET https://example.com/a?token=secret")
		}, tasks.WithPolicy(attempts(3))).Enqueue(t.Context(), order{Ref: "secret"})
		require.NoError(t, err)
		require.NoError(t, sched.RunDue(t.Context()))

		lines := strings.Split(strings.TrimSpace(log.String()), "\n")
		require.Len(t, lines, 2)
		require.Regexp(t, `level=ERROR .*panicked.* attempts=2 error="panic: boom" stack=.*runner_test.go`, lines[0])
		require.Contains(t, lines[1], fmt.Sprintf(`failed for good" kind=order id=%d attempts=3 error="GET https://example.com/a"`, task.ID))
		require.NotContains(t, log.String(), "secret")
	})
}

func TestAListenersLogNamesTheTask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, sched := newLog(), tasks.New(tasks.Memory(), newLog().option())
		task, err := tasks.Register(sched, "n", func(context.Context, int) error { return errBusy },
			tasks.WithPolicy(attempts(1).WithListener(listeners.Log(log.logger())))).Enqueue(t.Context(), 1)
		require.NoError(t, err)
		require.NoError(t, sched.RunDue(t.Context()))
		require.Contains(t, log.String(), fmt.Sprint("kind=n id=", task.ID))
	})
}

func TestAListenerThatExitsItsGoroutineCostsNoWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sched := tasks.New(tasks.Memory(), tasks.WithWorkers(1))
		var exited atomic.Bool
		enqueue(t, tasks.Register(sched, "n", func(context.Context, int) error { return nil },
			tasks.WithPolicy(attempts(2).WithListener(func(context.Context, listeners.Event) {
				if !exited.Swap(true) {
					runtime.Goexit()
				}
			}))), 2)
		start(t, sched)
		time.Sleep(2 * time.Minute)
		require.Equal(t, 2, count(t, sched, tasks.Filter{State: tasks.Succeeded}))
	})
}

func TestAHandlerIsLoggedWhenItRunsUnusuallyLongForItsKind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := newLog()
		sched := tasks.New(tasks.Memory(), log.option())
		sleeps := tasks.Register(sched, "sleep", func(_ context.Context, d time.Duration) error { time.Sleep(d); return nil })
		for _, run := range []struct {
			takes time.Duration
			lines int
		}{{5 * time.Minute, 3}, {40 * time.Minute, 0}, {5 * time.Hour, 1}} {
			before := log.count("unusually long")
			_, err := sleeps.Enqueue(t.Context(), run.takes)
			require.NoError(t, err)
			if before == 0 {
				start(t, sched)
			}
			time.Sleep(run.takes)
			require.Equal(t, run.lines, log.count("unusually long")-before, run.takes)
		}
		require.Contains(t, log.String(), "running=4m0s")
	})
}

func TestAHandlerThatIgnoresItsContextIsAbandoned(t *testing.T) {
	// stuck runs a task whose first attempt takes two hours and then sets a result.
	stuck := func(t *testing.T, policy *retry.Policy) (sched *tasks.Scheduler, id int64, stop func()) {
		t.Helper()
		log := newLog()
		sched = tasks.New(tasks.Memory(), log.option())
		task, err := tasks.Register(sched, "n", func(ctx context.Context, _ int) error {
			if tasks.Attempt(ctx) > 1 {
				return nil
			}
			time.Sleep(2 * time.Hour)
			return tasks.SetResult(ctx, "late")
		}, tasks.WithPolicy(policy)).Enqueue(t.Context(), 1)
		require.NoError(t, err)
		t.Cleanup(func() {
			time.Sleep(2 * time.Hour)
			require.Equal(t, 1, log.count("abandoning a handler"))
			task, err := sched.Get(context.WithoutCancel(t.Context()), task.ID)
			require.NoError(t, err)
			require.Nil(t, task.Result)
		})
		return sched, task.ID, start(t, sched)
	}

	t.Run("at shutdown", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			sched, id, stop := stuck(t, attempts(1))
			began := time.Now()
			stop()
			require.Equal(t, 25*time.Second, time.Since(began))
			task := get(t, sched, id)
			require.Equal(t, []any{tasks.Waiting, 0, time.Minute}, []any{task.State, task.Attempts, time.Until(task.DueAt)})
		})
	})
	t.Run("after a timeout", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			sched, id, _ := stuck(t, attempts(2).WithAttemptTimeout(time.Second))
			time.Sleep(time.Hour)
			require.Equal(t, tasks.Running, get(t, sched, id).State)
			time.Sleep(5 * time.Second)
			task := get(t, sched, id)
			require.Equal(t, tasks.Succeeded, task.State)
			require.Contains(t, task.Errors[0].Message, "abandoned")
		})
	})
	t.Run("after a cancel", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			sched, id, _ := stuck(t, attempts(2))
			require.NoError(t, sched.Cancel(t.Context(), id))
			time.Sleep(time.Minute + 5*time.Second)
			require.Equal(t, tasks.Canceled, get(t, sched, id).State)
		})
	})
	t.Run("after a timeout and a cancel", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			sched, id, _ := stuck(t, attempts(2).WithAttemptTimeout(time.Second))
			time.Sleep(10 * time.Minute)
			require.NoError(t, sched.Cancel(t.Context(), id))
			time.Sleep(5 * time.Second)
			require.Equal(t, tasks.Canceled, get(t, sched, id).State)
		})
	})
}

func TestASlowHandlerThatIgnoresItsContextDoesItsWorkOnce(t *testing.T) {
	for name, test := range map[string]struct {
		policy *retry.Policy
		lease  time.Duration
	}{
		"after a lost lease": {tasks.DefaultPolicy(), 15 * time.Second},
		"after a timeout":    {policy: tasks.DefaultPolicy().WithAttemptTimeout(time.Second)},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var calls atomic.Int32
				sched := tasks.New(&database{Engine: tasks.Memory(), lease: test.lease}, newLog().option())
				enqueue(t, tasks.Register(sched, "n", func(context.Context, int) error {
					calls.Add(1)
					time.Sleep(10 * time.Minute)
					return nil
				}, tasks.WithPolicy(test.policy)), 1)
				start(t, sched)
				time.Sleep(20 * time.Minute)
				require.Equal(t, []int{1, 1}, []int{count(t, sched, tasks.Filter{State: tasks.Succeeded}), int(calls.Load())})
			})
		})
	}
}

func TestAnEmptyTaskAllocatesLittle(t *testing.T) {
	const n = 2000
	sched := tasks.New(tasks.Memory())
	numbers := tasks.Register(sched, "n", func(context.Context, int) error { return nil })
	allocations := testing.AllocsPerRun(3, func() {
		enqueue(t, numbers, n)
		require.NoError(t, sched.RunDue(t.Context()))
	})
	require.Less(t, allocations/n, 32.0, "to enqueue and run one")
}

func TestByDefaultFailuresOutliveSuccesses(t *testing.T) {
	const day = 24 * time.Hour
	clk := clock.NewMock()
	sched := tasks.New(tasks.Memory(tasks.WithClock(clk)), newLog().option())
	enqueue(t, tasks.Register(sched, "n", func(_ context.Context, n int) error { return []error{nil, errBusy}[n] }, tasks.WithPolicy(attempts(1))), 2)
	require.NoError(t, sched.RunDue(t.Context()))
	for _, then := range []struct {
		after time.Duration
		kept  map[tasks.State]int64
	}{
		{6 * day, map[tasks.State]int64{tasks.Succeeded: 1, tasks.Failed: 1}},
		{83 * day, map[tasks.State]int64{tasks.Failed: 1}},
		{2 * day, nil},
	} {
		clk.Add(then.after)
		counts, err := sched.Counts(t.Context())
		require.NoError(t, err)
		require.Equal(t, then.kept, counts["n"])
	}
}

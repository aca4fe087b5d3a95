package riverengine_test

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/internal/pgtest"
	"github.com/retry/retry/rules"
	"github.com/retry/retry/tasks"
	"github.com/retry/retry/tasks/engine"
	"github.com/retry/retry/tasks/internal/riverengine"
	"github.com/retry/retry/tasks/postgres"
	"github.com/retry/retry/tasks/sqlite"
)

const (
	maxWait = time.Minute
	// shortLease leaves a loaded machine three seconds for each heartbeat.
	shortLease = 4 * time.Second
)

func TestMain(m *testing.M) {
	if role := os.Getenv(roleVariable); role != "" {
		runChild(role)
	}
	os.Exit(m.Run())
}

// database is the URL of a PostgreSQL database, or the path of a SQLite file.
type database string

func (d database) isPostgres() bool { return strings.HasPrefix(string(d), "postgres") }

// onBoth runs a test on each kind of database, in parallel.
func onBoth(t *testing.T, test func(t *testing.T, db database)) {
	t.Helper()
	t.Parallel()
	t.Run("sqlite", func(t *testing.T) {
		t.Parallel()
		test(t, database(filepath.Join(t.TempDir(), "tasks.db")))
	})
	t.Run("postgres", func(t *testing.T) {
		t.Parallel()
		test(t, database(pgtest.DSN(t)))
	})
}

// connect opens an engine. A lease of zero is the real one.
func (d database) connect(ctx context.Context, lease time.Duration) (_ *riverengine.Engine, closeIt func(), err error) {
	var inner tasks.Engine
	if d.isPostgres() {
		pool, err := pgxpool.New(ctx, string(d))
		if err != nil {
			return nil, nil, err
		}
		opened, err := postgres.Open(ctx, pool)
		if err != nil {
			pool.Close()
			return nil, nil, err
		}
		inner, closeIt = opened.Engine, pool.Close
	} else {
		opened, err := sqlite.Open(ctx, string(d))
		if err != nil {
			return nil, nil, err
		}
		inner, closeIt = opened.Engine, func() { _ = opened.Close() }
	}
	e := inner.(*riverengine.Engine)
	if lease != 0 {
		e.SetLease(lease)
	}
	return e, closeIt, nil
}

// engine returns one with a short lease. Two share nothing but the database, like
// those of two processes.
func (d database) engine(t *testing.T) *riverengine.Engine {
	t.Helper()
	e, closeIt, err := d.connect(t.Context(), shortLease)
	require.NoError(t, err)
	t.Cleanup(closeIt)
	return e
}

func (d database) scheduler(t *testing.T, opts ...tasks.Option) *tasks.Scheduler {
	t.Helper()
	return tasks.New(d.engine(t), append([]tasks.Option{tasks.WithLogger(slog.New(slog.DiscardHandler))}, opts...)...)
}

// inTx calls do with an inserter in a transaction that lasts until do returns.
func inTx(ctx context.Context, e *riverengine.Engine, do func(tasks.Inserter) error) error {
	return e.Writer.InTx(ctx, func(tx riverengine.Tx) error { return do(e.In(tx)) })
}

// join opens a session for the kind "number", which keeps all finished tasks.
func join(t *testing.T, e *riverengine.Engine) engine.Session {
	t.Helper()
	session, err := e.Join(t.Context(), node())
	require.NoError(t, err)
	t.Cleanup(func() { session.Close(context.WithoutCancel(t.Context())) })
	return session
}

func node() engine.Node {
	keep := engine.Retention{Age: time.Hour, Count: 1e6}
	return engine.Node{
		Kinds: []string{"number"}, Logger: slog.New(slog.DiscardHandler), Context: context.Background(),
		Retention: map[engine.State]engine.Retention{tasks.Succeeded: keep, tasks.Failed: keep, tasks.Canceled: keep},
		Alert:     func(engine.Queue, time.Time) {},
	}
}

var oneNumber = []engine.Want{{Queue: engine.Queue{Kind: "number"}, Limit: 1}}

// claimOne waits for a task of the kind "number".
func claimOne(t *testing.T, session engine.Session) (claim engine.Claim) {
	t.Helper()
	until(t, "a task can be claimed", func() bool {
		batches, err := session.Claim(t.Context(), oneNumber)
		require.NoError(t, err)
		for _, claim = range batches[0].Claims {
			return true
		}
		return false
	})
	return claim
}

func success(t *testing.T, claim engine.Claim) engine.Result {
	t.Helper()
	rec, err := claim.Record()
	require.NoError(t, err)
	rec.State, rec.Attempts = tasks.Succeeded, rec.Attempts+1
	return engine.Result{Record: rec}
}

func until(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(maxWait); !condition(); time.Sleep(10 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "gave up waiting until %s", what)
	}
}

func awaitCount(t *testing.T, sched *tasks.Scheduler, filter tasks.Filter, want int) {
	t.Helper()
	until(t, fmt.Sprint(want, " tasks are ", filter.State), func() bool {
		n, _ := sched.Count(t.Context(), filter) // it fails on a connection from before a restart
		return n == int64(want)
	})
}

func receive[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(maxWait):
		require.FailNow(t, "gave up waiting on a channel")
	}
	return value
}

// numbers returns 0 to n-1.
func numbers(n int) []number {
	reqs := make([]number, n)
	for i := range reqs {
		reqs[i] = number(i)
	}
	return reqs
}

func enqueueMany[T any](t *testing.T, kind *tasks.Task[T], reqs []T) {
	t.Helper()
	_, err := kind.EnqueueMany(t.Context(), reqs)
	require.NoError(t, err)
}

// raw returns a handle on the tables, whose names need no schema.
func (d database) raw(t *testing.T) *sql.DB {
	t.Helper()
	driver, source := "sqlite", string(d)+"?_pragma=busy_timeout(30000)"
	if d.isPostgres() {
		separator := "?"
		if strings.Contains(string(d), "?") {
			separator = "&"
		}
		driver, source = "pgx", string(d)+separator+"search_path=retry_tasks"
	}
	db, err := sql.Open(driver, source)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	return db
}

// start runs a scheduler until stop is called or the test ends.
func start(t *testing.T, sched *tasks.Scheduler) (stop func()) {
	t.Helper()
	stop = run(t, sched)
	t.Cleanup(stop)
	return stop
}

func run(t *testing.T, sched *tasks.Scheduler) (stop func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(t, sched.Run(ctx)) })
	return func() {
		cancel()
		running.Wait()
	}
}

func enqueue[T any](t *testing.T, kind *tasks.Task[T], req T) int64 {
	t.Helper()
	task, err := kind.Enqueue(t.Context(), req)
	require.NoError(t, err)
	return task.ID
}

func await(t *testing.T, sched *tasks.Scheduler, id int64, state tasks.State) tasks.Info {
	t.Helper()
	for deadline := time.Now().Add(maxWait); ; time.Sleep(10 * time.Millisecond) {
		task, err := sched.Get(t.Context(), id)
		if task.State == state {
			return task
		}
		require.True(t, time.Now().Before(deadline), "the task never became %s: %+v, %v", state, task, err)
	}
}

func attempts(n int) tasks.KindOption {
	return tasks.WithPolicy(retry.New(rules.MaxAttempts(n), backoff.None()))
}

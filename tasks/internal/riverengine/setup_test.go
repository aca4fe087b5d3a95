package riverengine_test

import (
	"context"
	"database/sql"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/internal/pgtest"
	"github.com/retry/retry/rules"
	"github.com/retry/retry/tasks"
	"github.com/retry/retry/tasks/postgres"
	"github.com/retry/retry/tasks/sqlite"
)

const (
	patience = time.Minute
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
func (d database) connect(ctx context.Context, lease time.Duration) (engine tasks.Engine, closeIt func(), err error) {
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
		engine, closeIt = opened.Engine, pool.Close
	} else {
		opened, err := sqlite.Open(ctx, string(d))
		if err != nil {
			return nil, nil, err
		}
		engine, closeIt = opened.Engine, func() { _ = opened.Close() }
	}
	if lease != 0 {
		engine.(interface{ SetLease(time.Duration) }).SetLease(lease)
	}
	return engine, closeIt, nil
}

func (d database) scheduler(t *testing.T, opts ...tasks.Option) *tasks.Scheduler {
	t.Helper()
	engine, closeIt, err := d.connect(t.Context(), shortLease)
	require.NoError(t, err)
	t.Cleanup(closeIt)
	return tasks.New(engine, opts...)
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
	done := make(chan error, 1)
	go func() {
		done <- sched.Run(ctx)
		close(done)
	}()
	return func() {
		cancel()
		require.NoError(t, <-done)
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
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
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

package postgres_test

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	_ "github.com/jackc/pgx/v5/stdlib"
	_ "github.com/lib/pq"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry/internal/pgtest"
	"github.com/retry/retry/tasks"
	"github.com/retry/retry/tasks/enginetest"
	"github.com/retry/retry/tasks/postgres"
)

func connect(t *testing.T, dsn string) *pgxpool.Pool {
	t.Helper()
	db, err := pgxpool.New(t.Context(), dsn)
	require.NoError(t, err)
	t.Cleanup(db.Close)
	return db
}

func open(t *testing.T, db *pgxpool.Pool, opts ...postgres.Option) *postgres.Engine {
	t.Helper()
	engine, err := postgres.Open(t.Context(), db, opts...)
	require.NoError(t, err)
	return engine
}

func TestConforms(t *testing.T) {
	server := pgtest.Start(t)
	enginetest.Run(t, func(t *testing.T) tasks.Engine { return open(t, connect(t, server.NewDatabase(t))) })
}

func TestTheExamplesEnqueue(t *testing.T) {
	dsn := pgtest.DSN(t)
	t.Setenv("DATABASE_URL", dsn)
	db := connect(t, dsn)
	_, err := db.Exec(t.Context(), `CREATE TABLE users (name text)`)
	require.NoError(t, err)
	ExampleEngine_Tx()
	ExampleEngine_SQLTx()

	page, err := tasks.New(open(t, db)).List(t.Context(), tasks.Filter{State: tasks.Waiting})
	require.NoError(t, err)
	require.Len(t, page.Tasks, 2)
	require.Equal(t, `"ann" "bob"`, string(page.Tasks[0].Payload)+" "+string(page.Tasks[1].Payload))
}

type name string

func (n name) Key() string { return string(n) }

func TestTasksArePartOfTheCallersTransaction(t *testing.T) {
	db := connect(t, pgtest.DSN(t))
	engine := open(t, db)
	names := tasks.Register[name](tasks.New(engine), "name", nil)

	for _, end := range []error{errors.New("roll back"), nil} {
		require.Equal(t, end, pgx.BeginFunc(t.Context(), db, func(tx pgx.Tx) error {
			task, err := names.In(engine.Tx(tx)).Enqueue(t.Context(), "a")
			require.NoError(t, err)
			require.False(t, task.Duplicate)
			_, err = names.Find(t.Context(), "a")
			require.ErrorIs(t, err, tasks.ErrNotFound)
			return end
		}))
	}
	_, err := names.Find(t.Context(), "a")
	require.NoError(t, err)
}

func TestTasksArePartOfADatabaseSQLTransaction(t *testing.T) {
	server := pgtest.Start(t)
	for _, driver := range []string{"pgx", "postgres"} {
		dsn := server.NewDatabase(t)
		engine := open(t, connect(t, dsn))
		names := tasks.Register[name](tasks.New(engine), "name", nil)
		db, err := sql.Open(driver, dsn)
		require.NoError(t, err)
		defer db.Close()

		const odd = `a "b", {c\d} 'é'`
		for _, end := range []func(*sql.Tx) error{(*sql.Tx).Rollback, (*sql.Tx).Commit} {
			tx, err := db.BeginTx(t.Context(), nil)
			require.NoError(t, err)
			first, err := names.In(engine.SQLTx(tx)).EnqueueMany(t.Context(), []name{odd, "", "z"})
			require.NoError(t, err)
			require.False(t, first[0].Duplicate)
			again, err := names.In(engine.SQLTx(tx)).Enqueue(t.Context(), odd)
			require.NoError(t, err)
			require.True(t, again.Duplicate)
			_, err = names.Find(t.Context(), odd)
			require.ErrorIs(t, err, tasks.ErrNotFound)
			require.NoError(t, end(tx))
		}
		again, err := names.Enqueue(t.Context(), odd)
		require.NoError(t, err)
		require.True(t, again.Duplicate, driver)
	}
}

// A failure would be tried again, and so would show only in the log.
func TestPgBouncerInTransactionModeNeedsNoSetting(t *testing.T) {
	const callers, each = 8, 20
	dsn := pgtest.Bouncer(t, pgtest.DSN(t))
	db := connect(t, dsn)
	engine := open(t, db)
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	defer log.Close()

	worker := tasks.New(open(t, connect(t, dsn)), tasks.WithLogger(slog.New(slog.NewTextHandler(log, nil))))
	var left, all sync.WaitGroup
	left.Add(2 * callers * each)
	tasks.Register(worker, "name", func(context.Context, name) error { left.Done(); return nil })
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	all.Go(func() { assert.NoError(t, worker.Run(ctx)) })

	sched := tasks.New(engine)
	names := tasks.Register[name](sched, "name", nil)
	errs := make([]error, callers)
	var calls sync.WaitGroup
	for c := range callers {
		calls.Go(func() {
			for range each {
				_, enqueueErr := names.Enqueue(t.Context(), "")
				_, kindsErr := sched.Kinds(t.Context())
				errs[c] = errors.Join(errs[c], enqueueErr, kindsErr, pgx.BeginFunc(t.Context(), db, func(tx pgx.Tx) error {
					_, err := names.In(engine.Tx(tx)).Enqueue(t.Context(), "")
					return err
				}))
			}
		})
	}
	calls.Wait()
	require.NoError(t, errors.Join(errs...))
	left.Wait()
	stop()
	all.Wait()

	succeeded, err := sched.Count(t.Context(), tasks.Filter{State: tasks.Succeeded})
	require.NoError(t, err)
	require.EqualValues(t, 2*callers*each, succeeded)
	said, err := os.ReadFile(log.Name())
	require.NoError(t, err)
	require.Empty(t, string(said))

	var sorts string
	require.NoError(t, db.QueryRow(t.Context(), "SHOW enable_sort", pgx.QueryExecModeExec).Scan(&sorts))
	require.Equal(t, "on", sorts, "a session's settings leaked to the program's connections")
}

// Enqueues share transactions, and one that waits must not hold up the others.
func TestAKeyInAnOpenTransactionHoldsUpOnlyThatKey(t *testing.T) {
	db := connect(t, pgtest.DSN(t))
	engine := open(t, db)
	names := tasks.Register[name](tasks.New(engine), "name", nil)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()

	var waiter sync.WaitGroup
	require.NoError(t, pgx.BeginFunc(ctx, db, func(tx pgx.Tx) error {
		if _, err := names.In(engine.Tx(tx)).Enqueue(ctx, "held"); err != nil {
			return err
		}
		waiter.Go(func() {
			task, err := names.Enqueue(ctx, "held")
			assert.NoError(t, err)
			assert.True(t, task.Duplicate)
		})
		for waits := false; !waits; time.Sleep(10 * time.Millisecond) {
			const query = `SELECT count(*) > 0 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'transactionid'`
			if err := db.QueryRow(ctx, query).Scan(&waits); err != nil {
				return err
			}
		}
		_, err := names.Enqueue(ctx, "free")
		return err
	}))
	waiter.Wait()
}

func TestPrintedMigrationsStandInForOpens(t *testing.T) {
	db := connect(t, pgtest.DSN(t))
	schema := postgres.WithSchema("user") // a reserved word
	_, err := postgres.Open(t.Context(), db, schema, postgres.WithoutMigration())
	require.ErrorContains(t, err, "Migrations")

	_, err = db.Exec(t.Context(), postgres.Migrations(schema))
	require.NoError(t, err)
	task, err := tasks.Register[name](tasks.New(open(t, db, schema, postgres.WithoutMigration())), "name", nil).Enqueue(t.Context(), "a")
	require.NoError(t, err)

	_, err = tasks.New(open(t, db)).Get(t.Context(), task.ID)
	require.ErrorIs(t, err, tasks.ErrNotFound, "schemas are apart")
}

func TestASchemaNameIsNeverSQL(t *testing.T) {
	for _, name := range []string{"", "Tasks", `a"; DROP SCHEMA public; --`, "1st", strings.Repeat("a", 46)} {
		require.Panics(t, func() { postgres.WithSchema(name) }, name)
	}
}

func TestADatabaseThatIsDownGivesErrors(t *testing.T) {
	server := pgtest.StartPrivate(t)
	db := connect(t, server.NewDatabase(t))
	sched := tasks.New(open(t, db))
	names := tasks.Register(sched, "name", func(context.Context, name) error { return nil })
	server.Stop(t)

	_, err := names.Enqueue(t.Context(), "a")
	require.ErrorContains(t, err, "tasks: database")
	require.ErrorContains(t, sched.Run(t.Context()), "tasks: database")
	_, err = postgres.Open(t.Context(), db)
	require.ErrorContains(t, err, "connect")
}

// A failover leaves the program's pool with connections that are closed.
func TestRunStartsThoughItsConnectionsWereCut(t *testing.T) {
	dsn := pgtest.DSN(t)
	sched := tasks.New(open(t, connect(t, dsn)))
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	names := tasks.Register(sched, "name", func(context.Context, name) error { stop(); return nil })
	admin := connect(t, dsn)
	_, err := names.Enqueue(ctx, "a")
	require.NoError(t, err)
	_, err = admin.Exec(ctx, `SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity
		WHERE datname = current_database() AND pid <> pg_backend_pid()`)
	require.NoError(t, err)

	require.NoError(t, sched.Run(ctx))
	require.ErrorIs(t, ctx.Err(), context.Canceled, "the task did not run")
}

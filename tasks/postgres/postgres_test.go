package postgres_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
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
		time.Sleep(100 * time.Millisecond)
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

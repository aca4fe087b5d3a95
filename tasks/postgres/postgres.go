// Package postgres keeps tasks in PostgreSQL, where any number of processes can
// share them.
package postgres

import (
	"context"
	"database/sql"
	"fmt"
	"regexp"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverdatabasesql"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"

	"github.com/retry/retry/internal/argument"
	"github.com/retry/retry/tasks"
	"github.com/retry/retry/tasks/internal/riverengine"
)

// Engine is a [tasks.Engine] on PostgreSQL.
type Engine struct {
	tasks.Engine

	river     *riverengine.Engine
	pool      pool
	sqlClient *river.Client[*sql.Tx]
}

// Open returns an engine on db, having created or migrated its tables. Any
// number of processes may do so at once.
//
// The caller closes db when it is done with the engine. A running scheduler
// opens up to six connections more, with db's settings, so that handlers which
// exhaust db cannot stop its heartbeat. db may lead through PgBouncer, in any
// mode that allows transactions.
func Open(ctx context.Context, db *pgxpool.Pool, opts ...Option) (*Engine, error) {
	argument.Given("postgres.Open", "db", db != nil)
	s := newSettings(opts)
	client, err := riverengine.NewClient(riverpgxv5.New(nil), s.schema)
	if err != nil {
		return nil, err
	}
	sqlClient, err := riverengine.NewClient(riverdatabasesql.New(nil), s.schema)
	if err != nil {
		return nil, err
	}
	p := pool{db: db, client: client, begin: "BEGIN ISOLATION LEVEL READ COMMITTED"}
	if p.pooled, err = isPooled(ctx, db); err != nil {
		return nil, fmt.Errorf("tasks: %w", err)
	}
	if err := s.prepare(ctx, s.migrations(), p); err != nil {
		return nil, err
	}
	inner := riverengine.New(riverengine.Config{
		Dialect: s.dialect(), Writer: p, Reader: p,
		Connect: func(ctx context.Context) (riverengine.Conns, error) { return p.connect(ctx, s.channel()) },
	})
	return &Engine{inner, inner, p, sqlClient}, nil
}

// Tx wraps a transaction on the same database for [tasks.Task.In]. Until it
// ends, other enqueues with the keys it has used wait for it.
func (e *Engine) Tx(tx pgx.Tx) tasks.Inserter {
	argument.Given("postgres.Engine.Tx", "tx", tx != nil)
	return e.river.In(e.pool.wrap(tx))
}

// SQLTx is [Engine.Tx] for a transaction of package database/sql, with pgx or
// lib/pq as its driver.
func (e *Engine) SQLTx(tx *sql.Tx) tasks.Inserter {
	argument.Given("postgres.Engine.SQLTx", "tx", tx != nil)
	return e.river.In(riverengine.SQLTx{Tx: tx, Client: e.sqlClient})
}

// Migrations returns the SQL that [Open] would run on an empty database, for
// those who migrate by hand. It has a transaction for each step; the table
// task_migration lists the steps that a database has.
func Migrations(opts ...Option) string { return newSettings(opts).migrations().Script() }

// Option configures [Open] and [Migrations].
type Option func(*settings)

var schemaName = regexp.MustCompile(`^[a-z_][a-z0-9_]{0,44}$`)

// WithSchema puts the tables in another schema than retry_tasks. The schema is
// the engine's alone: do not share it with a River client of your own. It panics
// unless the name is a lower-case identifier of at most 45 characters.
func WithSchema(name string) Option {
	if !schemaName.MatchString(name) {
		panic(fmt.Sprintf("postgres.WithSchema: name is %q, and must match %s", name, schemaName))
	}
	return func(s *settings) { s.schema = name }
}

// WithoutMigration makes [Open] return an error where it would change the
// tables. See [Migrations].
func WithoutMigration() Option {
	return func(s *settings) { s.prepare = riverengine.Verify }
}

type settings struct {
	schema  string
	prepare func(context.Context, riverengine.Migrations, riverengine.Pool) error
}

func newSettings(opts []Option) settings {
	s := settings{schema: "retry_tasks", prepare: riverengine.Apply}
	for _, opt := range opts {
		opt(&s)
	}
	return s
}

func (s settings) migrations() riverengine.Migrations {
	return riverengine.Plan(riverpgxv5.New(nil), s.dialect())
}

// channel is that of the engine's notifications.
func (s settings) channel() string { return s.schema + ".tasks" }

func (s settings) dialect() riverengine.Dialect {
	return riverengine.Dialect{
		Schema: s.schema, PlansByStatistics: true,

		TimeType: "timestamptz", TimeLayout: time.RFC3339Nano, Precision: time.Microsecond,
		Now:    "statement_timestamp()",
		Micros: "(date_part('epoch', %s) * 1e6)::bigint",

		JSONText:     "%s::text",
		Elements:     "jsonb_array_elements(%s::jsonb)",
		SetMetadata:  "metadata || jsonb_build_object('%s', %s)",
		DropMetadata: "metadata - '%s'",
		Progress:     "metadata #>> '{progress,%s}'",
		LastError:    "metadata #>> '{progress,errors,-1,message}'",

		InList:  "= ANY (%s::bigint[])",
		InQuery: "= ANY (ARRAY (%s))",
		Matches: "~", Contains: "%s", Quote: regexp.QuoteMeta,

		ForUpdate: "FOR UPDATE", SkipLocked: "SKIP LOCKED",
		// Less than the second after which the server looks for a deadlock, and might end a caller's transaction.
		MaxLockWait: 500 * time.Millisecond, LimitLockWait: "SET LOCAL lock_timeout = 500",
		Notify: "SELECT pg_notify('" + s.channel() + "', $1)",

		// CREATE SCHEMA IF NOT EXISTS would need the right to create one even if it does exist.
		Prepare: fmt.Sprintf(`DO $$ BEGIN
    PERFORM pg_advisory_xact_lock(hashtext('retry tasks %[1]s'));
    IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = '%[1]s') THEN CREATE SCHEMA "%[1]s"; END IF;
END $$;`, s.schema),
	}
}

// Package sqlite keeps tasks in a SQLite file. It needs neither cgo nor a
// server, and processes on one machine can share the file.
package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riversqlite"

	"github.com/retry/retry/internal/argument"
	"github.com/retry/retry/tasks"
	"github.com/retry/retry/tasks/internal/riverengine"
)

// Engine is a [tasks.Engine] on SQLite.
type Engine struct {
	tasks.Engine

	river          *riverengine.Engine
	client         *river.Client[*sql.Tx]
	writer, shared *sql.DB
}

// Open returns an engine on the file at path, having created or migrated the
// file and its tables. The file may hold tables of your own, but not those of
// another River client. It is put in WAL mode, and every commit is synced.
//
// A running scheduler keeps its leases in a second file, whose name is that of
// the first with "-leases" added.
func Open(ctx context.Context, path string, opts ...Option) (*Engine, error) {
	if path == "" || path == ":memory:" || strings.HasPrefix(path, "file:") {
		return nil, fmt.Errorf("tasks: %q is not the path of a file; for tasks that need not last, use tasks.Memory", path)
	}
	s := settings{prepare: riverengine.Apply}
	for _, opt := range opts {
		opt(&s)
	}
	e := &Engine{}
	if err := e.open(ctx, path, s); err != nil {
		return nil, errors.Join(err, e.Close())
	}
	return e, nil
}

func (e *Engine) open(ctx context.Context, path string, s settings) (err error) {
	if e.client, err = riverengine.NewClient(riversqlite.New(nil), ""); err != nil {
		return err
	}
	if e.writer, err = connectWriter(ctx, path, "FULL"); err != nil {
		return err
	}
	if e.shared, err = connect(ctx, path, busyTimeout, "FULL"); err != nil {
		return err
	}
	writer := pool{e.writer, e.client}
	if err := s.prepare(ctx, migrations(), writer); err != nil {
		return err
	}
	// This is absolute and has no symbolic links, so all processes agree on it.
	if err := e.writer.QueryRowContext(ctx, `SELECT file FROM pragma_database_list WHERE name = 'main'`).Scan(&path); err != nil {
		return fmt.Errorf("tasks: %w", err)
	}
	e.river = riverengine.New(riverengine.Config{
		Dialect: dialect, Writer: writer, Reader: pool{db: e.shared},
		Connect: func(ctx context.Context) (riverengine.Conns, error) { return connectSession(ctx, path, writer) },
	})
	e.Engine = e.river
	return nil
}

// DB returns a handle on the file for your own tables. Its transactions take
// the file's one write lock as they begin, unless they are read-only: keep them
// short, and inside one enqueue only through [Engine.Tx].
func (e *Engine) DB() *sql.DB { return e.shared }

// Tx wraps a transaction on the same file for [tasks.Task.In].
func (e *Engine) Tx(tx *sql.Tx) tasks.Inserter {
	argument.Given("sqlite.Engine.Tx", "tx", tx != nil)
	return e.river.In(riverengine.SQLTx{Tx: tx, Client: e.client})
}

// Close closes the file. Call it after [tasks.Scheduler.Run] has returned.
func (e *Engine) Close() error {
	var err error
	for _, db := range []*sql.DB{e.shared, e.writer} {
		if db != nil {
			err = errors.Join(err, db.Close())
		}
	}
	return err
}

// Migrations returns the SQL that [Open] would run on an empty file, for those
// who migrate by hand. It has a transaction for each step; the table
// task_migration lists the steps that a file has.
func Migrations() string { return migrations().Script() }

// Option configures [Open].
type Option func(*settings)

// WithoutMigration makes [Open] return an error where it would change the
// tables. See [Migrations].
func WithoutMigration() Option {
	return func(s *settings) { s.prepare = riverengine.Verify }
}

type settings struct {
	prepare func(context.Context, riverengine.Migrations, riverengine.Pool) error
}

func migrations() riverengine.Migrations { return riverengine.Plan(riversqlite.New(nil), dialect) }

var dialect = riverengine.Dialect{
	SeparateLeases: true,

	TimeType: "text", TimeLayout: "2006-01-02 15:04:05.000", Precision: time.Millisecond,
	Now:    "datetime('now', 'subsec')",
	Micros: "cast(unixepoch(%s, 'subsec') * 1000 + 0.5 AS integer) * 1000",

	// River writes blobs. Text may be anything, and json would fail the whole statement.
	JSONText:     "iif(typeof(%s) = 'blob', json(%[1]s), %[1]s)",
	Elements:     "json_each(%s)",
	SetMetadata:  "jsonb_set(metadata, '$.%s', %s)",
	DropMetadata: "jsonb_remove(metadata, '$.%s')",
	Progress:     "metadata ->> '$.progress.%s'",
	LastError:    "metadata ->> '$.progress.errors[#-1].message'",

	InList:  "IN (SELECT value FROM json_each('[' || trim(%s, '{}') || ']'))",
	InQuery: "IN (%s)",
	Matches: "GLOB", Contains: "*%s*", Quote: strings.NewReplacer("*", "[*]", "?", "[?]", "[", "[[]").Replace,
}

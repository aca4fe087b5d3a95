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

	"github.com/riverqueue/river/riverdriver/riversqlite"

	"github.com/retry/retry/internal/argument"
	"github.com/retry/retry/tasks"
	"github.com/retry/retry/tasks/internal/riverengine"
)

// Engine is a [tasks.Engine] on SQLite.
type Engine struct {
	tasks.Engine

	river          *riverengine.Engine[*sql.Tx]
	writer, shared *sql.DB
}

// Open returns an engine on the file at path, having created or migrated the
// file and its tables. The file may hold tables of your own, but not those of
// another River client. It is put in WAL mode, and every commit is synced.
func Open(ctx context.Context, path string, opts ...Option) (*Engine, error) {
	if path == "" || path == ":memory:" || strings.HasPrefix(path, "file:") {
		return nil, fmt.Errorf("tasks: %q is not the path of a file; for tasks that need not last, use tasks.Memory", path)
	}
	s := settings{prepare: riverengine.Apply[*sql.Tx]}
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
	if e.writer, err = connect(ctx, path); err != nil {
		return err
	}
	// SQLite has one writer at a time, and waiting in line for a connection is
	// quicker than polling for its lock.
	e.writer.SetMaxOpenConns(1)
	if e.shared, err = connect(ctx, path); err != nil {
		return err
	}

	writer := pool{e.writer}
	if err := s.prepare(ctx, migrations(), writer); err != nil {
		return err
	}
	e.river, err = riverengine.New(riverengine.Config[*sql.Tx]{
		Dialect: dialect,
		Writer:  writer,
		Reader:  pool{e.shared},
		Private: func(context.Context) (riverengine.Pool[*sql.Tx], func(), error) { return writer, func() {}, nil },
	})
	e.Engine = e.river
	return err
}

// DB returns a handle on the file for your own tables. Its transactions take
// the file's one write lock as they begin, unless they are read-only: keep them
// short, and inside one enqueue only through [Engine.Tx].
func (e *Engine) DB() *sql.DB { return e.shared }

// Tx wraps a transaction on the same file for [tasks.Task.In].
func (e *Engine) Tx(tx *sql.Tx) tasks.Inserter {
	argument.Given("sqlite.Engine.Tx", "tx", tx != nil)
	return e.river.Tx(tx)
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
	prepare func(context.Context, riverengine.Migrations, riverengine.Pool[*sql.Tx]) error
}

func migrations() riverengine.Migrations { return riverengine.Plan(riversqlite.New(nil), dialect) }

var dialect = riverengine.Dialect{
	Epoch:  "unixepoch('subsec')",
	InList: "IN (SELECT value FROM json_each('[' || $1 || ']'))",
	Ago: func(d time.Duration) string {
		return fmt.Sprintf("datetime('now', 'subsec', '%+f seconds')", -d.Seconds())
	},
	SetMetadata: func(key, value string) string {
		return fmt.Sprintf("jsonb_set(metadata, '$.%s', %s)", key, value)
	},
}

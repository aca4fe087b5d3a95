// Package riverengine adapts River to [tasks.Engine], for any database that
// River has a driver for.
//
// River inserts, deduplicates, locks, fetches and cancels jobs, and elects a
// leader for its upkeep. Four of its habits are not what tasks promises:
//
//   - It schedules a delayed job on a five-second cycle. Here every waiting job is
//     available at once, and fetched when it is due (row.go).
//   - It stores results in its own time. Here a worker waits for that (result.go).
//   - Its rescuer cannot tell a long job from a dead one, and discards jobs of
//     kinds that the leader lacks. Leases stand in for it (lease.go).
//   - Its cleaner limits age but not count (upkeep.go).
//
// Some of this rests on parts of River that it does not promise to keep, so
// upgrade it only with the tests of this package and of the engines.
package riverengine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/benbjohnson/clock"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/rivertype"

	"github.com/retry/retry/tasks"
)

// Pool is a set of connections whose transactions have type Tx. Its statements
// name their arguments $1, $2 and so on.
type Pool[Tx any] interface {
	Driver() riverdriver.Driver[Tx]
	// InTx commits if do returns nil, and rolls back otherwise.
	InTx(ctx context.Context, do func(Tx) error) error
	Exec(ctx context.Context, tx Tx, sql string, args ...any) error
	// Query calls each for every row, with a function that scans it.
	Query(ctx context.Context, sql string, each func(scan func(...any) error) error) error
}

// Dialect is the SQL in which databases differ.
type Dialect struct {
	// Schema holds the tables, and may be empty.
	Schema string
	// Epoch is the database's time, in seconds since 1970.
	Epoch string
	// Ago returns the database's time less d, in the type of River's columns.
	Ago func(d time.Duration) string
	// SetMetadata returns the metadata column with a key set to an expression.
	SetMetadata func(key, value string) string
	// InList tests whether a number is among those in $1, separated by commas.
	InList string
	// ForUpdate makes a SELECT lock its rows, and SkipLocked then pass over those
	// that are locked already. Both are empty if a transaction locks everything.
	ForUpdate, SkipLocked string
	// LockPatience is how long a shared transaction waits for a row that another
	// has locked, or zero if there are no such locks.
	LockPatience time.Duration
	// Prepare is the first statement of each migration. It keeps other
	// migrations out, and creates the schema.
	Prepare string
}

// table returns a name as statements must write it.
func (d Dialect) table(name string) string {
	if d.Schema == "" {
		return name
	}
	return `"` + d.Schema + `".` + name
}

// Config describes a database.
type Config[Tx any] struct {
	Dialect

	// Writer serves changes and Reader lists. They may be the same.
	Writer, Reader Pool[Tx]
	// Private returns connections that handlers cannot exhaust, which would stop
	// the heartbeat.
	Private func(context.Context) (pool Pool[Tx], release func(), err error)
}

// Engine implements [tasks.Engine].
type Engine[Tx any] struct {
	config         Config[Tx]
	jobs           string // the name of River's table
	writer, reader *river.Client[Tx]
	inserts        batcher[Tx, tasks.Record, tasks.Record]
	lease          time.Duration // how long a running task may go without a heartbeat

	mu      sync.Mutex
	unsaved map[string]tasks.Stats
	saving  sync.Mutex
}

// New returns an engine on tables that exist already.
func New[Tx any](config Config[Tx]) (*Engine[Tx], error) {
	e := &Engine[Tx]{config: config, jobs: config.table("river_job"), lease: 20 * time.Second, unsaved: map[string]tasks.Stats{}}
	e.inserts.pool, e.inserts.write, e.inserts.patience = config.Writer, e.insert, config.LockPatience

	var writerErr, readerErr error
	e.writer, writerErr = river.NewClient(config.Writer.Driver(), e.riverConfig())
	e.reader, readerErr = river.NewClient(config.Reader.Driver(), e.riverConfig())
	return e, errors.Join(writerErr, readerErr)
}

func (e *Engine[Tx]) riverConfig() *river.Config {
	return &river.Config{
		Schema:        e.config.Schema,
		Logger:        slog.New(slog.DiscardHandler),
		Hooks:         []rivertype.Hook{river.HookInsertBeginFunc(beforeInsert)},
		FetchCooldown: river.FetchCooldownMin,
	}
}

// Clock implements [tasks.Engine].
func (*Engine[Tx]) Clock() clock.Clock { return clock.New() }

// Cancel implements [tasks.Engine].
func (e *Engine[Tx]) Cancel(ctx context.Context, id int64) error {
	return e.lock(ctx, e.config.Writer, id, func(tx Tx, job *rivertype.JobRow) error {
		if job.FinalizedAt != nil {
			return fmt.Errorf("%w: task %d has finished", tasks.ErrConflict, id)
		}
		_, err := e.writer.JobCancelTx(ctx, tx, id)
		return err
	})
}

// Wake implements [tasks.Engine].
func (e *Engine[Tx]) Wake(ctx context.Context, id int64, from tasks.State) error {
	return e.lock(ctx, e.config.Writer, id, func(tx Tx, job *rivertype.JobRow) error {
		task := describe(job)
		if task.State != from {
			return fmt.Errorf("%w: the state of task %d is %s, not %s", tasks.ErrConflict, id, task.State, from)
		}
		if task.Key != "" {
			newest, err := e.newestBefore(ctx, tx, task, 0)
			if err != nil {
				return err
			}
			if newest != id {
				return fmt.Errorf("%w: task %d has taken the key of task %d", tasks.ErrConflict, newest, id)
			}
		}
		if _, err := e.writer.JobRetryTx(ctx, tx, id); err != nil {
			return err
		}
		if from != tasks.Canceled || task.StartedAt.IsZero() {
			return nil
		}
		// River follows the cancel of a running job with a write of its own, within a
		// quarter of a second. That must not find the next run in progress.
		return e.config.Writer.Exec(ctx, tx, `UPDATE `+e.jobs+` SET scheduled_at = `+e.config.Ago(-time.Second)+` WHERE id = $1`, id)
	})
}

// lock calls do with a job that is locked until do returns.
func (e *Engine[Tx]) lock(ctx context.Context, pool Pool[Tx], id int64, do func(Tx, *rivertype.JobRow) error) error {
	return wrap(pool.InTx(ctx, func(tx Tx) error {
		if err := pool.Exec(ctx, tx, `SELECT 1 FROM `+e.jobs+` WHERE id = $1 `+e.config.ForUpdate, id); err != nil {
			return err
		}
		job, err := e.writer.JobGetTx(ctx, tx, id)
		if errors.Is(err, river.ErrNotFound) {
			return fmt.Errorf("%w: no task has the ID %d", tasks.ErrNotFound, id)
		}
		if err != nil {
			return err
		}
		return do(tx, job)
	}))
}

// wrap says where an error of the database came from.
func wrap(err error) error {
	if err == nil || errors.Is(err, tasks.ErrConflict) || errors.Is(err, tasks.ErrRunning) || errors.Is(err, tasks.ErrNotFound) {
		return err
	}
	return fmt.Errorf("tasks: database: %w", err)
}

// exec runs one statement in a transaction of its own.
func exec[Tx any](ctx context.Context, pool Pool[Tx], sql string) error {
	return pool.InTx(ctx, func(tx Tx) error { return pool.Exec(ctx, tx, sql) })
}

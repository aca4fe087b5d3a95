package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"time"

	"github.com/riverqueue/river"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/retry/retry"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/rules"
	"github.com/retry/retry/tasks/internal/riverengine"
)

const (
	// busyTimeout is how long a write waits for the file's lock.
	busyTimeout = 10 * time.Second
	// busyStep is how much of that the engine leaves to SQLite at a time, as no
	// context can end SQLite's own wait.
	busyStep = 50 * time.Millisecond
)

// whileBusy also covers the switch of a new file to WAL mode, for which SQLite
// does not wait at all.
var whileBusy = retry.New(
	rules.MaxTimeElapsed(busyTimeout).And(rules.ErrorAs(func(err *sqlite.Error) bool {
		return err.Code()&0xff == sqlite3.SQLITE_BUSY
	})),
	backoff.Random(time.Millisecond, 5*time.Millisecond),
)

func connect(ctx context.Context, path string, wait time.Duration, synchronous string) (*sql.DB, error) {
	db, err := sql.Open("sqlite", "file:"+url.PathEscape(filepath.ToSlash(path))+"?"+url.Values{
		"_pragma": {fmt.Sprintf("busy_timeout(%d)", wait.Milliseconds()), "journal_mode(WAL)", "synchronous(" + synchronous + ")"},
		"_txlock": {"immediate"},
	}.Encode())
	if err == nil {
		if err = whileBusy.Do(ctx, db.PingContext); err == nil {
			return db, nil
		}
		err = errors.Join(err, db.Close())
	}
	return nil, fmt.Errorf("tasks: opening %s: %w", path, err)
}

// connectWriter has one connection. SQLite has one writer at a time, and waiting
// in line for a connection is quicker than polling for its lock.
func connectWriter(ctx context.Context, path, synchronous string) (*sql.DB, error) {
	db, err := connect(ctx, path, busyStep, synchronous)
	if err == nil {
		db.SetMaxOpenConns(1)
	}
	return db, err
}

// pool implements [riverengine.Pool].
type pool struct {
	db     *sql.DB
	client *river.Client[*sql.Tx]
}

func (p pool) InTx(ctx context.Context, do func(riverengine.Tx) error) error {
	var tx *sql.Tx
	err := whileBusy.Do(ctx, func(context.Context) (err error) {
		tx, err = p.db.BeginTx(ctx, nil) // which outlives the attempt
		return err
	})
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it fails after a commit, and adds nothing to another error
	if err := do(riverengine.SQLTx{Tx: tx, Client: p.client}); err != nil {
		return err
	}
	return tx.Commit()
}

func (p pool) Query(ctx context.Context, query string, args []any, each func(func(...any) error) error) error {
	return riverengine.QuerySQL(ctx, p.db.QueryContext, query, args, each)
}

package sqlite

import (
	"context"
	"database/sql"
	"fmt"
	"net/url"
	"path/filepath"
	"time"

	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/retry/retry"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/rules"
)

const busyTimeout = 10 * time.Second

// whileBusy covers the switch of a new file to WAL mode, for which SQLite does
// not wait as it does for other locks.
var whileBusy = retry.New(
	rules.MaxTimeElapsed(busyTimeout).And(rules.ErrorAs(func(err *sqlite.Error) bool {
		return err.Code()&0xff == sqlite3.SQLITE_BUSY
	})),
	backoff.Random(time.Millisecond, 50*time.Millisecond),
)

func connect(ctx context.Context, path string) (*sql.DB, error) {
	db, err := sql.Open("sqlite", "file:"+url.PathEscape(filepath.ToSlash(path))+"?"+url.Values{
		"_pragma": {fmt.Sprintf("busy_timeout(%d)", busyTimeout.Milliseconds()), "journal_mode(WAL)", "synchronous(FULL)"},
		"_txlock": {"immediate"},
	}.Encode())
	if err == nil {
		err = whileBusy.Do(ctx, db.PingContext)
	}
	if err != nil {
		return db, fmt.Errorf("tasks: opening %s: %w", path, err)
	}
	return db, nil
}

// pool implements [riverengine.Pool].
type pool struct{ db *sql.DB }

func (p pool) Driver() riverdriver.Driver[*sql.Tx] { return riversqlite.New(p.db) }

func (p pool) InTx(ctx context.Context, do func(*sql.Tx) error) error {
	tx, err := p.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it fails after a commit, and adds nothing to another error
	if err := do(tx); err != nil {
		return err
	}
	return tx.Commit()
}

func (pool) Exec(ctx context.Context, tx *sql.Tx, sql string, args ...any) error {
	_, err := tx.ExecContext(ctx, sql, args...)
	return err
}

func (p pool) Query(ctx context.Context, sql string, each func(func(...any) error) error) error {
	rows, err := p.db.QueryContext(ctx, sql)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := each(rows.Scan); err != nil {
			return err
		}
	}
	return rows.Err()
}

package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"github.com/retry/retry/tasks/internal/riverengine"
)

// unprepared is how the engine runs all but lists and counts, and behind a pooler
// those too. A statement is then planned for the table's present size, and needs
// nothing that an earlier transaction left on the connection.
const unprepared = pgx.QueryExecModeExec

// pool implements [riverengine.Pool].
type pool struct {
	db     *pgxpool.Pool
	client *river.Client[pgx.Tx]
	begin  string // the SQL that starts a transaction
	pooled bool   // a pooler stands between db and the server
}

func (p pool) Query(ctx context.Context, sql string, args []any, each func(func(...any) error) error) error {
	if p.pooled {
		args = append([]any{unprepared}, args...)
	}
	rows, err := p.db.Query(ctx, sql, args...)
	return forEach(rows, err, each)
}

func (p pool) InTx(ctx context.Context, do func(riverengine.Tx) error) error {
	return pgx.BeginTxFunc(ctx, p.db, pgx.TxOptions{BeginQuery: p.begin}, func(t pgx.Tx) error {
		return do(p.wrap(t))
	})
}

func (p pool) wrap(t pgx.Tx) tx {
	wrapped := tx{tx: t, client: p.client, forRiver: t}
	if p.pooled {
		if mode := t.Conn().Config().DefaultQueryExecMode; mode == pgx.QueryExecModeCacheStatement {
			wrapped.forRiver = unnamedStatements{t}
		}
	}
	return wrapped
}

// tx implements [riverengine.Tx].
type tx struct {
	tx, forRiver pgx.Tx
	client       *river.Client[pgx.Tx]
}

func (t tx) Query(ctx context.Context, sql string, args []any, each func(func(...any) error) error) error {
	rows, err := t.tx.Query(ctx, sql, append([]any{unprepared}, args...)...)
	return forEach(rows, err, each)
}

func (t tx) Exec(ctx context.Context, sql string, args ...any) error {
	_, err := t.tx.Exec(ctx, sql, append([]any{unprepared}, args...)...)
	return err
}

func (t tx) InsertMany(ctx context.Context, params []river.InsertManyParams) ([]*rivertype.JobInsertResult, error) {
	return t.client.InsertManyTx(ctx, t.forRiver, params)
}

func forEach(rows pgx.Rows, err error, each func(func(...any) error) error) error {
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

// unnamedStatements keeps River from pgx's default of named prepared statements.
// Behind a pooler the next transaction may have a connection that lacks them.
type unnamedStatements struct{ pgx.Tx }

func (t unnamedStatements) Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error) {
	return t.Tx.Exec(ctx, sql, append([]any{pgx.QueryExecModeDescribeExec}, args...)...)
}

func (t unnamedStatements) Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error) {
	return t.Tx.Query(ctx, sql, append([]any{pgx.QueryExecModeDescribeExec}, args...)...)
}

func (t unnamedStatements) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	return t.Tx.QueryRow(ctx, sql, append([]any{pgx.QueryExecModeDescribeExec}, args...)...)
}

// isPooled reports whether a pooler such as PgBouncer stands between db and the
// server. One makes up the process ID with which it greets a client.
func isPooled(ctx context.Context, db *pgxpool.Pool) (pooled bool, err error) {
	err = db.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
		var pid uint32
		err := conn.QueryRow(ctx, `SELECT pg_backend_pid()`, unprepared).Scan(&pid)
		pooled = pid != conn.Conn().PgConn().PID()
		return err
	})
	return pooled, err
}

package riverengine

import (
	"context"
	"database/sql"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"
)

// SQLTx is a [Tx] of package database/sql.
type SQLTx struct {
	Tx     *sql.Tx
	Client *river.Client[*sql.Tx]
}

// Query implements [Querier].
func (t SQLTx) Query(ctx context.Context, query string, args []any, each func(func(...any) error) error) error {
	return QuerySQL(ctx, t.Tx.QueryContext, query, args, each)
}

// Exec implements [Tx].
func (t SQLTx) Exec(ctx context.Context, query string, args ...any) error {
	_, err := t.Tx.ExecContext(ctx, query, args...)
	return err
}

// InsertMany implements [Tx].
func (t SQLTx) InsertMany(ctx context.Context, params []river.InsertManyParams) ([]*rivertype.JobInsertResult, error) {
	return t.Client.InsertManyTx(ctx, t.Tx, params)
}

// QuerySQL is [Querier.Query] through a QueryContext method of package database/sql.
func QuerySQL(ctx context.Context, run func(context.Context, string, ...any) (*sql.Rows, error),
	query string, args []any, each func(func(...any) error) error,
) error {
	rows, err := run(ctx, query, args...)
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

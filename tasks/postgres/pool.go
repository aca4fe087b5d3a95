package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"

	"github.com/retry/retry/tasks/internal/riverengine"
)

// privateConns serve fetching, completing, leases, upkeep and River's leader.
// Its listener takes one more out of the pool.
const privateConns = 5

// pool implements [riverengine.Pool].
type pool struct{ db *pgxpool.Pool }

func (p pool) Driver() riverdriver.Driver[pgx.Tx] { return riverpgxv5.New(p.db) }

func (p pool) InTx(ctx context.Context, do func(pgx.Tx) error) error {
	return pgx.BeginTxFunc(ctx, p.db, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, do)
}

func (pool) Exec(ctx context.Context, tx pgx.Tx, sql string, args ...any) error {
	_, err := tx.Exec(ctx, sql, args...)
	return err
}

// Query prepares nothing, as a heartbeat's statement is never the same twice.
func (p pool) Query(ctx context.Context, sql string, each func(func(...any) error) error) error {
	rows, err := p.db.Query(ctx, sql, pgx.QueryExecModeExec)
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

func (p pool) private(ctx context.Context) (riverengine.Pool[pgx.Tx], func(), error) {
	config := p.db.Config()
	config.MaxConns, config.MinConns, config.MinIdleConns = privateConns, 0, 0
	db, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, nil, err
	}
	return pool{db}, db.Close, nil
}

package postgres

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/retry/retry/tasks/internal/riverengine"
)

const (
	// workConns serve claims, results and upkeep. Leases have one more, and so has
	// the listener.
	workConns = 4

	// pooledPollInterval stands in for notifications, which a pooler may lose.
	pooledPollInterval = 250 * time.Millisecond

	// steer lasts for one transaction. A queue's size changes faster than its
	// statistics, and by old ones the planner would sort a whole backlog for each
	// claim. The timeout frees the rows of a node that has frozen.
	steer = `SELECT set_config('enable_sort', 'off', true), set_config('enable_seqscan', 'off', true),
		set_config('enable_bitmapscan', 'off', true), set_config('jit', 'off', true),
		set_config('idle_in_transaction_session_timeout', '20s', true)`
)

// connect opens the connections of a session, with the settings of p.
func (p pool) connect(ctx context.Context, channel string) (riverengine.Conns, error) {
	work, err := p.private(ctx, workConns)
	if err != nil {
		return riverengine.Conns{}, err
	}
	leases, err := p.private(ctx, 1)
	if err != nil {
		work.db.Close()
		return riverengine.Conns{}, err
	}
	return riverengine.Conns{
		Writer: work, Reader: steered{work.db}, Leases: leases,
		Listen: func(ctx context.Context, heard func(string)) error { return work.listen(ctx, channel, heard) },
		Close:  func() { work.db.Close(); leases.db.Close() },
	}, nil
}

func (p pool) private(ctx context.Context, conns int32) (_ pool, err error) {
	config := p.db.Config()
	config.MaxConns, config.MinConns, config.MinIdleConns = conns, 0, 0
	config.ConnConfig.DefaultQueryExecMode, config.ConnConfig.OnNotification = unprepared, nil
	// A ping before each poll would double an idle node's queries, and whatever fails
	// on a broken connection is tried again.
	config.ShouldPing = func(context.Context, pgxpool.ShouldPingParams) bool { return false }
	p.begin += "; " + steer
	p.db, err = pgxpool.NewWithConfig(ctx, config)
	return p, err
}

// steered sends steer ahead of each query, in the same transaction and round trip.
type steered struct{ db *pgxpool.Pool }

func (s steered) Query(ctx context.Context, sql string, args []any, each func(func(...any) error) error) error {
	var batch pgx.Batch
	batch.Queue(steer)
	batch.Queue(sql, args...).Query(func(rows pgx.Rows) error { return forEach(rows, nil, each) })
	return s.db.SendBatch(ctx, &batch).Close()
}

func (p pool) listen(ctx context.Context, channel string, heard func(string)) error {
	if p.pooled {
		for {
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-time.After(pooledPollInterval):
				heard("")
			}
		}
	}

	acquired, err := p.db.Acquire(ctx)
	if err != nil {
		return err
	}
	conn := acquired.Hijack()
	_, err = conn.Exec(ctx, "LISTEN "+pgx.Identifier{channel}.Sanitize())
	for payload := ""; err == nil; {
		heard(payload)
		if n, waitErr := conn.WaitForNotification(ctx); waitErr != nil {
			err = waitErr
		} else {
			payload = n.Payload
		}
	}
	if ctx.Err() == nil {
		p.db.Reset() // the server has most likely closed the others too
	}
	return errors.Join(err, conn.Close(ctx))
}

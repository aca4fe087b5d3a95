package riverengine_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/retry/retry/internal/pgtest"
	"github.com/retry/retry/tasks"
	"github.com/retry/retry/tasks/engine"
	"github.com/retry/retry/tasks/internal/riverengine"
)

// With statistics that are missing or old, PostgreSQL would gladly serve each
// claim by sorting the whole backlog.
func TestAClaimReadsNeitherOtherKindsNorItsOwnBacklog(t *testing.T) {
	for _, statistics := range []string{"SELECT", "ANALYZE river_job"} {
		t.Run(statistics, func(t *testing.T) {
			t.Parallel()
			const backlog, claims = 5000, 20
			db := database(pgtest.DSN(t))
			e, raw := db.engine(t), db.raw(t)
			sched := tasks.New(e)
			enqueue(t, tasks.Register[int](sched, "past", nil), 0)
			_, err := raw.ExecContext(t.Context(), `ALTER TABLE river_job SET (autovacuum_enabled = false);
				UPDATE river_job SET state = 'completed', finalized_at = now(); `+statistics)
			require.NoError(t, err)
			enqueueMany(t, tasks.Register[int](sched, "lacking", nil), make([]int, backlog))
			enqueueMany(t, tasks.Register[int](sched, "number", nil), make([]int, backlog))

			session, err := e.Join(t.Context(), node())
			require.NoError(t, err)
			for range claims {
				claim := claimOne(t, session)
				require.NoError(t, claim.Finish(t.Context(), success(t, claim)))
			}
			session.Close(t.Context())

			var read int
			until(t, "the closed connections have reported their counters", func() bool {
				var updated int
				require.NoError(t, raw.QueryRowContext(t.Context(), `
					SELECT n_tup_upd, seq_tup_read + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes WHERE relname = 'river_job')
					FROM pg_stat_user_tables WHERE relname = 'river_job'`).Scan(&updated, &read))
				return updated >= 2*claims
			})
			require.Less(t, read, backlog)
		})
	}
}

// explaining notes the plan of each of SQLite's queries that reads jobs.
type explaining struct {
	riverengine.Tx

	plans *[]string
}

func (e explaining) Query(ctx context.Context, sql string, args []any, each func(func(...any) error) error) error {
	err := e.Tx.Query(ctx, "EXPLAIN QUERY PLAN "+sql, args, func(scan func(...any) error) error {
		var step string
		err := scan(new(int), new(int), new(int), &step)
		*e.plans = append(*e.plans, step)
		return err
	})
	if err != nil {
		return err
	}
	return e.Tx.Query(ctx, sql, args, each)
}

type explainingPool struct {
	riverengine.Pool

	plans *[]string
}

func (p explainingPool) InTx(ctx context.Context, do func(riverengine.Tx) error) error {
	if ctx.Value(faultKey{}) == nil {
		return p.Pool.InTx(ctx, do)
	}
	return p.Pool.InTx(ctx, func(tx riverengine.Tx) error { return do(explaining{tx, p.plans}) })
}

func TestAClaimOnSQLiteSeeksItsKind(t *testing.T) {
	t.Parallel()
	e := database(t.TempDir() + "/tasks.db").engine(t)
	var plans []string
	alter(e, func(c *riverengine.Conns) { c.Writer = explainingPool{c.Writer, &plans} })
	_, err := join(t, e).Claim(context.WithValue(t.Context(), faultKey{}, true), oneNumber)
	require.NoError(t, err)
	require.Contains(t, plans, "SEARCH river_job USING INDEX task_by_due (state=? AND kind=? AND scheduled_at<?)")
	require.Contains(t, plans, "SEARCH river_job USING INDEX task_by_due (state=? AND kind=?)")
	require.NotContains(t, plans, "SCAN river_job")
	require.NotContains(t, plans, "USE TEMP B-TREE FOR ORDER BY")
}

func TestAnotherProcessWakesANodeThatDoesNotPoll(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		e, other := db.engine(t), db.engine(t)
		e.StopPolling()
		worker, sched := tasks.New(e), tasks.New(other)
		tasks.Register(worker, "number", func(ctx context.Context, n number) error {
			if n == 9 {
				<-ctx.Done()
			}
			return ctx.Err()
		})
		kind := tasks.Register[number](sched, "number", nil)
		start(t, worker)
		ctx, ok := t.Context(), func(task tasks.Info, err error) int64 { require.NoError(t, err); return task.ID }

		for n := range number(3) { // by the last, the node is surely listening
			await(t, sched, ok(kind.EnqueueAfter(ctx, n, 50*time.Millisecond)), tasks.Succeeded)
		}

		var id int64
		require.NoError(t, inTx(ctx, other, func(tx tasks.Inserter) error { id = ok(kind.In(tx).Enqueue(ctx, 3)); return nil }))
		await(t, sched, id, tasks.Succeeded)

		id = ok(kind.EnqueueAfter(ctx, 4, time.Hour))
		require.NoError(t, sched.RunNow(ctx, id))
		await(t, sched, id, tasks.Succeeded)

		id = enqueue(t, kind, 9)
		await(t, sched, id, tasks.Running)
		require.NoError(t, sched.Cancel(ctx, id))
		await(t, sched, id, tasks.Canceled)
	})
}

func TestOneTransactionMayWakeMoreKindsThanANoticeHolds(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		e := db.engine(t)
		e.StopPolling()
		sched := tasks.New(e)
		var recs []engine.Record
		for i := range 100 {
			name := fmt.Sprintf("%0100d", i)
			tasks.Register(sched, name, func(context.Context, int) error { return nil })
			recs = append(recs, engine.Record{Kind: name, Payload: []byte("0"), EnqueuedAt: time.Now(), DueAt: time.Now()})
		}
		start(t, sched)
		for round := 1; round <= 2; round++ {
			_, err := db.engine(t).Insert(t.Context(), slices.Clone(recs))
			require.NoError(t, err)
			awaitCount(t, sched, tasks.Filter{State: tasks.Succeeded}, round*len(recs))
		}
	})
}

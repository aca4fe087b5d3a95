package riverengine_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/retry/retry/internal/pgtest"
	"github.com/retry/retry/tasks"
)

func TestBulkChangesSpanBatches(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		const total = 4100
		sched, ctx := db.scheduler(t), t.Context()
		kind := tasks.Register[number](sched, "number", nil)
		changed := func(n int64, err error) int { require.NoError(t, err); return int(n) }
		enqueueMany(t, kind, numbers(total))

		require.Equal(t, total, changed(sched.CancelAll(ctx, tasks.Filter{})))
		enqueueMany(t, kind, numbers(10))
		require.Equal(t, total-10, changed(sched.RetryAll(ctx, tasks.Filter{State: tasks.Canceled})))
		require.Equal(t, total, changed(sched.CancelAll(ctx, tasks.Filter{})))
		require.Equal(t, total+10, changed(sched.DeleteAll(ctx, tasks.Filter{State: tasks.Finished})))
		require.Zero(t, changed(sched.Count(ctx, tasks.Filter{})))
	})
}

func TestABulkChangeWaitsForALockedTaskLast(t *testing.T) {
	t.Parallel()
	db := database(pgtest.DSN(t))
	sched := db.scheduler(t)
	kind := tasks.Register[number](sched, "number", nil)
	enqueueMany(t, kind, numbers(10))

	canceled := make(chan int64, 1)
	require.NoError(t, inTx(t.Context(), db.engine(t), func(tx tasks.Inserter) error {
		_, err := kind.In(tx).Enqueue(t.Context(), 0)
		go func() {
			n, _ := sched.CancelAll(t.Context(), tasks.Filter{})
			canceled <- n
		}()
		awaitCount(t, sched, tasks.Filter{State: tasks.Canceled}, 9)
		return err
	}))
	require.EqualValues(t, 10, receive(t, canceled))
}

func TestARetryThatLosesItsKeyToAnOpenTransactionIsAConflict(t *testing.T) {
	t.Parallel()
	db := database(pgtest.DSN(t))
	sched, raw := db.scheduler(t), db.raw(t)
	kind := tasks.Register[number](sched, "number", nil)
	id := enqueue(t, kind, 0)
	require.NoError(t, sched.Cancel(t.Context(), id))

	retried := make(chan error, 1)
	require.NoError(t, inTx(t.Context(), db.engine(t), func(tx tasks.Inserter) error {
		_, err := kind.In(tx).Enqueue(t.Context(), 0)
		go func() { retried <- sched.Retry(t.Context(), id) }()
		until(t, "the retry waits for the key", func() (waits bool) {
			require.NoError(t, raw.QueryRowContext(t.Context(),
				`SELECT count(*) > 0 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'transactionid'`).Scan(&waits))
			return waits
		})
		return err
	}))
	require.ErrorIs(t, receive(t, retried), tasks.ErrConflict)
}

func TestACallEndsWithItsContextWhileTheDatabaseIsLocked(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		sched := db.scheduler(t)
		kind := tasks.Register[number](sched, "number", nil)
		id := enqueue(t, kind, 0)
		require.NoError(t, inTx(t.Context(), db.engine(t), func(tx tasks.Inserter) error {
			_, err := kind.In(tx).Enqueue(t.Context(), 0)
			ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
			defer cancel()
			began := time.Now()
			require.ErrorIs(t, sched.Cancel(ctx, id), context.DeadlineExceeded)
			require.Less(t, time.Since(began), 9*time.Second, "SQLite's own wait is 10 s")
			return err
		}))
	})
}

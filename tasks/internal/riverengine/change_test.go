package riverengine_test

import (
	"context"
	"database/sql"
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
		awaitLockWait(t, raw, 0)
		return err
	}))
	require.ErrorIs(t, receive(t, retried), tasks.ErrConflict)
}

// The retry has taken the first key and waits for the second, when the caller, who
// has the second, asks for the first.
func TestABulkRetryDoesNotDeadlockWithACaller(t *testing.T) {
	t.Parallel()
	db := database(pgtest.DSN(t))
	sched, raw := db.scheduler(t), db.raw(t)
	kind := tasks.Register[number](sched, "number", nil)
	enqueueMany(t, kind, numbers(2))
	_, err := sched.CancelAll(t.Context(), tasks.Filter{})
	require.NoError(t, err)

	retried := make(chan int64, 1)
	require.NoError(t, inTx(t.Context(), db.engine(t), func(tx tasks.Inserter) error {
		if _, err := kind.In(tx).Enqueue(t.Context(), 1); err != nil {
			return err
		}
		go func() {
			n, _ := sched.RetryAll(t.Context(), tasks.Filter{State: tasks.Canceled})
			retried <- n
		}()
		awaitLockWait(t, raw, 1500*time.Millisecond) // so the server has looked for a deadlock, and found none
		_, err := kind.In(tx).Enqueue(t.Context(), 0)
		return err
	}))
	require.EqualValues(t, 1, receive(t, retried))
}

// awaitLockWait returns once a statement has waited for another transaction for so long.
func awaitLockWait(t *testing.T, raw *sql.DB, d time.Duration) {
	t.Helper()
	until(t, "a statement waits for a lock", func() (waits bool) {
		require.NoError(t, raw.QueryRowContext(t.Context(), `SELECT count(*) > 0 FROM pg_stat_activity
			WHERE datname = current_database() AND wait_event = 'transactionid' AND query_start <= now() - make_interval(secs => $1)`,
			d.Seconds()).Scan(&waits))
		return waits
	})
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

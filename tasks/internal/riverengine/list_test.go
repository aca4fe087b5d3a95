package riverengine_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/retry/retry/internal/pgtest"
	"github.com/retry/retry/tasks"
)

// On a table without statistics, PostgreSQL would gladly serve each fetch by
// sorting the whole backlog out of an index that is meant for lists.
func TestFetchingKeepsToRiversIndex(t *testing.T) {
	t.Parallel()
	const total = 20_000
	db := database(pgtest.DSN(t))
	sched, raw := db.scheduler(t), db.raw(t)
	_, err := raw.ExecContext(t.Context(), `ALTER TABLE river_job SET (autovacuum_enabled = false)`)
	require.NoError(t, err)

	var left sync.WaitGroup
	left.Add(total)
	_, err = tasks.Register(sched, "n", func(context.Context, int) error { left.Done(); return nil }).EnqueueMany(t.Context(), make([]int, total))
	require.NoError(t, err)
	stop := start(t, sched)
	left.Wait()
	stop()

	// Counters arrive as the scheduler's connections close.
	var rivers, ours int
	for deadline := time.Now().Add(patience); rivers+ours < total; time.Sleep(50 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "neither index was read")
		require.NoError(t, raw.QueryRowContext(t.Context(), `SELECT
			sum(idx_tup_read) FILTER (WHERE indexrelname = 'river_job_prioritized_fetching_index'),
			sum(idx_tup_read) FILTER (WHERE indexrelname LIKE 'task\_%' AND relname = 'river_job')
			FROM pg_stat_user_indexes`).Scan(&rivers, &ours))
	}
	require.Zero(t, ours)
}

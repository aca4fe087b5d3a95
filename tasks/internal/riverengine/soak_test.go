package riverengine_test

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/retry/retry/internal/pgtest"
	"github.com/retry/retry/internal/soak"
	"github.com/retry/retry/tasks"
)

func TestSoakEngines(t *testing.T) {
	t.Run("memory", func(t *testing.T) {
		soakScheduler(t, tasks.New(tasks.Memory(), soakRetention, soakWorkers), func() {})
	})
	t.Run("sqlite", func(t *testing.T) {
		soakScheduler(t, database(filepath.Join(t.TempDir(), "tasks.db")).scheduler(t, soakRetention, soakWorkers), func() {})
	})
	t.Run("postgres", func(t *testing.T) {
		db := database(pgtest.DSN(t))
		raw := db.raw(t)
		soakScheduler(t, db.scheduler(t, soakRetention, soakWorkers, tasks.WithLogger(slog.New(slog.DiscardHandler))), func() {
			_, err := raw.ExecContext(t.Context(), `SELECT pg_terminate_backend(pid) FROM pg_stat_activity
				WHERE datname = current_database() AND (query LIKE 'LISTEN%' OR query LIKE '%WITH kinds%') AND pid <> pg_backend_pid()`)
			require.NoError(t, err)
		})
	})
}

var (
	soakRetention = tasks.WithRetention(time.Hour, 200)
	// Each worker's goroutine is kept once it has been needed, so with many their
	// number would depend on chance.
	soakWorkers = tasks.WithWorkers(8)
)

// soakScheduler has handlers fail, panic and be canceled, changes tasks in bulk,
// and restarts the scheduler every tenth round.
func soakScheduler(t *testing.T, sched *tasks.Scheduler, fault func()) {
	t.Helper()
	kind := tasks.Register(sched, "number", func(ctx context.Context, n number) error {
		switch {
		case n == 0:
			return errors.Join(sched.Cancel(ctx, tasks.ID(ctx)), errors.New("canceled"))
		case n%10 == 1:
			panic("boom")
		case n%10 == 2 && tasks.Attempt(ctx) == 1:
			return errors.New("busy")
		}
		return nil
	}, attempts(2))
	tasks.Periodic(sched, "tick", tasks.Every(20*time.Millisecond), func(context.Context) error { return nil })

	stop, rounds := start(t, sched), 0
	soak.Run(t, func() {
		// A restart comes first, so that nothing is measured on a scheduler that is still starting.
		if rounds++; rounds%10 == 0 {
			stop()
			stop = run(t, sched)
		}
		require.NoError(t, sched.Pause(t.Context(), "number"))
		enqueueMany(t, kind, numbers(100))
		for _, change := range []struct {
			all  func(context.Context, tasks.Filter) (int64, error)
			from tasks.State
		}{{sched.DeleteAll, tasks.Canceled}, {sched.CancelAll, tasks.Waiting}, {sched.RetryAll, tasks.Canceled}} {
			_, err := change.all(t.Context(), tasks.Filter{Kind: "number", State: change.from})
			require.NoError(t, err)
		}
		require.NoError(t, sched.Resume(t.Context(), "number"))
		fault()
		for deadline := time.Now().Add(maxWait); ; time.Sleep(10 * time.Millisecond) {
			require.True(t, time.Now().Before(deadline), "work stalled")
			waiting := listAll(t, sched, tasks.Filter{Kind: "number", State: tasks.Waiting})
			if len(waiting)+len(listAll(t, sched, tasks.Filter{Kind: "number", State: tasks.Running})) == 0 {
				break
			}
		}
	})
	stop()
}

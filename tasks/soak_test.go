package tasks_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/soak"
	"github.com/retry/retry/tasks"
)

// Each round is a run of the scheduler through a crash, snoozes, results, a pause
// and changes in bulk.
func TestSoakScheduler(t *testing.T) {
	const perRound = 60
	ctx, store := t.Context(), tasks.Memory()
	sched := tasks.New(store, quiet)
	var snoozes atomic.Int32
	numbers := tasks.Register(sched, "n", func(ctx context.Context, n int) error {
		switch {
		case n%6 == 0:
			return retry.Permanent(errBusy)
		case n%6 == 1 && snoozes.Add(1)%2 == 0:
			return tasks.Snooze(0)
		}
		return tasks.SetResult(ctx, n)
	}, tasks.WithPolicy(attempts(3).WithAttemptTimeout(time.Minute).WithDependency(retry.NewDependency("d"))), tasks.WithConcurrency(4))

	changes := func(want int, change func(context.Context, tasks.Filter) (int64, error), state tasks.State) {
		n, err := change(ctx, tasks.Filter{State: state})
		require.NoError(t, err)
		require.EqualValues(t, want, n)
	}
	soak.Run(t, func() {
		enqueue(t, numbers, perRound)
		crash(t, store, "n")
		require.NoError(t, sched.RunDue(ctx))
		require.NoError(t, sched.Pause(ctx, "n"))
		changes(perRound/6, sched.RetryAll, tasks.Failed)
		require.NoError(t, sched.RunDue(ctx))
		changes(perRound/6, sched.CancelAll, tasks.Waiting)
		require.NoError(t, sched.Resume(ctx, "n"))
		changes(perRound, sched.DeleteAll, tasks.Finished)
	})
}

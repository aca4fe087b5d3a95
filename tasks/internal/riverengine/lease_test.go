package riverengine_test

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/pgtest"
	"github.com/retry/retry/tasks"
	"github.com/retry/retry/tasks/postgres"
)

func TestHeartbeatKeepsALongHandlerAlive(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		var runs atomic.Int32
		var sched *tasks.Scheduler
		var slow *tasks.Task[int]
		for range 2 {
			sched = db.scheduler(t)
			slow = tasks.Register(sched, "slow", func(ctx context.Context, _ int) error {
				runs.Add(1)
				time.Sleep(2 * shortLease)
				return context.Cause(ctx)
			})
			start(t, sched)
		}
		task := await(t, sched, enqueue(t, slow, 0), tasks.Succeeded)
		require.Empty(t, task.Errors)
		require.EqualValues(t, 1, runs.Load())
		require.GreaterOrEqual(t, task.FinishedAt.Sub(task.StartedAt), 2*shortLease-time.Millisecond)
	})
}

func TestHandlersThatExhaustThePoolDoNotStopTheHeartbeat(t *testing.T) {
	t.Parallel()
	db := database(pgtest.DSN(t))
	config, err := pgxpool.ParseConfig(string(db))
	require.NoError(t, err)
	config.MaxConns = 1
	pool, err := pgxpool.NewWithConfig(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(pool.Close)
	engine, err := postgres.Open(t.Context(), pool)
	require.NoError(t, err)
	engine.Engine.(interface{ SetLease(time.Duration) }).SetLease(shortLease)

	sched := tasks.New(engine)
	hog := tasks.Register(sched, "hog", func(ctx context.Context, seconds float64) error {
		_, err := pool.Exec(ctx, "SELECT pg_sleep($1)", seconds)
		return err
	}, attempts(1))
	id := enqueue(t, hog, 1.5*shortLease.Seconds())
	start(t, sched)
	await(t, db.scheduler(t), id, tasks.Succeeded)
}

// River's statement would apply it to whoever runs the job by then.
func TestALateResultIsNotAppliedToAnotherRun(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		sched, raw := db.scheduler(t), db.raw(t)
		cause := make(chan error, 1)
		stolen := tasks.Register(sched, "stolen", func(ctx context.Context, _ int) error {
			// As if another node had rescued the job, and now ran it with a fresh lease.
			_, err := raw.ExecContext(ctx, `UPDATE river_job SET attempt = attempt + 1, attempted_at = '2999-01-01 00:00:00'`)
			if err == nil {
				<-ctx.Done()
				err = context.Cause(ctx)
			}
			cause <- err
			return nil
		})
		id := enqueue(t, stolen, 0)
		stop := start(t, sched)
		require.ErrorContains(t, <-cause, "another node may take the task over")
		stop()
		await(t, sched, id, tasks.Running)
	})
}

func TestAHandlerThatExitsItsGoroutineIsALostAttempt(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		sched := db.scheduler(t, tasks.WithWorkers(1))
		exits := tasks.Register(sched, "exits", func(ctx context.Context, _ int) error {
			if tasks.Attempt(ctx) == 1 {
				runtime.Goexit()
			}
			return nil
		}, attempts(2))
		start(t, sched)
		task := await(t, sched, enqueue(t, exits, 0), tasks.Succeeded)
		require.Equal(t, retry.ErrLost.Error(), task.Errors[0].Message)
	})
}

func TestAnOutageLongerThanTheLeaseCostsNoAttempt(t *testing.T) {
	t.Parallel()
	server := pgtest.StartPrivate(t)
	db := database(server.NewDatabase(t))

	var runs atomic.Int32
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	defer log.Close()
	started, interrupted := make(chan struct{}, 2), make(chan struct{}, 2)
	var sched *tasks.Scheduler
	var kind *tasks.Task[bool]
	for range 2 {
		sched = db.scheduler(t, tasks.WithLogger(slog.New(slog.NewTextHandler(log, nil))))
		kind = tasks.Register(sched, "work", func(ctx context.Context, succeedAnyway bool) error {
			if runs.Add(1) > 2 {
				return nil
			}
			started <- struct{}{}
			<-ctx.Done()
			interrupted <- struct{}{}
			if succeedAnyway {
				return nil
			}
			return ctx.Err()
		}, attempts(1))
		start(t, sched)
	}
	finishes, gives := enqueue(t, kind, true), enqueue(t, kind, false)
	<-started
	<-started
	time.Sleep(time.Second) // for both nodes to be up

	server.Stop(t)
	<-interrupted
	<-interrupted
	time.Sleep(shortLease / 2)
	server.Resume(t)

	require.Empty(t, await(t, sched, finishes, tasks.Succeeded).Errors)
	require.Empty(t, await(t, sched, gives, tasks.Succeeded).Errors)
	require.EqualValues(t, 3, runs.Load())

	said, err := os.ReadFile(log.Name())
	require.NoError(t, err)
	require.Equal(t, 2, strings.Count(string(said), "cannot renew leases"), "each node says it once:\n%s", said)
}

func TestShutdownDuringAnOutageReturnsAndLosesNoTask(t *testing.T) {
	t.Parallel()
	server := pgtest.StartPrivate(t)
	sched := database(server.NewDatabase(t)).scheduler(t, tasks.WithGracePeriod(0), tasks.WithLogger(slog.New(slog.DiscardHandler)))
	started := make(chan struct{})
	id := enqueue(t, tasks.Register(sched, "work", func(ctx context.Context, _ int) error {
		if tasks.Attempt(ctx) == 1 {
			close(started)
			<-ctx.Done()
		}
		return ctx.Err()
	}, attempts(2)), 0)
	stop := start(t, sched)
	<-started

	server.Stop(t)
	stop()
	server.Resume(t)
	time.Sleep(time.Second) // after which the pool checks its old connections
	start(t, sched)
	require.Equal(t, retry.ErrLost.Error(), await(t, sched, id, tasks.Succeeded).Errors[0].Message)
}

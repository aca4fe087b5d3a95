package riverengine_test

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/pgtest"
	"github.com/retry/retry/tasks"
	"github.com/retry/retry/tasks/engine"
	"github.com/retry/retry/tasks/internal/riverengine"
	"github.com/retry/retry/tasks/postgres"
)

// outlast is long enough for a lease that is not renewed to end, and for its task
// to be rescued.
const outlast = shortLease * 7 / 4

// cluster is two nodes whose handlers run until they are let go.
type cluster struct {
	sched   *tasks.Scheduler
	kind    *tasks.Task[number]
	runs    atomic.Int32
	release chan struct{}
}

// newCluster returns once n tasks are running.
func newCluster(t *testing.T, db database, n int) *cluster {
	t.Helper()
	c := &cluster{release: make(chan struct{})}
	for range 2 {
		c.sched = db.scheduler(t, tasks.WithGracePeriod(0))
		c.kind = tasks.Register(c.sched, "number", func(ctx context.Context, _ number) error {
			c.runs.Add(1)
			select {
			case <-ctx.Done():
			case <-c.release:
			}
			return context.Cause(ctx)
		})
		start(t, c.sched)
	}
	enqueueMany(t, c.kind, numbers(n))
	until(t, "the handlers have started", func() bool { return int(c.runs.Load()) == n })
	return c
}

// requireOneRunEach waits for n tasks to succeed.
func (c *cluster) requireOneRunEach(t *testing.T, n int) {
	t.Helper()
	awaitCount(t, c.sched, tasks.Filter{State: tasks.Succeeded}, n)
	require.EqualValues(t, n, c.runs.Load())
}

func TestALongHandlerKeepsItsLease(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		c := newCluster(t, db, 1)
		time.Sleep(outlast)
		close(c.release)
		c.requireOneRunEach(t, 1)
	})
}

// On PostgreSQL the transaction locks the running tasks, and on SQLite everything.
func TestACallersTransactionCostsNoLease(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		c := newCluster(t, db, 6)
		require.NoError(t, inTx(t.Context(), db.engine(t), func(tx tasks.Inserter) error {
			_, err := c.kind.In(tx).EnqueueMany(t.Context(), numbers(5))
			time.Sleep(outlast)
			close(c.release)
			if db.isPostgres() { // other tasks go on while five results wait
				await(t, c.sched, 6, tasks.Succeeded)
				await(t, c.sched, enqueue(t, c.kind, 6), tasks.Succeeded)
			}
			return err
		}))
		if !db.isPostgres() {
			enqueue(t, c.kind, 6)
		}
		c.requireOneRunEach(t, 7)
	})
}

func TestALockedTableCostsNoLease(t *testing.T) {
	t.Parallel()
	db := database(pgtest.DSN(t))
	c := newCluster(t, db, 1)
	tx, err := db.raw(t).BeginTx(t.Context(), nil)
	require.NoError(t, err)
	_, err = tx.ExecContext(t.Context(), `LOCK TABLE river_job`)
	require.NoError(t, err)
	time.Sleep(outlast)
	require.NoError(t, tx.Commit())
	close(c.release)
	c.requireOneRunEach(t, 1)
}

// The callers queue for the task's row, so there is no moment at which it is free.
func TestATaskWhoseKeyIsEnqueuedWithoutPauseStartsAndFinishes(t *testing.T) {
	t.Parallel()
	db := database(pgtest.DSN(t))
	e, sched := db.engine(t), db.scheduler(t)
	kind := tasks.Register(sched, "number", func(context.Context, number) error { return nil })
	id := enqueue(t, kind, 0)

	var (
		callers  sync.WaitGroup
		enqueued atomic.Int32
	)
	defer callers.Wait()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	for range 4 {
		callers.Go(func() {
			for ctx.Err() == nil {
				_ = inTx(ctx, e, func(tx tasks.Inserter) error {
					_, err := kind.In(tx).Enqueue(ctx, 0)
					enqueued.Add(1)
					time.Sleep(100 * time.Millisecond)
					return err
				})
			}
		})
	}
	until(t, "the callers have queued up", func() bool { return enqueued.Load() > 4 })
	start(t, sched)
	require.Empty(t, await(t, sched, id, tasks.Succeeded).Errors)
}

// Trying again until the row is free would get through only by chance.
func TestASessionQueuesForALockedTask(t *testing.T) {
	t.Parallel()
	db := database(pgtest.DSN(t))
	e, sched, raw := db.engine(t), db.scheduler(t), db.raw(t)
	finish := make(chan struct{})
	kind := tasks.Register(sched, "number", func(context.Context, number) error { <-finish; return nil })
	id := enqueue(t, kind, 0)
	whileLocked := func(do func()) {
		require.NoError(t, inTx(t.Context(), e, func(tx tasks.Inserter) error {
			_, err := kind.In(tx).Enqueue(t.Context(), 0)
			do()
			awaitLockWait(t, raw, 0)
			return err
		}))
	}
	whileLocked(func() { start(t, sched) })
	await(t, sched, id, tasks.Running)
	whileLocked(func() { close(finish) })
	await(t, sched, id, tasks.Succeeded)
}

func TestHandlersThatExhaustThePoolCostNoLease(t *testing.T) {
	t.Parallel()
	db := database(pgtest.DSN(t))
	config, err := pgxpool.ParseConfig(string(db))
	require.NoError(t, err)
	config.MaxConns = 1
	pool, err := pgxpool.NewWithConfig(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(pool.Close)
	opened, err := postgres.Open(t.Context(), pool)
	require.NoError(t, err)
	opened.Engine.(*riverengine.Engine).SetLease(shortLease)

	sched := tasks.New(opened)
	hog := tasks.Register(sched, "hog", func(ctx context.Context, seconds float64) error {
		_, err := pool.Exec(ctx, "SELECT pg_sleep($1)", seconds)
		if errors.Is(context.Cause(ctx), tasks.ErrLockLost) {
			t.Error("the lease was lost")
		}
		return err
	}, attempts(1))
	id := enqueue(t, hog, 1.25*shortLease.Seconds())
	start(t, sched)
	await(t, db.scheduler(t), id, tasks.Succeeded)
}

// faulty is a pool whose transactions call after when they have committed.
type faulty struct {
	riverengine.Pool

	after func(context.Context) error
}

func (f faulty) InTx(ctx context.Context, do func(riverengine.Tx) error) error {
	if err := f.Pool.InTx(ctx, do); err != nil {
		return err
	}
	return f.after(ctx)
}

// alter changes the connections of the sessions that e opens from now on.
func alter(e *riverengine.Engine, change func(*riverengine.Conns)) {
	connect := e.Connect
	e.Connect = func(ctx context.Context) (riverengine.Conns, error) {
		conns, err := connect(ctx)
		change(&conns)
		return conns, err
	}
}

type faultKey struct{}

// joinFaulty returns a session, and a context under which its commits call after.
func joinFaulty(t *testing.T, e *riverengine.Engine, after func() error) (engine.Session, context.Context) {
	t.Helper()
	e.StopPolling()
	alter(e, func(c *riverengine.Conns) {
		c.Listen = func(ctx context.Context, _ func(string)) error { <-ctx.Done(); return nil }
		c.Writer = faulty{c.Writer, func(ctx context.Context) error {
			if ctx.Value(faultKey{}) == nil {
				return nil
			}
			return after()
		}}
	})
	return join(t, e), context.WithValue(t.Context(), faultKey{}, true)
}

func TestANodeThatFreezesAsItsClaimIsAnsweredRunsAndStoresNothing(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		sched := db.scheduler(t)
		id := enqueue(t, tasks.Register[number](sched, "number", nil), 0)
		var successor engine.Claim
		frozen, ctx := joinFaulty(t, db.engine(t), func() error {
			successor = claimOne(t, join(t, db.engine(t)))
			return sched.Cancel(t.Context(), id)
		})
		began := time.Now()
		batches, err := frozen.Claim(ctx, oneNumber)
		require.NoError(t, err)
		require.GreaterOrEqual(t, time.Since(began), shortLease, "the task was rescued within its term")

		late := batches[0].Claims[0]
		require.ErrorIs(t, context.Cause(late.Context()), tasks.ErrLockLost)
		require.ErrorIs(t, late.Finish(t.Context(), success(t, late)), tasks.ErrLockLost)

		res := success(t, successor)
		require.True(t, res.Record.Lost)
		res.Record.State = tasks.Waiting
		require.NoError(t, successor.Finish(t.Context(), res))
		await(t, sched, id, tasks.Canceled)
	})
}

func TestAClaimWhoseAnswerIsLostCostsNoAttempt(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		enqueue(t, tasks.Register[number](db.scheduler(t), "number", nil), 0)
		session, ctx := joinFaulty(t, db.engine(t), func() error { return os.ErrDeadlineExceeded })
		_, err := session.Claim(ctx, oneNumber)
		require.ErrorIs(t, err, os.ErrDeadlineExceeded)
		require.False(t, success(t, claimOne(t, session)).Record.Lost)
	})
}

// The node learns nothing from the database here, so only its own clock can tell it.
func TestAHandlerIsCanceledBeforeItsTaskIsRescued(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		sched := db.scheduler(t)
		id := enqueue(t, tasks.Register[number](sched, "number", nil), 0)
		e := db.engine(t)
		alter(e, func(c *riverengine.Conns) { c.Leases = unreachable{} })
		session, _ := joinFaulty(t, e, nil)
		claim := claimOne(t, session)
		ctx := claim.Context()
		require.NoError(t, sched.Cancel(t.Context(), id))

		join(t, db.engine(t))
		await(t, sched, id, tasks.Canceled) // as a rescued task ends that was canceled
		require.ErrorIs(t, context.Cause(ctx), tasks.ErrLockLost)
		require.ErrorIs(t, claim.Finish(t.Context(), success(t, claim)), tasks.ErrLockLost)
	})
}

// unreachable is a pool that never answers.
type unreachable struct{}

func (unreachable) InTx(ctx context.Context, _ func(riverengine.Tx) error) error {
	<-ctx.Done()
	return ctx.Err()
}

func (u unreachable) Query(ctx context.Context, _ string, _ []any, _ func(func(...any) error) error) error {
	return u.InTx(ctx, nil)
}

func TestAClaimThatWasTakenOverEnds(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		enqueue(t, tasks.Register[number](db.scheduler(t), "number", nil), 0)
		claim := claimOne(t, join(t, db.engine(t)))
		// As after a suspend, in which the node's own clock stands still.
		_, err := db.raw(t).ExecContext(t.Context(), `UPDATE river_job SET attempted_at = '2999-01-01 00:00:00'`)
		require.NoError(t, err)
		receive(t, claim.Context().Done())
		require.ErrorIs(t, context.Cause(claim.Context()), tasks.ErrLockLost)
	})
}

// logBuffer is a log that a test can read while it is written.
type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *logBuffer) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logBuffer) count(message string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Count(l.text.String(), message)
}

func TestAnOutageLongerThanTheLeaseCostsNoAttempt(t *testing.T) {
	t.Parallel()
	server := pgtest.StartPrivate(t)
	db := database(server.NewDatabase(t))

	var (
		runs  atomic.Int32
		log   logBuffer
		sched *tasks.Scheduler
		kind  *tasks.Task[bool]
	)
	started, interrupted := make(chan struct{}, 2), make(chan error, 2)
	for range 2 {
		// With one worker each, both nodes are up once both tasks have started.
		sched = db.scheduler(t, tasks.WithWorkers(1), tasks.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))
		kind = tasks.Register(sched, "work", func(ctx context.Context, succeedAnyway bool) error {
			if runs.Add(1) > 2 {
				return nil
			}
			started <- struct{}{}
			<-ctx.Done()
			interrupted <- context.Cause(ctx)
			if succeedAnyway {
				return nil
			}
			return ctx.Err()
		}, attempts(1))
		start(t, sched)
	}
	finishes, givesUp := enqueue(t, kind, true), enqueue(t, kind, false)
	receive(t, started)
	receive(t, started)

	server.Stop(t)
	termOver := time.After(shortLease)
	require.ErrorIs(t, receive(t, interrupted), tasks.ErrLockLost)
	require.ErrorIs(t, receive(t, interrupted), tasks.ErrLockLost)
	until(t, "both nodes have logged the outage", func() bool { return log.count("cannot renew leases") >= 2 })
	<-termOver
	server.Resume(t)

	require.Empty(t, await(t, sched, finishes, tasks.Succeeded).Errors)
	require.Empty(t, await(t, sched, givesUp, tasks.Succeeded).Errors)
	require.EqualValues(t, 3, runs.Load())
	require.Equal(t, 2, log.count("cannot renew leases"), "each node says it once")
}

func TestAShutdownDuringAnOutageStoresResultsWhenItIsOver(t *testing.T) {
	t.Parallel()
	server := pgtest.StartPrivate(t)
	db := database(server.NewDatabase(t))
	var log logBuffer
	sched := db.scheduler(t, tasks.WithGracePeriod(maxWait), tasks.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))
	var started atomic.Int32
	finish := make(chan struct{})
	enqueueMany(t, tasks.Register(sched, "number", func(context.Context, number) error {
		started.Add(1)
		<-finish
		return nil
	}), numbers(50))
	ctx, shutDown := context.WithCancel(t.Context())
	defer shutDown()
	returned := make(chan error, 1)
	go func() { returned <- sched.Run(ctx) }()
	until(t, "the handlers have started", func() bool { return started.Load() == 50 })

	server.Stop(t)
	shutDown()
	close(finish)
	until(t, "storing has failed", func() bool { return log.count("cannot store a result") > 0 })
	server.Resume(t)

	require.NoError(t, receive(t, returned))
	succeeded, err := db.scheduler(t).Count(t.Context(), tasks.Filter{State: tasks.Succeeded})
	require.NoError(t, err)
	require.EqualValues(t, 50, succeeded)
}

func TestAShutdownThatAnOutageOutlastsReturnsAndLosesNoTask(t *testing.T) {
	t.Parallel()
	server := pgtest.StartPrivate(t)
	db := database(server.NewDatabase(t))
	started := make(chan struct{})
	newNode := func() (*tasks.Scheduler, *tasks.Task[int]) {
		sched := db.scheduler(t, tasks.WithGracePeriod(0))
		return sched, tasks.Register(sched, "work", func(ctx context.Context, _ int) error {
			if tasks.Attempt(ctx) == 1 {
				close(started)
				<-ctx.Done()
			}
			return ctx.Err()
		}, attempts(2))
	}
	sched, kind := newNode()
	id := enqueue(t, kind, 0)
	stop := start(t, sched)
	receive(t, started)

	server.Stop(t)
	stop()
	server.Resume(t)
	sched, _ = newNode()
	start(t, sched)
	require.Equal(t, retry.ErrLost.Error(), await(t, sched, id, tasks.Succeeded).Errors[0].Message)
}

// Nodes that predate the table of leases rescue by what the job itself says.
func TestALongRunStampsItsJob(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		newCluster(t, db, 1)
		raw := db.raw(t)
		until(t, "the job has a heartbeat", func() bool {
			var seconds float64
			query := `SELECT coalesce(cast(metadata ->> 'heartbeat' AS double precision), 0) FROM river_job`
			require.NoError(t, raw.QueryRowContext(t.Context(), query).Scan(&seconds))
			return time.Since(time.Unix(int64(seconds), 0)).Abs() < maxWait
		})
	})
}

// failing is a reader that fails the rescuer's next query if down is set, and says when.
type failing struct {
	riverengine.Querier

	down   *atomic.Bool
	failed chan time.Time
}

func (f failing) Query(ctx context.Context, sql string, args []any, each func(func(...any) error) error) error {
	if strings.Contains(sql, "heartbeat") && f.down.CompareAndSwap(true, false) {
		f.failed <- time.Now()
		return os.ErrDeadlineExceeded
	}
	return f.Querier.Query(ctx, sql, args, each)
}

func TestAfterAnOutageOtherNodesGetATermToRenewTheirLeases(t *testing.T) {
	t.Parallel()
	db := database(t.TempDir() + "/tasks.db")
	e := db.engine(t)
	enqueue(t, tasks.Register[number](tasks.New(e), "number", nil), 0)
	_, err := db.raw(t).ExecContext(t.Context(), `UPDATE river_job SET state = 'running', attempted_at = '2020-01-01 00:00:00'`)
	require.NoError(t, err)

	reader := failing{down: new(atomic.Bool), failed: make(chan time.Time, 1)}
	reader.down.Store(true)
	alter(e, func(c *riverengine.Conns) { reader.Querier = c.Reader; c.Reader = reader })
	claimOne(t, join(t, e))
	require.GreaterOrEqual(t, time.Since(receive(t, reader.failed)), shortLease)
}

package riverengine

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/rivertype"

	"github.com/retry/retry/attempt"
	"github.com/retry/retry/tasks"
)

const (
	// pollInterval bounds how late a delayed task starts.
	pollInterval = 40 * time.Millisecond
	// never turns River's rescuer off, for which it has no switch.
	never = 100 * 365 * 24 * time.Hour
)

// node is one call of [Engine.Work], and the River worker for all its kinds.
type node[Tx any] struct {
	river.WorkerDefaults[jobArgs]
	*Engine[Tx]

	worker   tasks.Worker
	pool     Pool[Tx]
	driver   riverdriver.Driver[Tx]
	results  batcher[Tx, *result, struct{}]
	leases   leases
	stopping <-chan struct{}
	worked   atomic.Int64 // attempts since finished tasks were last pruned
}

// Work implements [tasks.Engine].
func (e *Engine[Tx]) Work(ctx context.Context, w tasks.Worker) error {
	pool, release, err := e.config.Private(ctx)
	if err != nil {
		return wrap(err)
	}
	defer release()

	n := &node[Tx]{Engine: e, worker: w, pool: pool, driver: pool.Driver(), stopping: ctx.Done()}
	n.results.pool, n.results.write, n.results.patience = pool, n.storeShared, e.config.LockPatience
	n.leases.term = e.lease

	config := e.riverConfig()
	config.Logger = w.Logger
	config.Queues = map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: w.Concurrency}}
	config.FetchOnlyKnownKinds, config.FetchPollInterval = true, pollInterval
	config.JobTimeout, config.RescueStuckJobsAfter = -1, never
	config.CancelledJobRetentionPeriod, config.CompletedJobRetentionPeriod, config.DiscardedJobRetentionPeriod = -1, -1, -1
	config.ReindexerIndexNames = reindexed
	config.Workers = river.NewWorkers()
	for _, kind := range w.Kinds {
		river.AddWorkerArgs(config.Workers, jobArgs{kind: kind}, river.Worker[jobArgs](n))
	}
	client, err := river.NewClient(n.driver, config)
	if err != nil {
		return wrap(err)
	}

	// River would take the end of ctx for an order to interrupt its jobs, so that
	// may only cut its start short.
	alive, end := context.WithCancel(context.WithoutCancel(ctx))
	defer end()
	started := context.AfterFunc(ctx, end)
	err = client.Start(alive)
	started()
	if err != nil {
		return wrap(err)
	}

	var upkeep sync.WaitGroup
	upkeep.Go(func() { n.keepLeases(alive) })
	upkeep.Go(func() { n.keepTidy(alive) })
	<-ctx.Done()
	err = client.Stop(context.WithoutCancel(ctx))
	end()
	upkeep.Wait()

	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), n.leases.beat())
	defer cancel()
	n.report(last, "save statistics", n.saveStats(last, pool))
	return wrap(err)
}

// Work makes one attempt, and stores its result.
func (n *node[Tx]) Work(ctx context.Context, job *river.Job[jobArgs]) error {
	detached := context.WithoutCancel(ctx)
	taskCtx, cancel := context.WithCancelCause(detached)
	defer cancel(nil)
	defer context.AfterFunc(ctx, func() {
		if errors.Is(context.Cause(ctx), river.ErrJobCancelledRemotely) {
			cancel(tasks.ErrCanceled)
		} else {
			cancel(tasks.ErrShutdown)
		}
	})()
	lease := n.leases.take(job.JobRow, cancel)
	defer n.leases.drop(lease)

	if res, returned := n.run(taskCtx, job.JobRow); returned {
		n.count(res.Record.Kind, res.Stats)
		n.store(detached, &result{res, lease})
		n.worked.Add(1)
	}
	return handled{}
}

// run gives the handler a goroutine of its own, as one that calls runtime.Goexit
// must not take River's, and with it a worker's slot. Its lease then runs out
// like that of a crashed one.
func (n *node[Tx]) run(ctx context.Context, job *rivertype.JobRow) (res tasks.Result, returned bool) {
	rec, err := decode(job)
	if err != nil {
		rec.State, rec.Outcome = tasks.Failed, attempt.Rejected
		rec.Errors = append(rec.Errors, damage(rec, err))
		return tasks.Result{Record: rec}, true
	}
	var handler sync.WaitGroup
	handler.Go(func() { res, returned = n.worker.Run(ctx, rec), true })
	handler.Wait()
	return res, returned
}

// report logs a failure of the engine's own, unless it came of stopping.
func (n *node[Tx]) report(ctx context.Context, what string, err error) {
	if err != nil && !errors.Is(ctx.Err(), context.Canceled) {
		n.worker.Logger.ErrorContext(ctx, "tasks: cannot "+what, "error", err)
	}
}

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
	"github.com/retry/retry/tasks/internal/crew"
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
	crew     *crew.Crew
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

	w.Logger = newCalmLogger(w.Logger)
	n := &node[Tx]{Engine: e, worker: w, pool: pool, driver: pool.Driver(), stopping: ctx.Done()}
	n.results.pool, n.results.write, n.results.patience = pool, n.storeShared, e.config.LockPatience
	n.crew = crew.New()
	defer n.crew.Dismiss()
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

	// River would take the end of ctx for an order to stop hard, so that may only
	// cut its start short.
	detached := context.WithoutCancel(ctx)
	starting, abort := context.WithCancel(detached)
	defer abort()
	started := context.AfterFunc(ctx, abort)
	err = client.Start(starting)
	started()
	if err != nil {
		return wrap(err)
	}

	var upkeep sync.WaitGroup
	alive, end := context.WithCancel(detached)
	upkeep.Go(func() { n.keepLeases(alive) })
	upkeep.Go(func() { n.keepTidy(alive) })
	<-ctx.Done()
	err = client.Stop(detached)
	end()
	upkeep.Wait()

	n.report(detached, "save statistics", n.saveStats(detached, pool))
	return wrap(err)
}

// Work makes one attempt, and stores its result.
func (n *node[Tx]) Work(ctx context.Context, job *river.Job[jobArgs]) error {
	taskCtx, cancel := context.WithCancelCause(n.worker.Context)
	defer cancel(nil)
	defer context.AfterFunc(ctx, func() {
		if errors.Is(context.Cause(ctx), river.ErrJobCancelledRemotely) {
			cancel(tasks.ErrCanceled)
		}
	})()
	lease := n.leases.take(job.JobRow, cancel)
	defer n.leases.drop(lease)

	// A handler that calls runtime.Goexit must not take River's goroutine, and with
	// it a worker's slot. Its lease runs out like that of a crashed one.
	ended := make(chan *result, 1)
	n.crew.Go(func() {
		defer close(ended)
		ended <- &result{n.attempt(taskCtx, job.JobRow), lease}
	})
	if res := <-ended; res != nil {
		n.store(context.WithoutCancel(n.worker.Context), res)
		n.worked.Add(1)
	}
	return handled{}
}

func (n *node[Tx]) attempt(ctx context.Context, job *rivertype.JobRow) tasks.Result {
	rec, err := decode(job)
	if err != nil {
		rec.State, rec.Outcome, rec.Errors = tasks.Failed, attempt.Rejected, append(rec.Errors, damage(rec, err))
		return tasks.Result{Record: rec}
	}
	res := n.worker.Run(ctx, rec)
	n.count(rec.Kind, res.Stats)
	return res
}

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

	"github.com/retry/retry/internal/durations"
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

	n := &node[Tx]{Engine: e, worker: w, pool: pool, stopping: ctx.Done()}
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
	client, err := river.NewClient(pool.Driver(), config)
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

// Work makes one attempt, and tells River what is to become of the job.
func (n *node[Tx]) Work(ctx context.Context, job *river.Job[jobArgs]) error {
	rec, err := decode(job.JobRow)
	if err != nil {
		return discard(job.JobRow, err)
	}

	taskCtx, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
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

	// A handler that calls runtime.Goexit must not take River's goroutine, and
	// with it a worker's slot. Its lease runs out like that of a crashed one.
	result := make(chan tasks.Result, 1)
	go func() {
		defer close(result)
		result <- n.worker.Run(taskCtx, rec)
	}()
	res, returned := <-result
	n.count(rec.Kind, res.Stats)
	n.worked.Add(1)
	if !returned || !n.confirm(taskCtx, lease) {
		return silence{}
	}
	return n.settle(ctx, job, res)
}

func (n *node[Tx]) settle(ctx context.Context, job *river.Job[jobArgs], res tasks.Result) error {
	rec := res.Record
	if rec.State != tasks.Succeeded {
		if err := errors.Join(river.MetadataSet(ctx, progressKey, progressOf(rec)), river.MetadataSet(ctx, lostKey, nil)); err != nil {
			return err
		}
	}
	if res.Next != nil {
		// Should this fail, River stores the result and the scheduler mends the chain.
		err := n.finishWithNext(ctx, job, res)
		if err == nil {
			return silence{}
		}
		n.report(ctx, "enqueue the next tick", err)
	}

	switch rec.State {
	case tasks.Succeeded:
		return nil
	case tasks.Waiting:
		return river.JobSnooze(durations.Add(max(time.Until(rec.DueAt), 0), time.Millisecond)) // rounding must not make it early
	case tasks.Canceled:
		return river.JobCancel(tasks.ErrCanceled)
	default:
		return discard(job.JobRow, errors.New("the policy gave up"))
	}
}

// finishWithNext stores a result and its successor in one transaction. River
// can only complete a job that way, so any other end is written over that.
func (n *node[Tx]) finishWithNext(ctx context.Context, job *river.Job[jobArgs], res tasks.Result) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), n.leases.margin())
	defer cancel()
	return n.pool.InTx(ctx, func(tx Tx) error {
		if _, err := river.JobCompleteTx[riverdriver.Driver[Tx]](ctx, tx, job); err != nil {
			return err
		}
		if state := res.Record.State; state != tasks.Succeeded {
			update := `UPDATE ` + n.jobs + ` SET state = '` + string(riverStates[state][0]) + `' WHERE id = $1`
			if err := n.pool.Exec(ctx, tx, update, job.ID); err != nil {
				return err
			}
		}
		_, err := n.insert(ctx, tx, []tasks.Record{*res.Next})
		return err
	})
}

// discard makes River take err for the job's last failure.
func discard(job *rivertype.JobRow, err error) error {
	job.MaxAttempts = job.Attempt
	return err
}

// silence is a result for which River stores nothing: it has the shape of the
// error of a batch of jobs, and the batch is empty.
type silence struct{} //nolint:errname // it is no failure

func (silence) Error() string               { return "tasks: no result to store" }
func (silence) ErrorsByID() map[int64]error { return nil }
func (silence) Jobs() []*rivertype.JobRow   { return nil }

// report logs a failure of the engine's own, unless it came of stopping.
func (n *node[Tx]) report(ctx context.Context, what string, err error) {
	if err != nil && !errors.Is(ctx.Err(), context.Canceled) {
		n.worker.Logger.ErrorContext(ctx, "tasks: cannot "+what, "error", err)
	}
}

package riverengine

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/rivertype"

	"github.com/retry/retry/tasks"
)

// A worker stores its result before it takes another task. River's completer
// would do so up to a quarter of a second later, and a crash would repeat all
// that had been done in that time.

// errLeaseInDoubt keeps a result out of a shared transaction, which does not
// check whose the job is.
var errLeaseInDoubt = errors.New("a lease is in doubt")

// result is how one run of a job ended.
type result struct {
	tasks.Result

	lease *lease
}

// store saves a result, however long the database is away, unless the node is
// stopping. The task of a result that is not saved is rescued as lost.
func (n *node[Tx]) store(ctx context.Context, res *result) {
	if res.Next == nil {
		if stored, _ := n.results.add(ctx, res); stored != nil {
			return
		}
	}
	for {
		err := n.storeAlone(ctx, res)
		if err == nil {
			return
		}
		n.report(ctx, "store a result", err)
		select {
		case <-n.stopping:
			return
		case <-time.After(n.leases.beat()):
		}
	}
}

func (n *node[Tx]) storeShared(ctx context.Context, tx Tx, results []*result) ([]struct{}, error) {
	for _, res := range results {
		if !n.leases.isSafe(res.lease) {
			return nil, errLeaseInDoubt
		}
	}
	return make([]struct{}, len(results)), n.setStates(ctx, tx, results)
}

// storeAlone does nothing if the job has been rescued, or the result stored by
// an earlier try that only seemed to fail.
func (n *node[Tx]) storeAlone(ctx context.Context, res *result) error {
	ctx, cancel := context.WithTimeout(ctx, n.leases.term)
	defer cancel()
	err := n.lock(ctx, n.pool, res.lease.id, func(tx Tx, job *rivertype.JobRow) error {
		if job.State != rivertype.JobStateRunning || job.Attempt != res.lease.attempt {
			return nil
		}
		err := n.setStates(ctx, tx, []*result{res})
		if err == nil && res.Next != nil {
			_, err = n.insert(ctx, tx, []tasks.Record{*res.Next})
		}
		return err
	})
	if errors.Is(err, tasks.ErrNotFound) {
		return nil
	}
	return err
}

// setStates stores the results of jobs that are known to be this node's.
// Successes need no decision and no answer, and a plain UPDATE stores them at a
// fraction of the cost of River's statement.
func (n *node[Tx]) setStates(ctx context.Context, tx Tx, results []*result) error {
	var (
		succeeded []string
		others    []*result
	)
	for _, res := range results {
		if res.Record.State == tasks.Succeeded {
			succeeded = append(succeeded, strconv.FormatInt(res.Record.ID, 10))
		} else {
			others = append(others, res)
		}
	}
	if len(succeeded) > 0 {
		update := `UPDATE ` + n.jobs + ` SET state = 'completed', finalized_at = ` + n.config.Ago(0) + ` WHERE id ` + n.config.InList
		if err := n.pool.Exec(ctx, tx, update, strings.Join(succeeded, ",")); err != nil {
			return err
		}
	}
	if len(others) == 0 {
		return nil
	}
	return n.setOtherStates(ctx, tx, others)
}

// setOtherStates leaves it to River to turn the retry of a canceled job into its end.
func (n *node[Tx]) setOtherStates(ctx context.Context, tx Tx, results []*result) error {
	now, size := time.Now(), len(results)
	p := riverdriver.JobSetStateIfRunningManyParams{
		Schema: n.config.Schema,
		ID:     make([]int64, size), State: make([]rivertype.JobState, size), Attempt: make([]*int, size),
		ScheduledAt: make([]*time.Time, size), FinalizedAt: make([]*time.Time, size),
		MetadataDoMerge: make([]bool, size), MetadataUpdates: make([][]byte, size), ErrData: make([][]byte, size),
	}
	for i, res := range results {
		rec := &res.Record
		p.ID[i], p.State[i] = rec.ID, riverStates[rec.State]
		// River's count only tells runs apart, and must stay within 16 bits.
		p.Attempt[i] = new(res.lease.attempt % (1 << 14))
		if rec.State == tasks.Waiting {
			p.ScheduledAt[i] = new(storedTime(rec.DueAt, now))
		} else {
			p.FinalizedAt[i] = &now
		}
		update, err := json.Marshal(map[string]any{progressKey: progressOf(rec), lostKey: nil})
		if err != nil {
			return err
		}
		p.MetadataDoMerge[i], p.MetadataUpdates[i] = true, update
	}
	_, err := n.driver.UnwrapExecutor(tx).JobSetStateIfRunningMany(ctx, &p)
	return err
}

// handled is the error by which a worker tells River to store nothing itself: it
// has the shape of the error of a batch of jobs, and the batch is empty. Only
// after a cancel does River write anyway, and then to no effect.
type handled struct{}

func (handled) Error() string               { return "tasks: the result is stored already" }
func (handled) ErrorsByID() map[int64]error { return nil }
func (handled) Jobs() []*rivertype.JobRow   { return nil }

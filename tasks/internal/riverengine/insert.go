package riverengine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/riverqueue/river"

	"github.com/retry/retry/tasks/engine"
)

const (
	// One statement inserts no more than this.
	maxStatementRows  = 1000
	maxStatementBytes = 8 << 20

	// maxSharedPayload keeps large requests from holding up small ones.
	maxSharedPayload = 16 << 10
	maxSharedInserts = 250
	sharedTimeout    = 30 * time.Second
)

// Insert implements [engine.Engine]. Concurrent calls with one task each share a
// transaction, and each returns once that has committed.
func (e *Engine) Insert(ctx context.Context, recs []engine.Record) ([]engine.Record, error) {
	if err := ctx.Err(); err != nil || len(recs) == 0 {
		return nil, err
	}
	if len(recs) == 1 && len(recs[0].Payload) <= maxSharedPayload {
		if stored, err := e.inserts.add(ctx, recs[0]); err != nil {
			return nil, wrap(err)
		} else if stored != nil {
			return []engine.Record{*stored}, nil
		}
	}
	var stored []engine.Record
	err := e.commit(ctx, e.Writer, func(tx Tx, n *notice) (err error) {
		stored, err = insert(ctx, tx, n, recs)
		return err
	})
	return stored, wrap(err)
}

// insertShared does not wait long for a key that another transaction holds, as
// that would hold up the other tasks too.
func (e *Engine) insertShared(recs []engine.Record) (stored []engine.Record, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), sharedTimeout)
	defer cancel()
	err = e.commit(ctx, e.Writer, func(tx Tx, n *notice) (err error) {
		ctx, cancel := context.WithTimeout(ctx, cmp.Or(e.MaxLockWait, sharedTimeout))
		defer cancel()
		stored, err = insert(ctx, tx, n, recs)
		return err
	})
	return stored, err
}

// In returns an inserter that works in the caller's transaction.
func (e *Engine) In(tx Tx) engine.Inserter { return txInserter{e, tx} }

type txInserter struct {
	engine *Engine
	tx     Tx
}

func (t txInserter) Insert(ctx context.Context, recs []engine.Record) ([]engine.Record, error) {
	var n notice
	stored, err := insert(ctx, t.tx, &n, recs)
	if err == nil {
		err = t.engine.publish(ctx, t.tx, &n)
	}
	return stored, wrap(err)
}

// insert sorts the tasks by key, because transactions that lock keys in
// opposite orders deadlock, and sends each key once, because River refuses a
// repeated one.
func insert(ctx context.Context, tx Tx, n *notice, recs []engine.Record) ([]engine.Record, error) {
	compare := func(i, j int) int {
		return cmp.Or(strings.Compare(recs[i].Kind, recs[j].Kind), strings.Compare(recs[i].Key, recs[j].Key))
	}
	repeats := func(i, j int) bool { return recs[i].Key != "" && compare(i, j) == 0 }
	order := make([]int, len(recs))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(i, j int) int { return cmp.Or(compare(i, j), i-j) })

	stored := make([]engine.Record, len(recs))
	for unsent := slices.CompactFunc(slices.Clone(order), repeats); len(unsent) > 0; {
		var params []river.InsertManyParams
		for size := 0; len(params) < min(len(unsent), maxStatementRows) && size < maxStatementBytes; {
			rec := &recs[unsent[len(params)]]
			params = append(params, insertParams(rec))
			size += len(rec.Payload)
		}
		results, err := tx.InsertMany(ctx, params)
		if err != nil {
			return nil, err
		}
		for at, result := range results {
			i, job := unsent[at], result.Job
			if result.UniqueSkippedAsDuplicate {
				stored[i] = rowOf(job).describe()
				stored[i].Duplicate = true
				continue
			}
			if err := checkInserted(&recs[i], job); err != nil {
				return nil, err
			}
			stored[i] = recs[i]
			stored[i].ID, stored[i].EnqueuedAt, stored[i].DueAt = job.ID, job.CreatedAt, job.ScheduledAt
			n.alert(engine.Queue{Kind: recs[i].Kind}, job.ScheduledAt)
		}
		unsent = unsent[len(params):]
	}

	for at := 1; at < len(order); at++ {
		if i, previous := order[at], order[at-1]; repeats(i, previous) {
			stored[i] = stored[previous]
			stored[i].Duplicate = true
		}
	}
	return stored, nil
}

// Replace implements [engine.Engine]. An insert is the one way to lock a key: it
// either takes the key, or locks and returns the task that holds it.
func (e *Engine) Replace(ctx context.Context, rec engine.Record, newest *int64) (engine.Record, error) {
	var stored []engine.Record
	err := e.commit(ctx, e.Writer, func(tx Tx, n *notice) (err error) {
		for {
			if stored, err = insert(ctx, tx, n, []engine.Record{rec}); err != nil {
				return err
			}
			if !stored[0].Duplicate {
				break
			}
			if stored[0].State == engine.Running {
				return engine.ErrRunning
			}
			a := e.args()
			if _, err := e.cancel(ctx, tx, n, a, `SELECT cast(`+a.add(stored[0].ID)+` AS bigint)`); err != nil {
				return err
			}
		}
		if newest == nil {
			return nil
		}
		previous, err := e.newestBefore(ctx, tx, rec, stored[0].ID)
		if err == nil && previous != *newest {
			return fmt.Errorf("%w: task %d is not the newest with its key", engine.ErrConflict, *newest)
		}
		return err
	})
	if err != nil {
		return engine.Record{}, wrap(err)
	}
	return stored[0], nil
}

package riverengine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/riverqueue/river"

	"github.com/retry/retry/tasks"
)

const (
	// One statement inserts no more than this.
	maxStatementRows  = 1000
	maxStatementBytes = 8 << 20

	// maxSharedPayload keeps large requests from holding up small ones.
	maxSharedPayload = 16 << 10
)

// Insert implements [tasks.Engine]. Concurrent calls with one task each share a
// transaction, and each returns once that has committed.
func (e *Engine[Tx]) Insert(ctx context.Context, recs []tasks.Record) ([]tasks.Record, error) {
	if err := ctx.Err(); err != nil || len(recs) == 0 {
		return nil, err
	}
	if len(recs) == 1 && len(recs[0].Payload) <= maxSharedPayload {
		if stored, err := e.inserts.add(ctx, recs[0]); err != nil {
			return nil, wrap(err)
		} else if stored != nil {
			return []tasks.Record{*stored}, nil
		}
	}
	var stored []tasks.Record
	err := e.config.Writer.InTx(ctx, func(tx Tx) (err error) {
		stored, err = e.insert(ctx, tx, recs)
		return err
	})
	return stored, wrap(err)
}

// Tx returns an inserter that works in the caller's transaction.
func (e *Engine[Tx]) Tx(tx Tx) tasks.Inserter { return txInserter[Tx]{e, tx} }

type txInserter[Tx any] struct {
	engine *Engine[Tx]
	tx     Tx
}

func (t txInserter[Tx]) Insert(ctx context.Context, recs []tasks.Record) ([]tasks.Record, error) {
	stored, err := t.engine.insert(ctx, t.tx, recs)
	return stored, wrap(err)
}

// insert sorts the tasks by key, because transactions that lock keys in
// opposite orders deadlock, and sends each key once, because River refuses a
// repeated one.
func (e *Engine[Tx]) insert(ctx context.Context, tx Tx, recs []tasks.Record) ([]tasks.Record, error) {
	compare := func(i, j int) int {
		return cmp.Or(strings.Compare(recs[i].Kind, recs[j].Kind), strings.Compare(recs[i].Key, recs[j].Key))
	}
	repeats := func(i, j int) bool { return recs[i].Key != "" && compare(i, j) == 0 }
	order := make([]int, len(recs))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(i, j int) int { return cmp.Or(compare(i, j), i-j) })

	stored := make([]tasks.Record, len(recs))
	for unsent := slices.CompactFunc(slices.Clone(order), repeats); len(unsent) > 0; {
		var params []river.InsertManyParams
		for size := 0; len(params) < min(len(unsent), maxStatementRows) && size < maxStatementBytes; {
			rec := &recs[unsent[len(params)]]
			params = append(params, insertParams(rec))
			size += len(rec.Payload)
		}
		results, err := e.writer.InsertManyTx(ctx, tx, params)
		if err != nil {
			return nil, err
		}
		for n, result := range results {
			i := unsent[n]
			if result.UniqueSkippedAsDuplicate {
				stored[i] = describe(result.Job)
				stored[i].Duplicate = true
			} else {
				stored[i] = recs[i]
				stored[i].ID, stored[i].EnqueuedAt, stored[i].DueAt = result.Job.ID, result.Job.CreatedAt, result.Job.ScheduledAt
			}
		}
		unsent = unsent[len(params):]
	}

	for n := 1; n < len(order); n++ {
		if i, previous := order[n], order[n-1]; repeats(i, previous) {
			stored[i] = stored[previous]
			stored[i].Duplicate = true
		}
	}
	return stored, nil
}

// Replace implements [tasks.Engine]. An insert is the one way to lock a key: it
// either takes the key, or locks and returns the task that holds it.
func (e *Engine[Tx]) Replace(ctx context.Context, rec tasks.Record, newest *int64) (tasks.Record, error) {
	var stored []tasks.Record
	err := e.config.Writer.InTx(ctx, func(tx Tx) (err error) {
		for {
			if stored, err = e.insert(ctx, tx, []tasks.Record{rec}); err != nil {
				return err
			}
			if !stored[0].Duplicate {
				break
			}
			if stored[0].State == tasks.Running {
				return tasks.ErrRunning
			}
			if _, err := e.writer.JobCancelTx(ctx, tx, stored[0].ID); err != nil {
				return err
			}
		}
		if newest == nil {
			return nil
		}
		previous, err := e.newestBefore(ctx, tx, rec, stored[0].ID)
		if err == nil && previous != *newest {
			return fmt.Errorf("%w: task %d is not the newest with its key", tasks.ErrConflict, *newest)
		}
		return err
	})
	if err != nil {
		return tasks.Record{}, wrap(err)
	}
	return stored[0], nil
}

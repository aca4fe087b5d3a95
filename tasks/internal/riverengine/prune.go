package riverengine

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/retry/retry/tasks/engine"
)

const (
	pruneAtLeastEvery = time.Minute
	pruneTimeout      = 5 * time.Minute
	// maxPruned bounds the IDs that one query lists for deleting.
	maxPruned = 100_000
)

var finishedStates = [...]engine.State{engine.Succeeded, engine.Failed, engine.Canceled}

// finishCounts counts a session's results in each of finishedStates.
type finishCounts [len(finishedStates)]atomic.Int64

func (f *finishCounts) add(state engine.State) {
	for i := range f {
		if finishedStates[i] == state {
			f[i].Add(1)
		}
	}
}

// pruner deletes the tasks of a finished state whenever a tenth of their count or
// of their age may have passed the limit.
type pruner struct {
	*session

	pruned [len(finishedStates)]time.Time
	swept  time.Time
}

func (p *pruner) run(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, pruneTimeout)
	defer cancel()
	for i, state := range finishedStates {
		keep := p.node.Retention[state]
		if p.finished[i].Load() > int64(keep.Count/10) || time.Since(p.pruned[i]) >= min(keep.Age/10, pruneAtLeastEvery) {
			p.finished[i].Store(0)
			p.pruned[i] = time.Now()
			err = errors.Join(err, p.prune(ctx, state, time.Now().Add(-keep.Age), 0), p.prune(ctx, state, time.Now(), keep.Count))
		}
	}
	if time.Since(p.swept) >= 5*pruneAtLeastEvery {
		p.swept = time.Now()
		err = errors.Join(err, p.sweep(ctx))
	}
	return err
}

// prune deletes the tasks that reached a state before a time, but for the latest
// few. The time also spares one that is retried and finishes again meanwhile.
func (p *pruner) prune(ctx context.Context, state engine.State, before time.Time, spare int) error {
	q := engine.Query{States: []engine.State{state}, Until: before}
	for {
		a := p.args()
		ids, err := collect(ctx, p.conns.Reader, a,
			fmt.Sprintf(`%s ORDER BY finalized_at DESC, id DESC LIMIT %d OFFSET %d`, p.selectAll(a, q, "id"), maxPruned, spare), oneColumn[int64])
		if err != nil {
			return err
		}
		deleted, err := bulk{Engine: p.Engine, writer: p.conns.Writer, do: p.delete, query: q, only: "true"}.run(ctx, ids)
		if err != nil || deleted < maxPruned {
			return err
		}
	}
}

// sweep deletes what is out of date in the smaller tables.
func (p *pruner) sweep(ctx context.Context) error {
	old, a := time.Now().Add(-engine.History-time.Minute), p.args()
	brief, cancel := context.WithTimeout(ctx, p.leases.margin()/2) // renewals wait for the connection
	defer cancel()
	return errors.Join(
		execAlone(brief, p.conns.Leases, p.args(), `DELETE FROM `+p.table(leaseTable)+` WHERE renewed < `+p.epoch(5*p.term)),
		p.conns.Writer.InTx(ctx, func(tx Tx) error {
			return errors.Join(
				tx.Exec(ctx, `DELETE FROM `+p.table(minuteTable)+` WHERE minute < $1`, old.Unix()/60),
				exec(ctx, tx, a, `DELETE FROM `+p.table("river_notification")+` WHERE created_at < `+a.time(old)))
		}))
}

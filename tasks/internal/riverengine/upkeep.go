package riverengine

import (
	"context"
	"fmt"
	"time"

	"github.com/retry/retry/tasks"
)

const (
	tidyEvery    = time.Second
	pruneAtLeast = time.Minute
	// pruneBatch keeps each transaction short, as in SQLite it stops all others.
	pruneBatch = 2000
)

// keepTidy saves statistics, and deletes finished tasks whenever a tenth of
// their count or of their age may have passed the limit.
func (n *node[Tx]) keepTidy(ctx context.Context) {
	var (
		keep   = n.worker.Retention
		pruned time.Time
	)
	every(ctx, tidyEvery, func() {
		n.report(ctx, "save statistics", n.saveStats(ctx, n.pool))

		if n.worked.Load() <= int64(keep.Count/10) && time.Since(pruned) < min(keep.Age/10, pruneAtLeast) {
			return
		}
		n.worked.Store(0)
		pruned = time.Now()
		for _, state := range []tasks.State{tasks.Succeeded, tasks.Failed, tasks.Canceled} {
			finished := fmt.Sprintf(`SELECT id FROM %s WHERE state = '%s' AND finalized_at IS NOT NULL`, n.jobs, riverStates[state])
			n.report(ctx, "delete old tasks", n.prune(ctx,
				fmt.Sprintf(`%s AND finalized_at < %s LIMIT %d`, finished, n.config.Ago(min(keep.Age, never)), pruneBatch)))
			n.report(ctx, "delete surplus tasks", n.prune(ctx,
				fmt.Sprintf(`%s ORDER BY finalized_at DESC LIMIT %d OFFSET %d`, finished, pruneBatch, keep.Count)))
		}
	})
}

// prune deletes the tasks that a query selects, until it selects no more. One
// that has just been retried is spared.
func (n *node[Tx]) prune(ctx context.Context, query string) error {
	for {
		deleted := 0
		err := n.pool.Query(ctx, `DELETE FROM `+n.jobs+` WHERE id IN (`+query+`) AND finalized_at IS NOT NULL RETURNING id`,
			func(func(...any) error) error {
				deleted++
				return nil
			})
		if err != nil || deleted < pruneBatch {
			return err
		}
	}
}

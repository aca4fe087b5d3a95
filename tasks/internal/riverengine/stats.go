package riverengine

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/retry/retry/tasks"
)

const (
	statsTable  = "task_stats"
	saveTimeout = 5 * time.Second
)

// Stats implements [tasks.Engine]. Other nodes' totals are up to a second old.
func (e *Engine[Tx]) Stats(ctx context.Context) (map[string]tasks.Stats, error) {
	if err := e.saveStats(ctx, e.config.Writer); err != nil {
		return nil, wrap(err)
	}
	all := map[string]tasks.Stats{}
	return all, wrap(e.config.Reader.Query(ctx, `SELECT kind, succeeded, failed, busy_seconds FROM `+e.config.table(statsTable),
		func(scan func(...any) error) error {
			var (
				kind    string
				stats   tasks.Stats
				seconds float64
			)
			err := scan(&kind, &stats.Succeeded, &stats.Failed, &seconds)
			stats.Busy = time.Duration(seconds * float64(time.Second))
			all[kind] = stats
			return err
		}))
}

// Backlog implements [tasks.Engine].
func (e *Engine[Tx]) Backlog(ctx context.Context) (map[string]int64, error) {
	counts := map[string]int64{}
	waiting := `FROM ` + e.jobs + ` WHERE state = 'available' AND ` + byKind
	// This hops from kind to kind in task_by_due, and counts without leaving it.
	return counts, wrap(e.config.Reader.Query(ctx, `
		WITH RECURSIVE kinds (name) AS (
			SELECT min(kind) `+waiting+`
			UNION ALL SELECT (SELECT min(kind) `+waiting+` AND kind > name) FROM kinds WHERE name IS NOT NULL)
		SELECT name, (SELECT count(*) `+waiting+` AND kind = name AND scheduled_at <= `+e.config.Ago(0)+`)
		FROM kinds WHERE name IS NOT NULL`,
		func(scan func(...any) error) error {
			var (
				kind string
				n    int64
			)
			err := scan(&kind, &n)
			counts[strings.TrimPrefix(kind, kindPrefix)] = n
			return err
		}))
}

// count adds to a kind's totals in memory, where it costs no write.
func (e *Engine[Tx]) count(kind string, stats tasks.Stats) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.unsaved[kind] = e.unsaved[kind].Plus(stats)
}

func (e *Engine[Tx]) saveStats(ctx context.Context, pool Pool[Tx]) error {
	ctx, cancel := context.WithTimeout(ctx, saveTimeout)
	defer cancel()
	e.saving.Lock()
	defer e.saving.Unlock()
	e.mu.Lock()
	unsaved := e.unsaved
	e.unsaved = map[string]tasks.Stats{}
	e.mu.Unlock()
	if len(unsaved) == 0 {
		return nil
	}

	upsert := `
		INSERT INTO ` + e.config.table(statsTable) + ` AS old VALUES ($1, $2, $3, $4)
		ON CONFLICT (kind) DO UPDATE SET succeeded = old.succeeded + $2, failed = old.failed + $3,
			busy_seconds = old.busy_seconds + $4`
	err := pool.InTx(ctx, func(tx Tx) error {
		for _, kind := range slices.Sorted(maps.Keys(unsaved)) { // one order, or nodes would deadlock
			stats := unsaved[kind]
			if err := pool.Exec(ctx, tx, upsert, kind, stats.Succeeded, stats.Failed, stats.Busy.Seconds()); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		for kind, stats := range unsaved {
			e.count(kind, stats)
		}
	}
	return err
}

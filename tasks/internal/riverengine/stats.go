package riverengine

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/retry/retry/tasks/engine"
)

const (
	statsTable  = "task_stats"
	minuteTable = "task_minute"
	saveTimeout = 5 * time.Second
)

// kindMinute names the totals of a kind in one minute, or in all time if minute is 0.
type kindMinute struct {
	kind   string
	minute int64
}

func minuteOf(kind string, t time.Time) kindMinute { return kindMinute{kind, t.Unix() / 60} }

// statsBuffer has the totals that are not saved yet, so that a result costs no
// write for them.
type statsBuffer struct {
	// moving is held while totals go from here to the database, and while both are
	// read, so that a reader counts each once.
	moving turn

	mu      *sync.Mutex
	unsaved map[kindMinute]engine.Stats
}

func newStatsBuffer() statsBuffer {
	return statsBuffer{newTurn(), new(sync.Mutex), map[kindMinute]engine.Stats{}}
}

func (b statsBuffer) add(key kindMinute, stats engine.Stats) {
	if stats == (engine.Stats{}) {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, key := range []kindMinute{key, {kind: key.kind}} {
		b.unsaved[key] = b.unsaved[key].Plus(stats)
	}
}

func (b statsBuffer) snapshot() map[kindMinute]engine.Stats {
	b.mu.Lock()
	defer b.mu.Unlock()
	return maps.Clone(b.unsaved)
}

func (b statsBuffer) subtract(saved map[kindMinute]engine.Stats) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for key, s := range saved {
		b.unsaved[key] = b.unsaved[key].Plus(engine.Stats{Succeeded: -s.Succeeded, Failed: -s.Failed, Busy: -s.Busy})
		if b.unsaved[key] == (engine.Stats{}) {
			delete(b.unsaved, key)
		}
	}
}

func (s *session) saveStats(ctx context.Context) error {
	if len(s.stats.snapshot()) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, saveTimeout)
	defer cancel()

	var saving map[kindMinute]engine.Stats
	err := s.conns.Writer.InTx(ctx, func(tx Tx) error {
		// Only now, so that readers do not wait while this waits for SQLite's write lock.
		if err := s.stats.moving.take(ctx); err != nil {
			return err
		}
		saving = s.stats.snapshot()
		var totals, minutes [][]any
		for _, key := range slices.SortedFunc(maps.Keys(saving), func(a, b kindMinute) int { // one order, or nodes would deadlock
			return cmp.Or(strings.Compare(a.kind, b.kind), cmp.Compare(a.minute, b.minute))
		}) {
			row := []any{key.kind, key.minute, saving[key].Succeeded, saving[key].Failed, saving[key].Busy.Seconds()}
			if key.minute == 0 {
				totals = append(totals, row)
			} else {
				minutes = append(minutes, row)
			}
		}
		if err := s.addStats(ctx, tx, statsTable, "kind", totals); err != nil {
			return err
		}
		return s.addStats(ctx, tx, minuteTable, "kind, minute", minutes)
	})
	if saving != nil {
		defer s.stats.moving.release()
	}
	if err == nil {
		s.stats.subtract(saving)
	}
	return err
}

func (s *session) addStats(ctx context.Context, tx Tx, table, key string, rows [][]any) error {
	if len(rows) == 0 {
		return nil
	}
	a := s.args()
	return exec(ctx, tx, a, `
		INSERT INTO `+s.table(table)+` AS saved SELECT `+key+`, succeeded, failed, busy
		FROM `+a.rows(rows, "kind text", "minute bigint", "succeeded bigint", "failed bigint", "busy double precision")+` WHERE true
		ON CONFLICT (`+key+`) DO UPDATE SET succeeded = saved.succeeded + excluded.succeeded, failed = saved.failed + excluded.failed,
			busy_seconds = saved.busy_seconds + excluded.busy_seconds`)
}

// readStats adds the saved totals and this process's unsaved ones to kinds.
func (e *Engine) readStats(ctx context.Context, kinds kindSet) error {
	if err := e.stats.moving.take(ctx); err != nil {
		return err
	}
	defer e.stats.moving.release()

	type totals struct {
		kindMinute
		engine.Stats
		seconds float64
	}
	all, err := collect(ctx, e.Reader, e.args(), `
		SELECT kind, 0, succeeded, failed, busy_seconds FROM `+e.table(statsTable)+`
		UNION ALL SELECT kind, minute, succeeded, failed, busy_seconds FROM `+e.table(minuteTable),
		func(t *totals) []any { return []any{&t.kind, &t.minute, &t.Succeeded, &t.Failed, &t.seconds} })
	for key, stats := range e.stats.snapshot() {
		all = append(all, totals{kindMinute: key, Stats: stats})
	}
	for _, t := range all {
		t.Busy += time.Duration(t.seconds * float64(time.Second))
		kinds.update(t.kind, func(k *engine.Kind) {
			if t.minute == 0 {
				k.Total = k.Total.Plus(t.Stats)
				return
			}
			if k.Minutes == nil {
				k.Minutes = map[int64]engine.Stats{}
			}
			k.Minutes[t.minute] = k.Minutes[t.minute].Plus(t.Stats)
		})
	}
	return err
}

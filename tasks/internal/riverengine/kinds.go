package riverengine

import (
	"context"
	"fmt"
	"time"

	"github.com/retry/retry/tasks/engine"
)

const kindTable = "task_kind"

// Kinds implements [engine.Engine].
func (e *Engine) Kinds(ctx context.Context) (map[string]engine.Kind, error) {
	kinds := kindSet{}
	for _, read := range []func(context.Context, kindSet) error{e.readStats, e.readSettings, e.readNext} {
		if err := read(ctx, kinds); err != nil {
			return nil, wrap(err)
		}
	}
	return kinds, nil
}

type kindSet map[string]engine.Kind

func (s kindSet) update(name string, do func(*engine.Kind)) {
	kind := s[name]
	do(&kind)
	s[name] = kind
}

func (e *Engine) readSettings(ctx context.Context, kinds kindSet) error {
	type settings struct {
		name        string
		paused      bool
		since, seen int64
	}
	all, err := collect(ctx, e.Reader, e.args(),
		`SELECT kind, paused, `+e.micros("down_since")+`, `+e.micros("down_seen")+` FROM `+e.table(kindTable),
		func(s *settings) []any { return []any{&s.name, &s.paused, &s.since, &s.seen} })
	for _, s := range all {
		kinds.update(s.name, func(k *engine.Kind) { k.Paused, k.DownSince, k.DownSeen = s.paused, timeOf(s.since), timeOf(s.seen) })
	}
	return err
}

func (e *Engine) readNext(ctx context.Context, kinds kindSet) error {
	jobs, err := collect(ctx, e.Reader, e.args(), `
		SELECT id, kind, `+e.micros("scheduled_at")+` FROM `+e.jobs+`
		WHERE id `+fmt.Sprintf(e.InQuery, e.forEachKind(`(SELECT id `+e.waiting()+` AND kind = name ORDER BY scheduled_at, id LIMIT 1)`)),
		func(r *row) []any { return []any{&r.id, &r.kind, &r.due} })
	for _, job := range jobs {
		kinds.update(job.queue().Kind, func(k *engine.Kind) { k.NextID, k.NextDue = job.id, timeOf(job.due) })
	}
	return err
}

func (e *Engine) waiting() string {
	return `FROM ` + e.jobs + ` WHERE state = 'available' AND ` + byKind
}

// forEachKind selects columns for each kind with waiting tasks, which they call
// "name". It hops from kind to kind in task_by_due.
func (e *Engine) forEachKind(columns string) string {
	return `WITH RECURSIVE kinds (name) AS (
			SELECT (SELECT kind ` + e.waiting() + ` ORDER BY kind LIMIT 1)
			UNION ALL SELECT (SELECT kind ` + e.waiting() + ` AND kind > name ORDER BY kind LIMIT 1) FROM kinds WHERE name IS NOT NULL)
		SELECT ` + columns + ` FROM kinds WHERE name LIKE '` + kindPrefix + `%'`
}

// Backlog implements [engine.Session].
func (s *session) Backlog(ctx context.Context) (map[string]int64, error) {
	if err := s.counting.take(ctx); err != nil {
		return nil, wrap(err)
	}
	defer s.counting.release()
	return count(ctx, s.conns.Reader, s.args(),
		s.forEachKind(kindName("name")+`, (SELECT count(*) `+s.waiting()+` AND kind = name AND scheduled_at <= `+s.Now+`)`))
}

// SetPaused implements [engine.Engine].
func (e *Engine) SetPaused(ctx context.Context, kind string, paused bool) error {
	return wrap(e.commit(ctx, e.Writer, func(tx Tx, n *notice) error {
		if !paused {
			n.alert(engine.Queue{Kind: kind}, time.Now())
			n.alert(engine.Queue{Kind: kind, Suspect: true}, time.Now())
		}
		return tx.Exec(ctx, `INSERT INTO `+e.table(kindTable)+` (kind, paused) VALUES ($1, $2)
			ON CONFLICT (kind) DO UPDATE SET paused = excluded.paused`, kind, paused)
	}))
}

// SetDown implements [engine.Session].
func (s *session) SetDown(ctx context.Context, kind string, since time.Time) error {
	a, downSince := s.args(), "NULL"
	if !since.IsZero() {
		downSince = a.time(since)
	}
	return wrap(execAlone(ctx, s.conns.Writer, a, `
		INSERT INTO `+s.table(kindTable)+` (down_since, kind, down_seen) VALUES (`+downSince+`, `+a.add(kind)+`, `+s.Now+`)
		ON CONFLICT (kind) DO UPDATE SET down_since = excluded.down_since, down_seen = excluded.down_seen`))
}

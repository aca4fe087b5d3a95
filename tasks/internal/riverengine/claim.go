package riverengine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/retry/retry/tasks/engine"
)

// claimID names one run of a job. The count alone would not do: a claim that
// fails to commit has the same count as the next one.
type claimID struct {
	id      int64
	attempt int   // counts claims, and wraps to stay within 16 bits
	started int64 // as [Dialect.micros] gives it
}

func (d *Dialect) claimColumns() string { return "id, attempt, " + d.micros("attempted_at") }

func (c *claimID) fields() []any { return []any{&c.id, &c.attempt, &c.started} }

// claim implements [engine.Claim].
type claim struct {
	row

	session *session
	ctx     context.Context
	cancel  context.CancelCauseFunc

	// The mutex of the session's leases guards these.
	renewed  time.Time // just before the statement that took or last renewed the lease
	extended bool      // it has been renewed
	unsure   bool      // its commit gave an error, so the scheduler never got it
}

func (c *claim) Record() (engine.Record, error) { return c.decode() }

func (c *claim) Context() context.Context {
	c.session.leases.check(c)
	return c.ctx
}

// Claim implements [engine.Session].
func (s *session) Claim(ctx context.Context, wants []engine.Want) ([]engine.Batch, error) {
	ctx, cancel := context.WithTimeout(ctx, s.term)
	defer cancel()

	var (
		began time.Time
		taken [][]row // nil unless the transaction came as far as its commit
		heads map[engine.Queue]time.Time
	)
	err := s.inClaimTx(ctx, func(tx Tx) (err error) {
		began = time.Now()
		rows := make([][]row, len(wants))
		var drained []string
		for i, want := range wants {
			if rows[i], err = s.take(ctx, tx, want); err != nil {
				return err
			}
			if len(rows[i]) < want.Limit {
				drained = append(drained, want.Kind)
			}
		}
		if heads, err = s.heads(ctx, tx, drained); err == nil {
			taken = rows
		}
		return err
	})

	batches := make([]engine.Batch, len(wants))
	for i, rows := range taken {
		for _, r := range rows {
			c := &claim{row: r, session: s, renewed: began, unsure: err != nil}
			c.ctx, c.cancel = context.WithCancelCause(s.node.Context)
			s.leases.add(c)
			batches[i].Claims = append(batches[i].Claims, c)
		}
		if len(rows) < wants[i].Limit {
			batches[i].Next = s.nextTry(wants[i].Queue, heads[wants[i].Queue], began)
		}
	}
	if err != nil {
		return nil, wrap(err)
	}
	return batches, nil
}

// take makes the first due jobs of a queue running.
func (s *session) take(ctx context.Context, tx Tx, want engine.Want) ([]row, error) {
	a := s.args()
	rows, err := collect(ctx, tx, a, `
		UPDATE `+s.jobs+` SET state = 'running', attempt = attempt % 16384 + 1, attempted_at = `+s.Now+`
		WHERE id `+fmt.Sprintf(s.InQuery, s.selectDue(a, want, skipLocked))+`
		RETURNING `+s.columns(), (*row).fields)
	slices.SortFunc(rows, func(a, b row) int { return cmp.Or(cmp.Compare(a.due, b.due), cmp.Compare(a.id, b.id)) })
	return rows, err
}

func (s *session) selectDue(a *args, want engine.Want, mode lockMode) string {
	kind := "cast(" + a.add(want.Kind) + " AS text)"
	return fmt.Sprintf(`SELECT id FROM %s WHERE %s AND scheduled_at <= %s AND %s ORDER BY scheduled_at, id LIMIT %d%s`,
		s.jobs, inQueue(kind, want.Suspect), s.Now, s.notPaused(kind), want.Limit, s.locking(mode))
}

// suspects selects the waiting suspects of all kinds from River's index.
var suspects = fmt.Sprintf(`state = 'available' AND queue = 'default' AND priority = %d`, suspectPriority)

// inQueue selects the jobs of a queue. All but suspects come from task_by_due,
// where each kind has a range of its own. See [selection] for the odd spelling.
func inQueue(kind string, suspect bool) string {
	kind = `'` + kindPrefix + `' || ` + kind
	if suspect {
		return suspects + ` AND kind || '' = ` + kind
	}
	return fmt.Sprintf(`state = 'available' AND %s AND kind = %s AND priority + 0 <> %d`, byKind, kind, suspectPriority)
}

func (s *session) notPaused(kind string) string {
	return `NOT EXISTS (SELECT 1 FROM ` + s.table(kindTable) + ` AS k WHERE k.kind = ` + kind + ` AND k.paused)`
}

// heads returns when the first job in each queue of some kinds is due. It leaves
// out queues that are empty or paused.
func (s *session) heads(ctx context.Context, db Querier, kinds []string) (map[engine.Queue]time.Time, error) {
	if len(kinds) == 0 {
		return nil, nil
	}
	names := make([][]any, len(kinds))
	for i, kind := range kinds {
		names[i] = []any{kind}
	}
	type head struct {
		engine.Queue
		due int64
	}
	a := s.args()
	found, err := collect(ctx, db, a, `
		WITH kinds AS (SELECT name FROM `+a.rows(names, "name text")+` WHERE `+s.notPaused("name")+`)
		SELECT name, false, `+s.micros(`(SELECT scheduled_at FROM `+s.jobs+` WHERE `+inQueue("name", false)+` ORDER BY scheduled_at LIMIT 1)`)+`
		FROM kinds
		UNION ALL SELECT name, true, `+s.micros("due")+`
		FROM (SELECT kind || '' AS stored, min(scheduled_at) AS due FROM `+s.jobs+` WHERE `+suspects+` GROUP BY 1) AS suspects
		JOIN kinds ON stored = '`+kindPrefix+`' || name`,
		func(h *head) []any { return []any{&h.Kind, &h.Suspect, &h.due} })

	heads := map[engine.Queue]time.Time{}
	for _, h := range found {
		if h.due != 0 {
			heads[h.Queue] = timeOf(h.due)
		}
	}
	return heads, err
}

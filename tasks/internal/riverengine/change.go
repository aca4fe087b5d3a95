package riverengine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/rules"
	"github.com/retry/retry/tasks/engine"
)

// changeBatch keeps each transaction short, as in SQLite it stops all others.
const changeBatch = 2000

// afterRace repeats a transaction that lost a race: to an enqueue for a key, or to
// another transaction for a lock.
var afterRace = retry.New(rules.MaxAttempts(3).And(rules.ErrorAs(isRace)), backoff.Random(time.Millisecond, 50*time.Millisecond))

// change changes the jobs whose IDs a query selects and locks, and returns those IDs.
type change func(ctx context.Context, tx Tx, n *notice, a *args, query string) ([]int64, error)

// Cancel implements [engine.Engine].
func (e *Engine) Cancel(ctx context.Context, id int64) error {
	return e.changeOne(ctx, id, e.cancel, func(_ Tx, task engine.Record) error {
		if task.State.IsFinished() {
			return fmt.Errorf("%w: task %d has finished", engine.ErrConflict, id)
		}
		return nil
	})
}

// Wake implements [engine.Engine].
func (e *Engine) Wake(ctx context.Context, id int64, from engine.State) error {
	return e.changeOne(ctx, id, e.wake, func(tx Tx, task engine.Record) (err error) {
		if task.State != from {
			return fmt.Errorf("%w: the state of task %d is %s, not %s", engine.ErrConflict, id, task.State, from)
		}
		newest := task.SupersededBy
		if newest == 0 && task.Key != "" {
			newest, err = e.newestBefore(ctx, tx, task, 0)
		}
		if newest > id {
			return fmt.Errorf("%w: task %d has taken the key of task %d", engine.ErrConflict, newest, id)
		}
		return err
	})
}

// changeOne locks a task, and changes it unless check returns an error.
func (e *Engine) changeOne(ctx context.Context, id int64, do change, check func(Tx, engine.Record) error) error {
	return wrap(afterRace.Do(ctx, func(ctx context.Context) error {
		return e.commit(ctx, e.Writer, func(tx Tx, n *notice) error {
			a := e.args()
			jobs, err := collect(ctx, tx, a, `SELECT `+e.columns()+` FROM `+e.jobs+` WHERE id = `+a.add(id)+` AND `+isTask+e.locking(waitForLock),
				(*row).fields)
			if err != nil {
				return err
			}
			if len(jobs) == 0 {
				return fmt.Errorf("%w: no task has the ID %d", engine.ErrNotFound, id)
			}
			if err := check(tx, jobs[0].describe()); err != nil {
				return err
			}
			_, err = do(ctx, tx, n, a, `SELECT cast($1 AS bigint)`)
			return err
		})
	}))
}

// Apply implements [engine.Engine].
func (e *Engine) Apply(ctx context.Context, action engine.Action, q engine.Query) (int64, error) {
	notTick := `coalesce(` + keyColumn + `, '') <> '` + engine.TickKey + `'`
	b := bulk{Engine: e, writer: e.Writer, query: q}
	switch {
	case action == engine.Delete:
		b.do, b.only = e.delete, `true`
	case action == engine.Cancel:
		b.do, b.only = e.cancel, notTick+` AND NOT (cast(state AS text) = 'running' AND `+cancelAsked+`)`
	case q.States[0] == engine.Waiting:
		b.do, b.only = e.wake, notTick+` AND scheduled_at > `+e.Now+` AND cast(`+fmt.Sprintf(e.Progress, "attempts")+` AS bigint) > 0`
	default:
		b.do, b.only = e.wake, notTick+` AND `+notSuperseded+` AND (`+keyColumn+` IS NULL OR id = (
			SELECT max(id) FROM `+e.jobs+` WHERE `+keyColumn+` = (job.metadata ->> 'key') AND kind = job.kind))`
	}

	// Listing the IDs first keeps the call from meeting a task again that it has changed.
	a := e.args()
	ids, err := collect(ctx, e.Reader, a, e.selectAll(a, q, "id"), oneColumn[int64])
	if err != nil {
		return 0, wrap(err)
	}
	changed, err := b.run(ctx, ids)
	return changed, wrap(err)
}

// bulk is a change to many jobs.
type bulk struct {
	*Engine

	writer Pool
	do     change
	// A job is changed if it still matches query and only, which calls it "job".
	query engine.Query
	only  string
}

// run changes jobs in batches. It waits for a locked job only at the end, and with
// no other lock, so that it cannot deadlock with a caller's transaction.
func (b bulk) run(ctx context.Context, ids []int64) (total int64, err error) {
	slices.Sort(ids)
	var locked []int64
	for batch := range slices.Chunk(ids, changeBatch) {
		began := time.Now()
		changed, skipped, err := b.step(ctx, batch, skipLocked)
		total, locked = total+changed, append(locked, skipped...)
		if err == nil && b.ForUpdate == "" && len(batch) == changeBatch {
			err = sleep(ctx, time.Since(began)/4) // other processes poll for the one write lock
		}
		if err != nil {
			return total, err
		}
	}
	for one := range slices.Chunk(locked, 1) {
		changed, _, err := b.step(ctx, one, waitForLock)
		if total += changed; err != nil {
			return total, err
		}
	}
	return total, nil
}

// step changes some jobs in one transaction. It returns how many it changed, and
// the IDs of those that it would have changed but for a lock.
func (b bulk) step(ctx context.Context, ids []int64, mode lockMode) (changed int64, locked []int64, err error) {
	selectAmong := func(a *args, ids []int64) string {
		conditions := append(b.unindexed(a, b.query), b.only, inStates(b.query.States...))
		return `SELECT id FROM ` + b.jobs + ` AS job WHERE id ` + a.among(ids) + ` AND ` + strings.Join(conditions, " AND ")
	}
	err = afterRace.Do(ctx, func(ctx context.Context) error {
		return b.commit(ctx, b.writer, func(tx Tx, n *notice) error {
			// Waking a job waits for a transaction that has enqueued its key anew.
			if mode == skipLocked && b.LimitLockWait != "" {
				if err := tx.Exec(ctx, b.LimitLockWait); err != nil {
					return err
				}
			}
			a := b.args()
			done, err := b.do(ctx, tx, n, a, selectAmong(a, ids)+b.locking(mode))
			if changed = int64(len(done)); err != nil || len(done) == len(ids) || b.ForUpdate == "" {
				return err
			}
			slices.Sort(done)
			rest := slices.DeleteFunc(slices.Clone(ids), func(id int64) bool { _, found := slices.BinarySearch(done, id); return found })
			a = b.args()
			locked, err = collect(ctx, tx, a, selectAmong(a, rest), oneColumn[int64])
			return err
		})
	})
	if failure, ok := errors.AsType[sqlStateError](err); ok && failure.SQLState() == lockTimeout && mode == skipLocked {
		return 0, ids, nil
	}
	if err != nil {
		return 0, nil, err
	}
	return changed, locked, nil
}

// sqlStateError is an error of PostgreSQL. SQLite has no races, as it has one writer.
type sqlStateError interface {
	error
	SQLState() string
}

const uniqueViolation, deadlock, lockTimeout = "23505", "40P01", "55P03"

func isRace(err sqlStateError) bool {
	return err.SQLState() == uniqueViolation || err.SQLState() == deadlock
}

// cancel ends waiting jobs, and marks running ones for their holders to end.
func (e *Engine) cancel(ctx context.Context, tx Tx, n *notice, a *args, query string) ([]int64, error) {
	jobs, err := collect(ctx, tx, a, `
		UPDATE `+e.jobs+` SET
			state = CASE WHEN state = 'running' THEN state ELSE 'cancelled' END,
			finalized_at = CASE WHEN state <> 'running' THEN `+e.Now+` END,
			metadata = CASE WHEN state = 'running' THEN `+fmt.Sprintf(e.SetMetadata, cancelKey, e.Now)+` ELSE metadata END
		WHERE id `+fmt.Sprintf(e.InQuery, query)+` RETURNING id, state`,
		func(r *row) []any { return []any{&r.id, &r.state} })
	ids := make([]int64, len(jobs))
	for i, job := range jobs {
		ids[i] = job.id
		n.Poll = n.Poll || job.state == riverStates[engine.Running]
	}
	return ids, err
}

// wake makes jobs wait, and be due.
func (e *Engine) wake(ctx context.Context, tx Tx, n *notice, a *args, query string) ([]int64, error) {
	jobs, err := collect(ctx, tx, a, `
		UPDATE `+e.jobs+` SET state = 'available', finalized_at = NULL, metadata = `+fmt.Sprintf(e.DropMetadata, cancelKey)+`,
			scheduled_at = CASE WHEN state = 'available' AND scheduled_at < `+e.Now+` THEN scheduled_at ELSE `+e.Now+` END
		WHERE id `+fmt.Sprintf(e.InQuery, query)+` RETURNING id, kind, priority`,
		func(r *row) []any { return []any{&r.id, &r.kind, &r.priority} })
	ids, now := make([]int64, len(jobs)), time.Now()
	for i, job := range jobs {
		ids[i] = job.id
		n.alert(job.queue(), now)
	}
	return ids, err
}

// kindKey is a stored kind and a key.
type kindKey struct{ kind, key string }

// delete removes jobs, and marks the older ones that they superseded.
func (e *Engine) delete(ctx context.Context, tx Tx, _ *notice, a *args, query string) ([]int64, error) {
	type job struct {
		kindKey
		id int64
	}
	jobs, err := collect(ctx, tx, a,
		`DELETE FROM `+e.jobs+` WHERE id `+fmt.Sprintf(e.InQuery, query)+` RETURNING id, kind, coalesce(`+keyColumn+`, '')`,
		func(j *job) []any { return []any{&j.id, &j.kind, &j.key} })
	ids, newest := make([]int64, len(jobs)), map[kindKey]int64{}
	for i, j := range jobs {
		// A tick never runs again in any case, and its key has a long history to search.
		if ids[i] = j.id; j.key != "" && j.key != engine.TickKey {
			newest[j.kindKey] = max(newest[j.kindKey], j.id)
		}
	}
	if err != nil || len(newest) == 0 {
		return ids, err
	}
	return ids, e.markSuperseded(ctx, tx, newest)
}

// markSuperseded marks the failed and canceled jobs that are older than the newest
// with their key.
func (e *Engine) markSuperseded(ctx context.Context, tx Tx, newest map[kindKey]int64) error {
	var keys [][]any
	for k, id := range newest {
		keys = append(keys, []any{id, k.kind, k.key})
	}
	type older struct {
		newer int64
		ids   string
	}
	// A subquery for each key, as PostgreSQL might serve a join by reading the whole
	// table. SQLite uses task_by_key only for a key without a type, as || makes it.
	a := e.args()
	found, err := collect(ctx, tx, a, `
		SELECT newer, coalesce((
			SELECT string_agg(cast(id AS text), ' ') FROM `+e.jobs+`
			WHERE `+keyColumn+` = its_key || '' AND kind || '' = its_kind AND id + 0 < newer
				AND `+inStates(engine.Failed, engine.Canceled)+` AND `+notSuperseded+`), '')
		FROM `+a.rows(keys, "newer bigint", "its_kind text", "its_key text"),
		func(o *older) []any { return []any{&o.newer, &o.ids} })

	var marks [][]any
	for _, o := range found {
		for text := range strings.FieldsSeq(o.ids) {
			id, _ := strconv.ParseInt(text, 10, 64) // the database wrote it
			marks = append(marks, []any{id, o.newer})
		}
	}
	if err != nil || len(marks) == 0 {
		return err
	}
	a = e.args()
	return exec(ctx, tx, a, `UPDATE `+e.jobs+` SET metadata = `+fmt.Sprintf(e.SetMetadata, supersededKey, "newer")+
		a.perJob(marks, "newer bigint"))
}

package riverengine

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/riverqueue/river"

	"github.com/retry/retry/tasks"
)

// These are spelled as in their indexes.
const (
	keyColumn      = `(metadata ->> 'key')`
	unfinishedTick = keyColumn + ` = '@periodic' AND finalized_at IS NULL`
	// byKind is always true, which no planner can prove. It keeps an index from
	// queries that do not say it.
	byKind = `length(kind) > 0`
)

// List implements [tasks.Engine].
func (e *Engine[Tx]) List(ctx context.Context, q tasks.Query) ([]tasks.Record, error) {
	found, err := e.reader.JobList(ctx, e.listParams(q))
	if err != nil {
		return nil, wrap(err)
	}
	recs := make([]tasks.Record, len(found.Jobs))
	for i, job := range found.Jobs {
		recs[i] = describe(job)
	}
	slices.SortFunc(recs, q.Compare)
	return recs[:min(len(recs), q.Limit)], nil
}

// newestBefore returns the highest ID with rec's kind and key, below before
// unless that is 0. If there is none it returns 0.
func (e *Engine[Tx]) newestBefore(ctx context.Context, tx Tx, rec tasks.Record, before int64) (int64, error) {
	q := tasks.Query{Kind: rec.Kind, Key: rec.Key, After: tasks.Position{ID: before}, Limit: 1}
	found, err := e.writer.JobListTx(ctx, tx, e.listParams(q))
	if err != nil || len(found.Jobs) == 0 {
		return 0, err
	}
	return found.Jobs[0].ID, nil
}

// listParams selects the first tasks of q in each of its states.
func (e *Engine[Tx]) listParams(q tasks.Query) *river.JobListParams {
	states := q.States
	if len(states) == 0 {
		states = []tasks.State{""}
	}
	selects := make([]string, len(states))
	for i, state := range states {
		where, order := selectSQL(q, state)
		selects[i] = fmt.Sprintf("SELECT id FROM (SELECT id FROM %s WHERE %s ORDER BY %s LIMIT %d) AS page", e.jobs, where, order, q.Limit)
	}
	condition := "id IN (" + strings.Join(selects, " UNION ALL ") + ")"

	named := river.NamedArgs{
		"only": q.ID, "task_kind": kindPrefix + q.Kind, "task_key": q.Key, "after_id": q.After.ID, "after_time": q.After.At,
	}
	for name := range named {
		if !strings.Contains(condition, "@"+name) {
			delete(named, name) // River panics on an argument that is not used
		}
	}
	return river.NewJobListParams().First(q.Limit*len(states)).States().Where(condition, named)
}

// selection is the SQL for a query in one state, or in all if that is empty.
//
// It is written so that only one index can serve it. Given a choice, a planner
// that expects matches to be spread evenly will walk a million rows in the right
// order rather than look up the few that match. An operation on a column, such
// as id + 0, hides it from every index.
type selection struct {
	conditions []string
	// columns is the order, and values where the previous page ended in it.
	columns, values []string
}

func selectSQL(q tasks.Query, state tasks.State) (where, order string) {
	s := selection{[]string{"true"}, []string{"id"}, []string{"@after_id"}}
	direction, onward := " DESC", "<"
	if q.Ascending() {
		direction, onward = "", ">"
		s.orderFirstBy("scheduled_at", "@after_time")
	} else if state != "" {
		s.orderFirstBy("finalized_at", "@after_time")
	}

	if q.ID != 0 {
		s.and("id = @only")
	}
	if q.Key != "" {
		s.byKey(q, state)
	} else {
		s.byState(q, state)
	}
	if q.After.ID != 0 {
		s.and(fmt.Sprintf("(%s) %s (%s)", strings.Join(s.columns, ", "), onward, strings.Join(s.values, ", ")))
	}
	return strings.Join(s.conditions, " AND "), strings.Join(s.columns, direction+", ") + direction
}

// byKey reads task_ticks or task_by_key. Only the tasks of one kind, in any
// state, are in order there; for the rest it sorts the history of the key.
func (s *selection) byKey(q tasks.Query, state tasks.State) {
	if q.Ascending() && (tasks.Info{Key: q.Key}).IsPeriodic() {
		s.and(unfinishedTick)
	} else {
		s.and(keyColumn + " = @task_key")
	}
	if q.Kind != "" && state == "" {
		s.and("kind = @task_kind")
		return
	}
	s.columns[len(s.columns)-1] = "id + 0"
	if q.Kind != "" {
		s.and("kind || '' = @task_kind")
	}
	if state != "" {
		s.and(fmt.Sprintf("cast(state AS text) = '%s'", riverStates[state]))
	}
}

// byState reads one of River's indexes, or if there is a kind one of ours.
func (s *selection) byState(q tasks.Query, state tasks.State) {
	if state != "" {
		s.and(fmt.Sprintf("state = '%s'", riverStates[state])) // a constant, so that partial indexes apply
	}
	if state.IsFinished() {
		s.and("finalized_at IS NOT NULL")
	}
	if state == tasks.Running || state == tasks.Waiting && q.Kind == "" {
		s.and("queue = 'default' AND priority = 1")
	}

	switch {
	case q.Kind == "":
	case state == tasks.Running: // there are few
		s.and("kind || '' = @task_kind")
	default:
		// A range, as the planner would drop a constant column from the order. The
		// position, if there is one, is one end of it.
		s.and(byKind)
		s.orderFirstBy("kind", "@task_kind")
		if q.After.ID == 0 || !q.Ascending() {
			s.and("kind >= @task_kind")
		}
		if q.After.ID == 0 || q.Ascending() {
			s.and("kind <= @task_kind")
		}
	}
}

func (s *selection) and(condition string) { s.conditions = append(s.conditions, condition) }

func (s *selection) orderFirstBy(column, value string) {
	s.columns, s.values = slices.Insert(s.columns, 0, column), slices.Insert(s.values, 0, value)
}

package riverengine

import (
	"context"
	"slices"
	"strings"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"github.com/retry/retry/tasks"
)

// keyColumn is a task's key, spelled as in its index.
const keyColumn = `(metadata ->> 'key')`

// List implements [tasks.Engine]. It asks for each state in turn,
// so that every statement reads one range of one index.
func (e *Engine[Tx]) List(ctx context.Context, q tasks.Query) ([]tasks.Record, error) {
	var states []rivertype.JobState
	for _, state := range q.States {
		states = append(states, riverStates[state])
	}
	if states == nil {
		states = []rivertype.JobState{""}
	}

	var recs []tasks.Record
	seen := map[int64]bool{} // a job may move on between two statements
	for _, state := range states {
		found, err := e.reader.JobList(ctx, listParams(q, state))
		if err != nil {
			return nil, wrap(err)
		}
		for _, job := range found.Jobs {
			if !seen[job.ID] {
				seen[job.ID] = true
				recs = append(recs, describe(job))
			}
		}
	}
	slices.SortFunc(recs, q.Compare)
	return recs[:min(len(recs), q.Limit)], nil
}

// newestBefore returns the highest ID with rec's kind and key, below before
// unless that is 0. If there is none it returns 0.
func (e *Engine[Tx]) newestBefore(ctx context.Context, tx Tx, rec tasks.Record, before int64) (int64, error) {
	q := tasks.Query{Kind: rec.Kind, Key: rec.Key, After: tasks.Position{ID: before}, Limit: 1}
	found, err := e.writer.JobListTx(ctx, tx, listParams(q, ""))
	if err != nil || len(found.Jobs) == 0 {
		return 0, err
	}
	return found.Jobs[0].ID, nil
}

// listParams is q for one of River's states, or for all if that is empty.
func listParams(q tasks.Query, state rivertype.JobState) *river.JobListParams {
	params := river.NewJobListParams().First(q.Limit).States()
	where, named := []string{"true"}, river.NamedArgs{}
	add := func(condition, name string, value any) {
		where, named[name] = append(where, condition), value
	}
	if q.ID != 0 {
		add("id = @only", "only", q.ID)
	}
	if q.Kind != "" {
		add("kind = @task_kind", "task_kind", kindPrefix+q.Kind)
	}
	if q.Key != "" {
		add(keyColumn+" = @task_key", "task_key", q.Key)
	}

	// States are constants, and written out so that partial indexes apply.
	position := "(id) < (@after_id)"
	switch {
	case state == "":
		params = params.OrderBy(river.JobListOrderByID, river.SortOrderDesc)
	case q.Ascending():
		params = params.OrderBy(river.JobListOrderByScheduledAt, river.SortOrderAsc)
		position = "(scheduled_at, id) > (@after_time, @after_id)"
		where = append(where, "state = '"+string(state)+"'")
		if q.Kind == "" && q.Key == "" {
			where = append(where, "queue = 'default' AND priority = 1") // River's index for fetching
		} else {
			where = append(where, "finalized_at IS NULL")
		}
	default:
		params = params.States(state).OrderBy(river.JobListOrderByFinalizedAt, river.SortOrderDesc)
		position = "(finalized_at, id) < (@after_time, @after_id)"
		where = append(where, "state = '"+string(state)+"' AND finalized_at IS NOT NULL")
	}
	if q.After.ID != 0 {
		add(position, "after_id", q.After.ID)
		if state != "" {
			named["after_time"] = q.After.At
		}
	}
	return params.Where(strings.Join(where, " AND "), named)
}

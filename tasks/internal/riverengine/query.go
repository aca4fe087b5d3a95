package riverengine

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/retry/retry/tasks/engine"
)

// These are spelled as in their indexes.
const (
	unfinishedTick = keyColumn + ` = '` + engine.TickKey + `' AND finalized_at IS NULL`
	// byKind is always true, which no planner can prove. It keeps an index from
	// queries that do not say it.
	byKind = `length(kind) > 0`
)

// List implements [engine.Engine].
func (e *Engine) List(ctx context.Context, q engine.Query) ([]engine.Record, error) {
	recs, err := e.list(ctx, e.Reader, q)
	return recs, wrap(err)
}

func (e *Engine) list(ctx context.Context, db Querier, q engine.Query) ([]engine.Record, error) {
	a := e.args()
	var pages []string
	for _, state := range statesOf(q) {
		s := e.selection(a, q, state, true)
		s.after(q)
		ranges := []string{"true"}
		if state == engine.Waiting && q.Kind == "" && q.Key == "" {
			// River's index has these in order, for each priority.
			ranges = []string{fmt.Sprintf("queue = 'default' AND priority = %d", normalPriority), suspects}
		}
		for _, within := range ranges {
			pages = append(pages, fmt.Sprintf("SELECT * FROM (SELECT %s FROM %s WHERE %s AND %s ORDER BY %s LIMIT %d) AS page",
				e.columns(), e.jobs, s.where(), within, s.orderBy(q), q.Limit))
		}
	}
	jobs, err := collect(ctx, db, a, strings.Join(pages, " UNION ALL "), (*row).fields)
	if err != nil {
		return nil, err
	}
	recs := make([]engine.Record, len(jobs))
	for i := range jobs {
		recs[i] = jobs[i].describe()
	}
	slices.SortFunc(recs, q.Compare)
	return recs[:min(len(recs), q.Limit)], nil
}

// newestBefore returns the highest ID with rec's kind and key, below before
// unless that is 0. If there is none it returns 0.
func (e *Engine) newestBefore(ctx context.Context, tx Tx, rec engine.Record, before int64) (int64, error) {
	found, err := e.list(ctx, tx, engine.Query{Kind: rec.Kind, Key: rec.Key, After: engine.Position{ID: before}, Limit: 1})
	if len(found) == 0 {
		return 0, err
	}
	return found[0].ID, nil
}

// Count implements [engine.Engine].
func (e *Engine) Count(ctx context.Context, q engine.Query, by engine.Grouping) (map[string]int64, error) {
	columns, grouping := "'', count(*)", ""
	switch by {
	case engine.ByKind:
		columns, grouping = kindName("kind")+", count(*)", " GROUP BY kind"
	case engine.ByErrorGroup:
		columns, grouping = e.errorGroup()+", count(*)", " GROUP BY 1"
	case engine.Together:
	}
	a := e.args()
	return count(ctx, e.Reader, a, strings.Join(e.selects(a, q, columns), grouping+" UNION ALL ")+grouping)
}

// count adds up the rows of a query for names and numbers.
func count(ctx context.Context, db Querier, a *args, sql string) (map[string]int64, error) {
	type group struct {
		name string
		n    int64
	}
	groups, err := collect(ctx, db, a, sql, func(g *group) []any { return []any{&g.name, &g.n} })
	if err != nil {
		return nil, wrap(err)
	}
	counts := map[string]int64{}
	for _, g := range groups {
		counts[g.name] += g.n
	}
	return counts, nil
}

// kindName selects a stored kind without its prefix.
func kindName(stored string) string { return fmt.Sprintf("substr(%s, %d)", stored, len(kindPrefix)+1) }

// selectAll selects columns of all the jobs that match q, in no order.
func (e *Engine) selectAll(a *args, q engine.Query, columns string) string {
	return strings.Join(e.selects(a, q, columns), " UNION ALL ")
}

// selects has a statement for each state of q.
func (e *Engine) selects(a *args, q engine.Query, columns string) (selects []string) {
	for _, state := range statesOf(q) {
		selects = append(selects, "SELECT "+columns+" FROM "+e.jobs+" WHERE "+e.selection(a, q, state, false).where())
	}
	return selects
}

// statesOf returns the empty state for a query that has none.
func statesOf(q engine.Query) []engine.State {
	if len(q.States) == 0 {
		return []engine.State{""}
	}
	return q.States
}

// inStates tests the state in a way that no index serves.
func inStates(states ...engine.State) string {
	names := make([]string, len(states))
	for i, state := range states {
		names[i] = "'" + riverStates[state] + "'"
	}
	return "cast(state AS text) IN (" + strings.Join(names, ", ") + ")"
}

// unindexed returns the conditions of q that no index serves on its own.
func (e *Engine) unindexed(a *args, q engine.Query) (conditions []string) {
	at := "created_at"
	if len(q.States) > 0 && q.States[0].IsFinished() {
		at = "finalized_at"
	}
	if !q.Since.IsZero() {
		conditions = append(conditions, at+" >= "+a.time(q.Since))
	}
	if !q.Until.IsZero() {
		conditions = append(conditions, at+" < "+a.time(q.Until))
	}
	if q.KeyContains != "" {
		conditions = append(conditions, keyColumn+" "+a.containing(q.KeyContains))
	}
	if q.ErrorContains != "" {
		conditions = append(conditions, "("+e.LastError+") "+a.containing(q.ErrorContains))
	}
	if q.ErrorGroup != "" {
		conditions = append(conditions, e.errorGroup()+" = "+a.add(q.ErrorGroup))
	}
	return conditions
}

// selection is the SQL for a query in one state, or in all if that is empty.
//
// It is written so that only one index can serve it. Given a choice, a planner
// that expects matches to be spread evenly will walk a million rows in the right
// order rather than look up the few that match. An operation on a column, such
// as id + 0, hides it from every index.
type selection struct {
	args       *args
	conditions []string
	// The order is by kind if that is set, then by the time column if that is, then by id.
	kind     string // an argument
	time, id string
}

func (e *Engine) selection(a *args, q engine.Query, state engine.State, ordered bool) *selection {
	s := &selection{args: a, conditions: e.unindexed(a, q), id: "id"}
	if q.Kind == "" {
		s.and(isTask)
	}
	if q.Ascending() {
		s.time = "scheduled_at"
	} else if state != "" {
		s.time = "finalized_at"
	}
	if q.ID != 0 {
		s.and("id = " + a.add(q.ID))
	}
	if q.Key != "" {
		s.byKey(q, state)
	} else {
		s.byState(q, state, ordered)
	}
	return s
}

// byKey reads task_ticks or task_by_key. Only the tasks of one kind, in any
// state, are in order there; for the rest it sorts the history of the key.
func (s *selection) byKey(q engine.Query, state engine.State) {
	if q.Ascending() && q.Key == engine.TickKey {
		s.and(unfinishedTick)
	} else {
		s.and(keyColumn + " = " + s.args.add(q.Key))
	}
	if q.Kind != "" && state == "" {
		s.and("kind = " + s.args.add(kindPrefix+q.Kind))
		return
	}
	s.id = "id + 0"
	if q.Kind != "" {
		s.and("kind || '' = " + s.args.add(kindPrefix+q.Kind))
	}
	if state != "" {
		s.and(inStates(state))
	}
}

// byState reads one of River's indexes, or if there is a kind one of ours.
func (s *selection) byState(q engine.Query, state engine.State, ordered bool) {
	if state != "" {
		s.and("state = '" + riverStates[state] + "'") // a constant, so that partial indexes apply
	}
	if state.IsFinished() {
		s.and("finalized_at IS NOT NULL")
	}
	switch {
	case q.Kind == "":
		if !ordered && state != "" && q.Since.IsZero() && q.Until.IsZero() {
			s.and(byKind) // ours can count by kind without the table
		}
	case state == engine.Running: // there are few
		s.and("kind || '' = " + s.args.add(kindPrefix+q.Kind))
	case !ordered:
		if state != "" {
			s.and(byKind)
		}
		s.and("kind = " + s.args.add(kindPrefix+q.Kind))
	default:
		// A range, as the planner would drop a constant column from the order. The
		// position, if there is one, is one end of it.
		s.kind = s.args.add(kindPrefix + q.Kind)
		s.and(byKind)
		if q.After.ID == 0 || !q.Ascending() {
			s.and("kind >= " + s.kind)
		}
		if q.After.ID == 0 || q.Ascending() {
			s.and("kind <= " + s.kind)
		}
	}
}

// after selects what follows the previous page.
func (s *selection) after(q engine.Query) {
	if q.After.ID == 0 {
		return
	}
	var position []string
	if s.kind != "" {
		position = append(position, s.kind)
	}
	if s.time != "" {
		position = append(position, s.args.time(q.After.At))
	}
	position = append(position, s.args.add(q.After.ID))
	onward := "<"
	if q.Ascending() {
		onward = ">"
	}
	s.and(fmt.Sprintf("(%s) %s (%s)", strings.Join(s.order(), ", "), onward, strings.Join(position, ", ")))
}

func (s *selection) order() (columns []string) {
	if s.kind != "" {
		columns = append(columns, "kind")
	}
	if s.time != "" {
		columns = append(columns, s.time)
	}
	return append(columns, s.id)
}

func (s *selection) orderBy(q engine.Query) string {
	if q.Ascending() {
		return strings.Join(s.order(), ", ")
	}
	return strings.Join(s.order(), " DESC, ") + " DESC"
}

func (s *selection) and(condition string) { s.conditions = append(s.conditions, condition) }

func (s *selection) where() string { return strings.Join(s.conditions, " AND ") }

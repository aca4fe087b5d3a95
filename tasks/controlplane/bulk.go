package controlplane

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/retry/retry/tasks"
)

// A bulkAction changes all tasks that match a filter.
type bulkAction struct {
	verb string
	do   func(*tasks.Scheduler, context.Context, tasks.Filter) (int64, error)
	// each is the action that this is for one task, for each state to which it applies.
	each map[tasks.State]Action
}

var bulkActions = map[Action]bulkAction{
	RetryAll:   {"Retry", (*tasks.Scheduler).RetryAll, map[tasks.State]Action{tasks.Failed: Retry, tasks.Canceled: Retry, tasks.Waiting: RunNow}},
	CancelAll:  {"Cancel", (*tasks.Scheduler).CancelAll, map[tasks.State]Action{tasks.Waiting: Cancel, tasks.Running: Cancel}},
	DismissAll: {"Dismiss", (*tasks.Scheduler).DeleteAll, map[tasks.State]Action{tasks.Failed: Dismiss, tasks.Canceled: Dismiss}},
}

// A question comes before a bulk action. Its filter ends at the time of asking,
// so that the answer leaves alone the tasks that fail or arrive later.
type question struct {
	Count   int64  `json:"count"`
	Confirm string `json:"confirm"` // where to POST, relative to the question

	Action Action `json:"-"`
	Verb   string `json:"-"`
	Filter filter `json:"-"`
	Kind   kind   `json:"-"` // of the filter, or zero
}

func (p *plane) ask(action Action) view[question] {
	return func(r *http.Request) (question, error) {
		q, err := p.count(r, action)
		if err != nil {
			return q, err
		}
		answer := q.Filter.values()
		answer.Set("count", strconv.FormatInt(q.Count, 10))
		q.Confirm = address(string(action), answer)
		return q, nil
	}
}

// count checks the request for a bulk action, and counts the tasks that it means.
func (p *plane) count(r *http.Request, action Action) (q question, err error) {
	bulk := bulkActions[action]
	q = question{Action: action, Verb: bulk.verb}
	if q.Filter, err = parseFilter(r.URL.Query()); err != nil {
		return q, err
	}
	each, applies := bulk.each[q.Filter.State]
	if !applies {
		return q, fmt.Errorf("%w: for %s the state must be one of %v", tasks.ErrInvalid, action, slices.Sorted(maps.Keys(bulk.each)))
	}
	if err := p.authorize(r, each); err != nil {
		return q, err
	}
	if now := time.Now(); q.Filter.Until.IsZero() || r.Method == http.MethodGet && q.Filter.Until.After(now) {
		q.Filter.Until = now
	}

	kinds, err := p.kinds(r.Context())
	if err != nil {
		return q, err
	}
	q.Kind = findKind(kinds, q.Filter.Kind)
	q.Count, err = p.sched.Count(r.Context(), q.Filter.whole())
	return q, err
}

type bulkResult struct {
	Matched int64 `json:"matched"`
	Changed int64 `json:"changed"`
	// Unfinished means that the database failed or time ran out. The same request does the rest.
	Unfinished bool `json:"unfinished,omitempty"`
}

func (p *plane) confirm(action Action) view[bulkResult] {
	return func(r *http.Request) (bulkResult, error) {
		query := r.URL.Query()
		if query.Get("count") == "" || query.Get("until") == "" {
			return bulkResult{}, fmt.Errorf("%w: GET this address first, and POST to the confirm address of its answer", tasks.ErrInvalid)
		}
		agreed, err := number(query, "count", "")
		if err != nil {
			return bulkResult{}, err
		}
		q, err := p.count(r, action)
		if err != nil {
			return bulkResult{}, err
		}
		// Unfinished tasks pass between waiting and running all the time, so a few more are no surprise.
		if q.Count-agreed/10 > agreed {
			return bulkResult{}, fmt.Errorf("%w: %d tasks match now, and the question counted %d; nothing was changed, so ask again", tasks.ErrConflict, q.Count, agreed)
		}
		changed, err := bulkActions[action].do(p.sched, r.Context(), q.Filter.whole())
		if err != nil && changed > 0 {
			p.log(r, err)
			return bulkResult{q.Count, changed, true}, nil
		}
		return bulkResult{q.Count, changed, false}, err
	}
}

func (p *plane) pressConfirm(action Action) view[notice] {
	return func(r *http.Request) (notice, error) {
		switch done, err := p.confirm(action)(r); {
		case done.Unfinished:
			return newNotice("unfinished", commas(done.Changed), commas(done.Matched)), nil
		case done.Matched == 0 && done.Changed == 0:
			return newNotice("none-left"), err
		case done.Changed < done.Matched:
			return newNotice(string(action)+"-but", commas(done.Changed), commas(done.Matched)), err
		default:
			return newNotice(string(action), commas(done.Changed)), err
		}
	}
}

package tasks

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/retry/retry/tasks/engine"
)

const (
	defaultPageSize = 50
	maxPageSize     = 1000
)

// Filter selects the tasks that meet all of its conditions. A zero field is no
// condition.
type Filter struct {
	Kind  string
	Key   string
	State State

	// KeyContains is a part of the key, and ErrorContains of the last error's
	// message. Case does not matter, nor do spaces at either end.
	KeyContains, ErrorContains string
	// ErrorGroup is the name of one of [Scheduler.ErrorGroups].
	ErrorGroup string

	// Since and Until select the times t with Since <= t < Until. If State is a
	// finished one, t is when the task finished, and otherwise when it was enqueued.
	Since, Until time.Time

	Limit int    // the size of a page: 50 if zero, and at most 1,000
	After string // the Next of the previous page, with the same filter
}

// Page is part of a list of tasks.
type Page struct {
	Tasks []Info
	Next  string // empty on the last page; safe in a URL
}

// List returns a page of tasks, including those of kinds that s does not know.
// Waiting and running tasks are listed soonest due first, and finished ones
// latest finished first. Without a state, the latest enqueued comes first.
func (s *Scheduler) List(ctx context.Context, filter Filter) (Page, error) {
	q, err := filter.pageQuery()
	if err != nil {
		return Page{}, err
	}
	size := q.Limit
	q.Limit++ // the extra task shows whether there is a next page
	recs, err := s.engine.List(ctx, q)
	if err != nil {
		return Page{}, err
	}
	if len(recs) <= size {
		return Page{Tasks: infos(recs)}, nil
	}
	return Page{Tasks: infos(recs[:size]), Next: formatCursor(q.Position(recs[size-1]))}, nil
}

// Get returns the task with an ID, or [ErrNotFound].
func (s *Scheduler) Get(ctx context.Context, id int64) (Info, error) {
	rec, err := s.get(ctx, id)
	return infoOf(rec), err
}

func (s *Scheduler) get(ctx context.Context, id int64) (engine.Record, error) {
	if id > 0 {
		if rec, err := s.first(ctx, engine.Query{ID: id}); err != nil || rec.ID != 0 {
			return rec, err
		}
	}
	return engine.Record{}, fmt.Errorf("%w: no task has the ID %d", ErrNotFound, id)
}

// first returns the zero record if nothing matches.
func (s *Scheduler) first(ctx context.Context, q engine.Query) (engine.Record, error) {
	q.Limit = 1
	recs, err := s.engine.List(ctx, q)
	if len(recs) == 0 {
		return engine.Record{}, err
	}
	return recs[0], err
}

func (f Filter) pageQuery() (engine.Query, error) {
	q, err := f.query()
	if err != nil {
		return q, err
	}
	if q.Limit = cmp.Or(f.Limit, defaultPageSize); q.Limit < 0 || q.Limit > maxPageSize {
		return q, invalidf("the limit %d must be from 1 to %d", f.Limit, maxPageSize)
	}
	if f.After != "" {
		q.After, err = parseCursor(f.After)
	}
	return q, err
}

// query leaves out Limit and After.
func (f Filter) query() (engine.Query, error) {
	q := engine.Query{
		Kind: f.Kind, Key: f.Key, Since: f.Since, Until: f.Until, ErrorGroup: f.ErrorGroup,
		KeyContains: strings.TrimSpace(f.KeyContains), ErrorContains: strings.TrimSpace(f.ErrorContains),
	}
	switch state := f.state(); {
	case state == Finished:
		q.States = finishedStates
	case slices.Contains(allStates, state):
		q.States = []State{state}
	case state != "":
		return q, invalidf("the state %.40q must be waiting, running, succeeded, failed, canceled or finished", f.State)
	}
	for _, t := range []time.Time{f.Since, f.Until} {
		if t.Before(time.Time{}) || t.After(endOfTime) {
			return q, invalidf("the time %v must be from the year 1 to %s", t, endOfTime.Format(time.DateOnly))
		}
	}
	const maxErrorText = 2 * maxMessage // a stored message can be a little over its limit
	return q, cmp.Or(checkText("kind", q.Kind), checkText("key", q.Key), checkText("part of a key", q.KeyContains),
		checkTextUpTo(maxErrorText, "part of an error", q.ErrorContains), checkTextUpTo(maxErrorText, "error group", q.ErrorGroup))
}

func (f Filter) state() State { return State(strings.ToLower(strings.TrimSpace(string(f.State)))) }

// inStateOr returns f with the given state if it has none.
func (f Filter) inStateOr(state State) Filter {
	f.State = cmp.Or(f.state(), state)
	return f
}

const cursorTime = "20060102T150405.999999999"

func formatCursor(p engine.Position) string {
	return p.At.UTC().Format(cursorTime) + "_" + strconv.FormatInt(p.ID, 10)
}

func parseCursor(text string) (engine.Position, error) {
	atText, idText, _ := strings.Cut(text, "_")
	at, atErr := time.Parse(cursorTime, atText)
	id, idErr := strconv.ParseInt(idText, 10, 64)
	if atErr != nil || idErr != nil || id <= 0 {
		return engine.Position{}, invalidf("the cursor %.60q is not the Next of a page", text)
	}
	return engine.Position{At: at, ID: id}, nil
}

package tasks

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"
)

const (
	defaultPageSize = 50
	maxPageSize     = 1000
)

// Filter selects a page of tasks. A zero field selects everything.
type Filter struct {
	Kind  string
	Key   string
	State State
	Limit int    // 50 if zero, and at most 1,000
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
	q, err := filter.query()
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
	return Page{Tasks: infos(recs[:size]), Next: formatCursor(q.Position(recs[size-1].Info))}, nil
}

// Get returns the task with an ID, or [ErrNotFound].
func (s *Scheduler) Get(ctx context.Context, id int64) (Info, error) {
	if id > 0 {
		rec, err := s.first(ctx, Query{ID: id})
		if err != nil || rec.ID != 0 {
			return rec.Info, err
		}
	}
	return Info{}, fmt.Errorf("%w: no task has the ID %d", ErrNotFound, id)
}

// first returns the zero Record if nothing matches.
func (s *Scheduler) first(ctx context.Context, q Query) (Record, error) {
	q.Limit = 1
	recs, err := s.engine.List(ctx, q)
	if len(recs) == 0 {
		return Record{}, err
	}
	return recs[0], err
}

func (f Filter) query() (Query, error) {
	q := Query{Kind: f.Kind, Key: f.Key, Limit: cmp.Or(f.Limit, defaultPageSize)}
	if q.Limit < 0 || q.Limit > maxPageSize {
		return q, invalidf("the limit %d must be from 1 to %d", f.Limit, maxPageSize)
	}
	if err := cmp.Or(checkText("kind", f.Kind), checkText("key", f.Key)); err != nil {
		return q, err
	}
	switch state := State(strings.ToLower(strings.TrimSpace(string(f.State)))); state {
	case "":
	case Finished:
		q.States = finishedStates
	case Waiting, Running, Succeeded, Failed, Canceled:
		q.States = []State{state}
	default:
		return q, invalidf("the state %q must be waiting, running, succeeded, failed, canceled or finished", f.State)
	}
	var err error
	if f.After != "" {
		q.After, err = parseCursor(f.After)
	}
	return q, err
}

var finishedStates = []State{Succeeded, Failed, Canceled}

const cursorTime = "20060102T150405.999999999"

func formatCursor(p Position) string {
	return p.At.UTC().Format(cursorTime) + "_" + strconv.FormatInt(p.ID, 10)
}

func parseCursor(text string) (Position, error) {
	atText, idText, _ := strings.Cut(text, "_")
	at, atErr := time.Parse(cursorTime, atText)
	id, idErr := strconv.ParseInt(idText, 10, 64)
	if atErr != nil || idErr != nil || id <= 0 {
		return Position{}, invalidf("the cursor %.60q is not the Next of a page", text)
	}
	return Position{at, id}, nil
}

func infos(recs []Record) []Info {
	out := make([]Info, len(recs))
	for i := range recs {
		out[i] = recs[i].Info
	}
	return out
}

package controlplane

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"

	"github.com/retry/retry/tasks"
)

type list struct {
	Tasks    []task `json:"tasks"`
	Next     string `json:"next,omitempty"`
	Total    *int64 `json:"total,omitempty"`    // nil if counting takes too long
	Numbered *task  `json:"numbered,omitempty"` // the task whose ID was searched for

	Filter filter `json:"-"`
	Name   string `json:"-"` // tells apart the lists on one page
}

func (p *plane) list(r *http.Request) (list, error) {
	f, err := parseFilter(r.URL.Query())
	if err != nil {
		return list{}, err
	}
	numbered, err := p.numbered(r, f.KeyContains)
	if err != nil {
		return list{}, err
	}
	if numbered != nil && strings.HasPrefix(f.KeyContains, "#") { // #12 means only the number, so no keys are searched
		return list{Tasks: []task{}, Numbered: numbered, Filter: f}, nil
	}

	l, err := p.find(r, f)
	// Spaces around a key are nearly always a slip in pasting, but may be real.
	if key := strings.TrimSpace(f.Key); err == nil && len(l.Tasks) == 0 && key != f.Key {
		f.Key = key
		l, err = p.find(r, f)
	}
	l.Numbered = numbered
	return l, err
}

func (p *plane) totaledList(r *http.Request) (list, error) {
	l, err := p.list(r)
	if err == nil {
		l.Total, err = p.total(r, l)
	}
	return l, err
}

// find returns a page of the tasks that f selects.
func (p *plane) find(r *http.Request, f filter) (list, error) {
	found, err := p.sched.List(r.Context(), tasks.Filter(f))
	l := list{Tasks: make([]task, len(found.Tasks)), Next: found.Next, Filter: f, Name: cmp.Or(string(f.State), "any")}
	withPayloads := p.allow(r, ViewPayloads)
	for i, info := range found.Tasks {
		l.Tasks[i] = newTask(info, withPayloads)
	}
	return l, err
}

// numbered returns the task that a search such as 12 or #12 names, or nil.
func (p *plane) numbered(r *http.Request, search string) (*task, error) {
	id, _ := strconv.ParseInt(strings.TrimSpace(strings.TrimPrefix(search, "#")), 10, 64) // 0 is no task's ID
	switch t, err := p.taskWithID(r, id); {
	case errors.Is(err, tasks.ErrNotFound):
		return nil, nil
	case err != nil:
		return nil, err
	default:
		return &t, nil
	}
}

// total is nil if counting takes too long. A person who opens a page waits only
// briefly, and its script then asks again, and waits as long as the API does.
func (p *plane) total(r *http.Request, l list) (*int64, error) {
	if l.Next == "" && l.Filter.After == "" {
		return new(int64(len(l.Tasks))), nil
	}
	wait := timeout
	if strings.Contains(r.Header.Get("Accept"), "text/html") {
		wait = countWait
	}
	ctx, cancel := context.WithTimeout(r.Context(), wait)
	defer cancel()
	switch n, err := p.sched.Count(ctx, l.Filter.whole()); {
	case err == nil:
		return &n, nil
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return nil, nil
	default:
		return nil, err
	}
}

type listPage struct {
	List  list
	Kinds []kind
	Kind  kind // the one that is listed, or zero
}

func (p *plane) listPage(r *http.Request) (page listPage, err error) {
	if page.Kinds, err = p.kinds(r.Context()); err != nil {
		return page, err
	}
	if page.List, err = p.list(r); err != nil {
		return page, err
	}
	if err := p.addSuccessors(r.Context(), page.List.Tasks); err != nil {
		return page, err
	}
	page.Kind = findKind(page.Kinds, page.List.Filter.Kind)
	page.List.Total, err = p.total(r, page.List) // last, as it may use up the time
	return page, err
}

// IsCounting reports whether the page lacks its total.
func (page listPage) IsCounting() bool { return page.List.Total == nil }

// ByNumber returns a list of the numbered task alone.
func (l list) ByNumber() list { return list{Tasks: []task{*l.Numbered}, Name: "numbered"} }

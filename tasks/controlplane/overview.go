package controlplane

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/retry/retry/tasks"
)

const (
	// groupsPerKind is how many of a kind's errors the overview shows for each state.
	groupsPerKind = 5
	// maxGroups is how many errors api/errors lists.
	maxGroups = 1000
	// countWait is how long a page waits for counts before it goes without.
	countWait = 500 * time.Millisecond
)

type overview struct {
	Kinds    []kind
	Troubled int // how many of the first Kinds need attention
	Counts   reading[counts]
	Groups   reading[[]errorGroup]
	Sections []section
}

type section struct {
	Title, Empty string
	List         list
}

func (p *plane) overview(r *http.Request) (o overview, err error) {
	if o.Kinds, err = p.assessedKinds(r.Context()); err != nil {
		return o, err
	}
	var troubled, healthy []kind
	for _, k := range o.Kinds {
		if k.NeedsAttention() {
			troubled = append(troubled, k)
		} else {
			healthy = append(healthy, k)
		}
	}
	o.Troubled, o.Kinds = len(troubled), slices.Concat(troubled, healthy)

	for _, s := range []section{
		{"Running", "Nothing is running.", list{Filter: filter{State: tasks.Running, Limit: 5}}},
		{"Forthcoming", "Nothing is waiting.", list{Filter: filter{State: tasks.Waiting, Limit: 5}}},
		{"Finished", "Nothing has finished yet.", list{Filter: filter{State: tasks.Finished, Limit: 5}}},
	} {
		if s.List, err = p.find(r, s.List.Filter); err != nil {
			return o, err
		}
		if err := p.addSuccessors(r.Context(), s.List.Tasks); err != nil {
			return o, err
		}
		o.Sections = append(o.Sections, s)
	}

	ctx, cancel := context.WithTimeout(r.Context(), countWait)
	defer cancel()
	var countsErr, groupsErr error
	o.Counts, countsErr = p.counts.get(ctx)
	o.Groups, groupsErr = p.groups.get(ctx)
	addCounts(o.Kinds, o.Counts.Value)
	if err := cmp.Or(countsErr, groupsErr); !errors.Is(err, context.DeadlineExceeded) {
		return o, err
	}
	return o, nil
}

// IsCounting reports whether the page lacks counts, or has them from before a change.
func (o overview) IsCounting() bool { return !o.Counts.Fresh || !o.Groups.Fresh }

// Count returns the number of tasks of all kinds in a state.
func (o overview) Count(state tasks.State) (n int64) {
	for _, k := range o.Kinds {
		n += k.Tasks[state]
	}
	return n
}

// An errorGroup is the tasks of a filter whose last errors are alike.
type errorGroup struct {
	Name  string `json:"group"`
	Count int64  `json:"count"`

	Filter filter `json:"-"` // selects them
}

func (p *plane) errorGroups(r *http.Request) ([]errorGroup, error) {
	f, err := parseFilter(r.URL.Query())
	if err != nil {
		return nil, err
	}
	return p.group(r.Context(), f, maxGroups)
}

// group returns the largest groups among the tasks that f selects.
func (p *plane) group(ctx context.Context, f filter, most int) ([]errorGroup, error) {
	found, err := p.sched.ErrorGroups(ctx, f.whole())
	groups := []errorGroup{}
	for _, g := range found {
		if f.ErrorGroup = g.Name; g.Name != "" && len(groups) < most {
			groups = append(groups, errorGroup{g.Name, g.Count, f})
		}
	}
	return groups, err
}

// commonErrors groups the failed tasks of each kind. A kind that is failing now
// may have given up on none yet, so its waiting tasks are grouped too. The
// errors of such kinds come first.
func (p *plane) commonErrors(ctx context.Context) ([]errorGroup, error) {
	kinds, err := p.assessedKinds(ctx)
	if err != nil {
		return nil, err
	}
	var present, past []errorGroup
	for _, k := range kinds {
		into, states := &past, []tasks.State{tasks.Failed}
		if k.Failing || k.Health == down {
			into, states = &present, []tasks.State{tasks.Failed, tasks.Waiting}
		}
		for _, state := range states {
			groups, err := p.group(ctx, filter{Kind: k.Name, State: state}, groupsPerKind)
			if err != nil {
				return nil, err
			}
			*into = append(*into, groups...)
		}
	}
	largestFirst := func(a, b errorGroup) int { return cmp.Compare(b.Count, a.Count) }
	slices.SortStableFunc(present, largestFirst)
	slices.SortStableFunc(past, largestFirst)
	return append(present, past...), nil
}

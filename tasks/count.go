package tasks

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/retry/retry/tasks/engine"
)

// Count returns how many tasks match a filter, on all of its pages.
func (s *Scheduler) Count(ctx context.Context, filter Filter) (int64, error) {
	counts, err := s.count(ctx, filter, engine.Together)
	return counts[""], err
}

// Counts returns the number of tasks of each kind in each state, including the
// kinds that s does not know. A count of zero is left out.
func (s *Scheduler) Counts(ctx context.Context) (map[string]map[State]int64, error) {
	all := map[string]map[State]int64{}
	for _, state := range allStates {
		counts, err := s.count(ctx, Filter{State: state}, engine.ByKind)
		if err != nil {
			return nil, err
		}
		for kind, n := range counts {
			if all[kind] == nil {
				all[kind] = map[State]int64{}
			}
			all[kind][state] = n
		}
	}
	return all, nil
}

// ErrorGroup stands for the tasks whose last errors differ only in particulars.
type ErrorGroup struct {
	// Name is the first line of their message, with # for each number, ID and mail
	// address. Status codes are kept. As [Filter.ErrorGroup] it selects these tasks.
	Name  string
	Count int64
}

// ErrorGroups groups the tasks that match a filter by their last error, largest
// group first. Without a state it looks at failed tasks.
func (s *Scheduler) ErrorGroups(ctx context.Context, filter Filter) ([]ErrorGroup, error) {
	counts, err := s.count(ctx, filter.inStateOr(Failed), engine.ByErrorGroup)
	var groups []ErrorGroup
	for name, n := range counts {
		if name != "" {
			groups = append(groups, ErrorGroup{name, n})
		}
	}
	slices.SortFunc(groups, func(a, b ErrorGroup) int { return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Name, b.Name)) })
	return groups, err
}

// count leaves out the groups without tasks.
func (s *Scheduler) count(ctx context.Context, filter Filter, by engine.Grouping) (map[string]int64, error) {
	q, err := filter.query()
	if err != nil {
		return nil, err
	}
	counts, err := s.engine.Count(ctx, q, by)
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(counts, func(_ string, n int64) bool { return n == 0 })
	return counts, nil
}

package tasks

import (
	"context"
	"slices"

	"github.com/retry/retry/tasks/engine"
)

// RetryAll calls [Scheduler.Retry] on every task that matches a filter, and
// returns how many will run. It passes over ticks, and tasks that have a
// [Scheduler.Successor]. The state is Failed unless the filter says Canceled, or
// Waiting, which cuts short the waits of the tasks that await a retry.
//
// Like [Scheduler.CancelAll] and [Scheduler.DeleteAll] it works in short steps,
// beside running workers. After an error the count says how far it got, and the
// call can be repeated. The filter must have no Limit or After.
func (s *Scheduler) RetryAll(ctx context.Context, filter Filter) (int64, error) {
	q, err := filter.inStateOr(Failed).bulkQuery("RetryAll", Failed, Canceled, Waiting)
	if err != nil {
		return 0, err
	}
	return s.engine.Apply(ctx, engine.Retry, q)
}

// CancelAll calls [Scheduler.Cancel] on every task that matches a filter, and
// returns how many there were. The state is Waiting unless the filter says Running.
func (s *Scheduler) CancelAll(ctx context.Context, filter Filter) (int64, error) {
	q, err := filter.inStateOr(Waiting).bulkQuery("CancelAll", Waiting, Running)
	if err != nil {
		return 0, err
	}
	n, err := s.engine.Apply(ctx, engine.Cancel, q)
	if err != nil || q.Key != "" && q.Key != tickKey {
		return n, err
	}

	// Ticks are listed in one go, or the list would reach their successors too.
	q.Key, q.Limit = tickKey, maxTicks
	ticks, err := s.engine.List(ctx, q)
	for _, tick := range ticks {
		if err := s.cancel(ctx, tick); err == nil {
			n++
		} else if !settled(err) {
			return n, err
		}
	}
	return n, err
}

// DeleteAll removes every task that matches a filter, and returns how many there
// were. The filter must have a finished state.
func (s *Scheduler) DeleteAll(ctx context.Context, filter Filter) (int64, error) {
	q, err := filter.bulkQuery("DeleteAll", Succeeded, Failed, Canceled, Finished)
	if err != nil {
		return 0, err
	}
	return s.engine.Apply(ctx, engine.Delete, q)
}

func (f Filter) bulkQuery(method string, allowed ...State) (engine.Query, error) {
	if f.Limit != 0 || f.After != "" {
		return engine.Query{}, invalidf("%s acts on all that match, so the filter must have no Limit or After", method)
	}
	if !slices.Contains(allowed, f.state()) {
		return engine.Query{}, invalidf("%s needs one of the states %s, not %.40q", method, allowed, f.State)
	}
	return f.query()
}

package enginetest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/tasks"
)

// failWithNote fails for good with the order's note, or succeeds if it has none.
func failWithNote(_ context.Context, o order) error {
	if o.Note == "" {
		return nil
	}
	return retry.Permanent(errors.New(o.Note))
}

// finish enqueues orders, and returns them once they have run.
func (f *fixture) finish(sched *tasks.Scheduler, kind *tasks.Task[order], orders ...order) []tasks.Info {
	f.t.Helper()
	finished, err := kind.EnqueueMany(f.ctx, orders)
	f.NoError(err)
	f.NoError(sched.RunDue(f.ctx))
	for i, task := range finished {
		finished[i] = f.get(task.ID)
		f.True(finished[i].State.IsFinished())
	}
	return finished
}

// changes checks how many tasks a change in bulk reports.
func (f *fixture) changes(want int, change func(context.Context, tasks.Filter) (int64, error), filter tasks.Filter) {
	f.t.Helper()
	n, err := change(f.ctx, filter)
	f.NoError(err)
	f.EqualValues(want, n, "%+v", filter)
}

// instant returns a time after all that has happened, and before all that will,
// even for an engine that keeps whole milliseconds.
func instant() time.Time {
	time.Sleep(3 * time.Millisecond)
	defer time.Sleep(3 * time.Millisecond)
	return time.Now()
}

var searchCases = map[string]func(*fixture){
	"parts of keys and errors match in any case, and nothing is a wildcard": func(f *fixture) {
		sched, orders := f.node(failWithNote)
		got := ids(f.finish(sched, orders,
			order{"Äpfel-1", "Größe ÜBER 100%"}, order{"a_b*[c]?", `it's a \ "quote"`}, order{"axb", "1000 over"}, order{"fine", ""}))
		for filter, want := range map[tasks.Filter][]int64{
			{KeyContains: " äPFEL "}:                         {got[0]},
			{KeyContains: "a_b"}:                             {got[1]},
			{KeyContains: "*[C]?"}:                           {got[1]},
			{KeyContains: "%"}:                               nil,
			{KeyContains: "a*"}:                              nil,
			{KeyContains: "B", State: tasks.Failed}:          {got[1], got[2]},
			{KeyContains: "F", State: tasks.Succeeded}:       {got[3]},
			{ErrorContains: "über"}:                          {got[0]},
			{ErrorContains: "100%"}:                          {got[0]},
			{ErrorContains: "100", Kind: "order"}:            {got[0], got[2]},
			{ErrorContains: `'S A \ "`}:                      {got[1]},
			{ErrorContains: "message"}:                       nil,
			{ErrorContains: "100", Key: "axb"}:               {got[2]},
			{ErrorContains: "100", KeyContains: "1"}:         {got[0]},
			{ErrorContains: "100", State: tasks.Finished}:    {got[0], got[2]},
			{ErrorContains: "100", State: tasks.Waiting}:     nil,
			{ErrorGroup: "# over"}:                           {got[2]},
			{ErrorGroup: "over"}:                             nil,
			{Kind: "order", Key: "axb", State: tasks.Failed}: {got[2]},
		} {
			f.EqualValues(len(want), f.count(filter), "%+v", filter)
			filter.Limit = 1
			f.ElementsMatch(want, ids(f.all(filter)), "%+v", filter)
		}
	},

	"only the last error counts, and like errors form a group": func(f *fixture) {
		sched, orders := f.node(func(ctx context.Context, o order) error {
			if tasks.Attempt(ctx) == 1 {
				return errBusy
			}
			return fmt.Errorf("order %s: %s", o.Ref, o.Note)
		}, attempts(2, 0))
		_, err := orders.EnqueueMany(f.ctx, []order{{"A-1", "status 503"}, {"A-22", "status 503"}, {"A-3", "status 404"}})
		f.NoError(err)
		f.ok(orders.EnqueueAfter(f.ctx, order{}, time.Hour))
		f.start(sched)
		f.awaitCount(tasks.Failed, 3)

		groups, err := sched.ErrorGroups(f.ctx, tasks.Filter{Kind: "order"})
		f.NoError(err)
		f.Equal([]tasks.ErrorGroup{{Name: "order #: status 503", Count: 2}, {Name: "order #: status 404", Count: 1}}, groups)
		f.EqualValues(2, f.count(tasks.Filter{ErrorGroup: groups[0].Name}))
		f.Zero(f.count(tasks.Filter{ErrorContains: errBusy.Error()}))
		groups, err = sched.ErrorGroups(f.ctx, tasks.Filter{State: tasks.Waiting})
		f.NoError(err)
		f.Empty(groups)
	},

	"times select by the finish of finished tasks, and else by the enqueue": func(f *fixture) {
		sched, orders := f.node(succeed)
		ran, early := f.ok(orders.Enqueue(f.ctx, order{})), f.ok(orders.EnqueueAfter(f.ctx, order{}, time.Hour))
		middle := instant()
		late := f.ok(orders.EnqueueAfter(f.ctx, order{}, time.Hour))
		f.NoError(sched.RunDue(f.ctx))
		finished := f.get(ran.ID).FinishedAt
		for filter, want := range map[tasks.Filter][]int64{
			{Until: middle}:                           {ran.ID, early.ID},
			{Since: middle}:                           {late.ID},
			{Until: middle, State: tasks.Waiting}:     {early.ID},
			{Since: middle, State: tasks.Waiting}:     {late.ID},
			{Until: middle, State: tasks.Finished}:    nil,
			{Since: finished, State: tasks.Succeeded}: {ran.ID},
			{Until: finished, State: tasks.Succeeded}: nil,
			{Since: middle.In(time.FixedZone("east", 5*3600)), Until: middle.Add(time.Hour)}: {late.ID},
		} {
			f.ElementsMatch(want, ids(f.all(filter)), "%+v", filter)
			f.EqualValues(len(want), f.count(filter), "%+v", filter)
		}
	},
}

var bulkCases = map[string]func(*fixture){
	"retry all runs each task that matches once, beside the workers": func(f *fixture) {
		const n = 2500
		var runs [n]atomic.Int32
		sched := f.scheduler(tasks.WithLogger(slog.New(slog.DiscardHandler)))
		numbers := tasks.Register(sched, "number", func(_ context.Context, i int) error {
			runs[i].Add(1)
			return retry.Permanent(errors.New([]string{"refused", "timeout"}[min(i%10, 1)]))
		})
		reqs := make([]int, n)
		for i := range reqs {
			reqs[i] = i
		}
		_, err := numbers.EnqueueMany(f.ctx, reqs)
		f.NoError(err)
		f.start(sched)
		f.awaitCount(tasks.Failed, n)

		f.changes(0, sched.RetryAll, tasks.Filter{Kind: "other"})
		f.changes(n/10*9, sched.RetryAll, tasks.Filter{ErrorContains: "timeout"})
		f.awaitCount(tasks.Failed, n)
		for i := range runs {
			f.EqualValues(1+min(i%10, 1), runs[i].Load(), "task %d", i)
		}
	},

	"retry all cuts short the wait for a retry, but not a delay": func(f *fixture) {
		sched, orders := f.node(failOnce, attempts(2, time.Hour))
		retrying, delayed := f.ok(orders.Enqueue(f.ctx, order{})), f.ok(orders.EnqueueAfter(f.ctx, order{}, time.Hour))
		f.start(sched)
		f.await(retrying.ID, tasks.Waiting, 1)
		f.changes(1, sched.RetryAll, tasks.Filter{State: tasks.Waiting})
		f.await(retrying.ID, tasks.Succeeded, 2)
		f.Equal(delayed, f.get(delayed.ID))
	},

	"a task whose key was reused never runs again, even once the newer one is deleted": func(f *fixture) {
		sched, orders := f.node(failWithNote)
		failed := f.finish(sched, orders, order{"A", "no"}, order{"B", "no"})
		newer := f.finish(sched, orders, order{Ref: "A"})[0]
		check := func() {
			f.Equal([]int64{newer.ID, 0}, []int64{f.successor(failed[0]), f.successor(failed[1])})
			f.ErrorIs(sched.Retry(f.ctx, failed[0].ID), tasks.ErrConflict)
			f.changes(0, sched.RetryAll, tasks.Filter{Key: "A"})
		}
		check()
		f.NoError(sched.Delete(f.ctx, newer.ID))
		check()
		f.changes(1, sched.RetryAll, tasks.Filter{})
		f.NoError(sched.Delete(f.ctx, failed[0].ID))
	},

	"a failure outlasts the success that took its key, and stays superseded": func(f *fixture) {
		sched := f.scheduler(tasks.WithFailedRetention(time.Hour, 10), tasks.WithRetention(200*time.Millisecond, 10))
		orders := tasks.Register(sched, "order", failWithNote)
		failed := f.finish(sched, orders, order{"A", "no"})[0]
		newer := f.ok(orders.Enqueue(f.ctx, order{Ref: "A"}))
		f.start(sched)
		f.until("the success is deleted", func() bool { return f.count(tasks.Filter{}) == 1 })
		f.Equal(failed, f.get(failed.ID))
		f.Equal(newer.ID, f.successor(failed))
		f.changes(0, sched.RetryAll, tasks.Filter{})
	},

	"cancel all ends waiting tasks, and retry all brings them back": func(f *fixture) {
		sched, orders := f.node(succeed)
		reqs := make([]order, 2500)
		for i := range reqs {
			reqs[i].Ref = strconv.Itoa(i)
		}
		_, err := orders.EnqueueMany(f.ctx, reqs)
		f.NoError(err)
		asked := instant()
		f.ok(orders.Enqueue(f.ctx, order{Ref: "later"}))

		f.changes(2500, sched.CancelAll, tasks.Filter{Until: asked})
		f.changes(0, sched.CancelAll, tasks.Filter{Until: asked})
		f.EqualValues(2500, f.count(tasks.Filter{State: tasks.Canceled}))
		f.False(f.ok(orders.Enqueue(f.ctx, order{Ref: "7"})).Duplicate)

		f.changes(2499, sched.RetryAll, tasks.Filter{State: tasks.Canceled})
		f.True(f.ok(orders.Enqueue(f.ctx, order{Ref: "8"})).Duplicate)
		f.NoError(sched.RunDue(f.ctx))
		f.EqualValues(2501, f.count(tasks.Filter{State: tasks.Succeeded}))
	},

	"cancel all reaches running handlers": func(f *fixture) {
		block := newBlocker()
		sched, orders := f.node(block.handle)
		f.enqueue(orders, 3)
		f.start(sched)
		for range 3 {
			receive(f, block.started)
		}
		f.changes(0, sched.CancelAll, tasks.Filter{})
		f.changes(3, f.scheduler().CancelAll, tasks.Filter{State: tasks.Running})
		f.awaitCount(tasks.Canceled, 3)
		f.ErrorIs(receive(f, block.cause), tasks.ErrCanceled)
	},

	"delete removes finished tasks only": func(f *fixture) {
		sched, orders := f.node(failWithNote)
		finished := f.finish(sched, orders, order{}, order{}, order{Note: "a"}, order{Note: "b"}, order{Note: "b"})
		waiting := f.ok(orders.Enqueue(f.ctx, order{}))
		f.ErrorIs(sched.Delete(f.ctx, waiting.ID), tasks.ErrConflict)
		f.NoError(sched.Delete(f.ctx, finished[0].ID))
		f.ErrorIs(sched.Delete(f.ctx, finished[0].ID), tasks.ErrNotFound)
		f.ErrorIs(sched.Delete(f.ctx, 0), tasks.ErrNotFound)
		f.changes(2, sched.DeleteAll, tasks.Filter{State: tasks.Failed, ErrorGroup: "b"})
		f.changes(2, sched.DeleteAll, tasks.Filter{State: tasks.Finished})
		f.Equal([]tasks.Info{waiting}, f.all(tasks.Filter{}))
	},
}

func (f *fixture) successor(task tasks.Info) int64 {
	f.t.Helper()
	id, err := f.scheduler().Successor(f.ctx, task)
	f.NoError(err)
	return id
}

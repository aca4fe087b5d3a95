package enginetest

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/tasks"
)

var listCases = map[string]func(*fixture){
	"every filter pages through its tasks in order": func(f *fixture) {
		handler := func(_ context.Context, o order) error {
			switch o.Note {
			case "reject":
				return retry.Permanent(errBusy)
			case "retry":
				return errBusy
			}
			return nil
		}
		sched, orders := f.node(handler, attempts(2, time.Hour))
		kinds := []*tasks.Task[order]{orders, tasks.Register(sched, "other", handler, attempts(2, time.Hour))}

		// Each key gets a history of canceled tasks, and then one that runs or waits.
		later := time.Now().Add(time.Hour)
		for i := range 60 {
			at := later.Add(time.Duration(i*7%5-2) * time.Minute)
			if i >= 48 {
				at = time.Now()
			}
			f.ok(kinds[i%2].Replace(f.ctx, order{strconv.Itoa(i / 2 % 10), []string{"", "reject", "retry"}[i%3]}, at))
		}
		stop := f.start(sched)
		f.awaitCount(tasks.Finished, 48)
		f.until("nothing is due", func() bool {
			return f.all(tasks.Filter{State: tasks.Waiting})[0].DueAt.After(time.Now())
		})
		stop()

		everything := f.all(tasks.Filter{Limit: 1000})
		f.Len(everything, 60)
		for _, state := range []tasks.State{"", tasks.Waiting, tasks.Running, tasks.Succeeded, tasks.Failed, tasks.Canceled, tasks.Finished} {
			for _, kind := range []string{"", "order", "missing"} {
				for _, key := range []string{"", "1", "5"} {
					filter := tasks.Filter{Kind: kind, Key: key, State: state, Limit: 3}
					want := expected(everything, filter)
					f.Equal(want, ids(f.all(filter)), "%+v", filter)
					f.EqualValues(len(want), f.count(filter), "%+v", filter)
				}
			}
		}
	},

	"retention limits the count in each state": func(f *fixture) {
		sched := f.scheduler(tasks.WithRetention(time.Hour, 5))
		good, bad := tasks.Register(sched, "good", succeed), tasks.Register(sched, "bad", fail, attempts(1, 0))
		f.start(sched)
		failed := f.await(f.ok(bad.Enqueue(f.ctx, order{})).ID, tasks.Failed, 1)
		_, err := good.EnqueueMany(f.ctx, make([]order, 30))
		f.NoError(err)
		f.until("six tasks are left", func() bool { return len(f.all(tasks.Filter{})) == 6 })
		f.Equal(failed, f.get(failed.ID))

		kinds, err := sched.Kinds(f.ctx)
		f.NoError(err)
		f.EqualValues(30, kinds[1].Succeeded, "totals outlast their tasks")
	},

	"retention limits the age of finished tasks only": func(f *fixture) {
		sched := f.scheduler(tasks.WithRetention(200*time.Millisecond, 1000))
		orders := tasks.Register(sched, "order", succeed)
		waiting := f.ok(orders.EnqueueAfter(f.ctx, order{}, time.Hour))
		f.ok(orders.Enqueue(f.ctx, order{Ref: "A"}))
		f.start(sched)
		f.until("one task is left", func() bool { return slices.Equal(ids(f.all(tasks.Filter{})), []int64{waiting.ID}) })
		_, err := orders.Find(f.ctx, "A")
		f.ErrorIs(err, tasks.ErrNotFound)
	},

	"kinds show their totals and next run": func(f *fixture) {
		sched, orders := f.node(func(ctx context.Context, _ order) error {
			time.Sleep(20 * time.Millisecond)
			if tasks.Attempt(ctx) < 3 {
				return errBusy
			}
			return nil
		}, attempts(3, 0))
		f.ok(orders.EnqueueAfter(f.ctx, order{}, 2*time.Hour))
		next := f.ok(orders.EnqueueAfter(f.ctx, order{}, time.Hour))
		stop := f.start(sched)
		f.await(f.ok(orders.Enqueue(f.ctx, order{})).ID, tasks.Succeeded, 3)
		stop()

		observer, _ := f.node(nil)
		kinds, err := observer.Kinds(f.ctx)
		f.NoError(err)
		f.Len(kinds, 1)
		f.Equal([]int64{1, 2, next.ID}, []int64{kinds[0].Succeeded, kinds[0].Failed, kinds[0].NextID})
		f.JSONEq(`{"Ref":"","Note":""}`, string(kinds[0].Blank))
		f.Equal(next.DueAt, kinds[0].NextRun)
		f.GreaterOrEqual(kinds[0].MeanDuration(), 19*time.Millisecond)
	},
}

// expected filters and sorts the slow way.
func expected(everything []tasks.Info, filter tasks.Filter) []int64 {
	found := slices.DeleteFunc(slices.Clone(everything), func(task tasks.Info) bool {
		inState := filter.State == "" || filter.State == task.State || filter.State == tasks.Finished && task.State.IsFinished()
		return !inState || filter.Kind != "" && filter.Kind != task.Kind || filter.Key != "" && filter.Key != task.Key
	})
	slices.SortFunc(found, func(a, b tasks.Info) int { return int(b.ID - a.ID) })
	if filter.State.IsFinished() {
		slices.SortStableFunc(found, func(a, b tasks.Info) int { return b.FinishedAt.Compare(a.FinishedAt) })
	} else if filter.State != "" {
		slices.Reverse(found)
		slices.SortStableFunc(found, func(a, b tasks.Info) int { return a.DueAt.Compare(b.DueAt) })
	}
	return ids(found)
}

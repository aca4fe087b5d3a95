package enginetest

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/retry/retry/tasks"
)

func tick(context.Context) error { return nil }

func (f *fixture) periodic(every time.Duration, handler func(context.Context) error, opts ...tasks.KindOption) *tasks.Scheduler {
	sched := f.scheduler()
	tasks.Periodic(sched, "report", tasks.Every(every), handler, opts...)
	return sched
}

// nextTick returns the waiting tick, once it is not the one with the ID other.
func (f *fixture) nextTick(other int64) tasks.Info {
	f.t.Helper()
	var waiting []tasks.Info
	f.until("a new tick waits", func() bool {
		waiting = f.all(tasks.Filter{Kind: "report", State: tasks.Waiting})
		return len(waiting) == 1 && waiting[0].ID != other
	})
	return waiting[0]
}

var periodicCases = map[string]func(*fixture){
	"each tick runs once across nodes and never overlaps": func(f *fixture) {
		const period = 50 * time.Millisecond
		var active, overlaps, runs atomic.Int32
		var stops []func()
		for range 3 {
			stops = append(stops, f.start(f.periodic(period, func(context.Context) error {
				if active.Add(1) > 1 {
					overlaps.Add(1)
				}
				defer active.Add(-1)
				time.Sleep(time.Duration(runs.Add(1)%2) * 2 * period)
				return nil
			})))
		}
		f.until("ten ticks have run", func() bool { return runs.Load() >= 10 })
		for _, stop := range stops {
			stop()
		}
		f.Zero(overlaps.Load())
		ticks := f.all(tasks.Filter{})
		f.Len(ticks, int(runs.Load())+1)
		for i, earlier := range ticks[1:] {
			f.GreaterOrEqual(ticks[i].DueAt.Sub(earlier.DueAt), period)
		}
	},

	"a tick that gives up or panics does not end the series": func(f *fixture) {
		var runs atomic.Int32
		stop := f.start(f.periodic(20*time.Millisecond, func(context.Context) error {
			switch runs.Add(1) {
			case 1, 2:
				return errBusy
			case 3, 4:
				panic("boom")
			}
			return nil
		}, attempts(2, 0)))
		f.until("a tick has succeeded", func() bool { return runs.Load() >= 5 })
		stop()
		ticks := f.all(tasks.Filter{})
		slices.Reverse(ticks)
		f.Equal([]tasks.State{tasks.Failed, tasks.Failed, tasks.Succeeded}, []tasks.State{ticks[0].State, ticks[1].State, ticks[2].State})
		f.Equal([]int{2, 2, 1}, []int{ticks[0].Attempts, ticks[1].Attempts, ticks[2].Attempts})
		f.Equal("panic: boom", ticks[1].Errors[1].Message)
	},

	"missed ticks collapse into one": func(f *fixture) {
		const period = 100 * time.Millisecond
		sched := f.periodic(period, tick)
		stop := f.start(sched)
		f.until("a tick has run", func() bool { return len(f.all(tasks.Filter{})) > 1 })
		stop()
		missed := f.nextTick(0)
		time.Sleep(5 * period)

		restart := time.Now()
		f.start(sched)
		f.await(missed.ID, tasks.Succeeded, 1)
		for _, later := range f.all(tasks.Filter{}) {
			f.True(later.ID <= missed.ID || later.DueAt.Sub(restart) >= period)
		}
	},

	"a restart keeps the next tick, and a new schedule moves it": func(f *fixture) {
		stop := f.start(f.periodic(time.Hour, tick))
		hourly := f.nextTick(0)
		f.True(hourly.IsPeriodic())
		stop()

		sched := f.periodic(time.Hour, tick)
		probe := tasks.Register(sched, "probe", succeed)
		stop = f.start(sched)
		f.await(f.ok(probe.Enqueue(f.ctx, order{})).ID, tasks.Succeeded, 1)
		f.Equal(hourly, f.nextTick(0))
		stop()

		f.start(f.periodic(3*time.Hour, tick))
		f.WithinDuration(hourly.DueAt.Add(2*time.Hour), f.nextTick(hourly.ID).DueAt, 2*time.Millisecond)
	},

	"a removed schedule ends, and keeps its time if another node has it": func(f *fixture) {
		owner := f.periodic(time.Hour, tick)
		stop := f.start(owner)
		planned := f.nextTick(0)
		stop()

		without, _ := f.node(succeed)
		f.start(without)
		f.await(planned.ID, tasks.Canceled, 0)
		f.Empty(f.all(tasks.Filter{State: tasks.Waiting}))

		f.start(owner)
		f.Equal(planned.DueAt, f.nextTick(planned.ID).DueAt)
	},

	"an operator can run, retry and skip a tick": func(f *fixture) {
		sched := f.periodic(time.Hour, func(context.Context) error { return errBusy }, attempts(1, 0))
		f.start(sched)
		first := f.nextTick(0)
		f.NoError(sched.RunNow(f.ctx, first.ID))
		f.await(first.ID, tasks.Failed, 1)

		second := f.nextTick(first.ID)
		f.Zero(f.successor(f.get(first.ID)))
		f.changes(0, sched.RetryAll, tasks.Filter{})
		f.NoError(sched.Retry(f.ctx, first.ID))
		f.ErrorIs(sched.Retry(f.ctx, first.ID), tasks.ErrConflict)
		f.await(second.ID, tasks.Failed, 1)

		third := f.nextTick(second.ID)
		f.ErrorIs(sched.Retry(f.ctx, first.ID), tasks.ErrConflict)
		f.Equal(third.ID, f.successor(f.get(first.ID)))
		f.NoError(sched.Cancel(f.ctx, third.ID))
		f.await(third.ID, tasks.Canceled, 0)
		f.WithinDuration(third.DueAt.Add(time.Hour), f.nextTick(third.ID).DueAt, 2*time.Millisecond)
	},

	"a process without the schedule can skip a tick, alone or in bulk": func(f *fixture) {
		owner, operator := f.periodic(time.Hour, tick), f.scheduler()
		f.NoError(owner.RunDue(f.ctx))
		first := f.nextTick(0)

		f.NoError(operator.Cancel(f.ctx, first.ID))
		f.NoError(owner.RunDue(f.ctx))
		f.WithinDuration(first.DueAt.Add(time.Hour), f.nextTick(first.ID).DueAt, 3*time.Millisecond)

		f.changes(1, operator.CancelAll, tasks.Filter{})
		f.changes(1, operator.CancelAll, tasks.Filter{}) // no node has planned the next one, so this skips no more
		f.NoError(owner.RunDue(f.ctx))
		f.WithinDuration(first.DueAt.Add(2*time.Hour), f.nextTick(first.ID).DueAt, 3*time.Millisecond)
	},

	"canceling a running tick does not end the series": func(f *fixture) {
		block := newBlocker()
		sched := f.periodic(time.Hour, func(ctx context.Context) error { return block.handle(ctx, order{}) })
		f.start(sched)
		first := f.nextTick(0)
		f.NoError(sched.RunNow(f.ctx, first.ID))
		receive(f, block.started)
		f.NoError(sched.Cancel(f.ctx, first.ID))
		f.await(first.ID, tasks.Canceled, 1)
		f.WithinDuration(time.Now().Add(time.Hour), f.nextTick(first.ID).DueAt, maxWait)
	},
}

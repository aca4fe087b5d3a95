package enginetest

import (
	"context"
	"encoding/json"
	"errors"
	"sync/atomic"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/rules"
	"github.com/retry/retry/tasks"
)

var kindCases = map[string]func(*fixture){
	"hung tasks of one kind stop no other kind and no tick": func(f *fixture) {
		block, ticked := newBlocker(), make(chan struct{}, 1)
		sched := f.scheduler(tasks.WithGracePeriod(0))
		f.enqueue(tasks.Register(sched, "hung", block.handle), 150)
		other := tasks.Register(sched, "other", succeed)
		tasks.Periodic(sched, "report", tasks.Every(time.Hour), func(context.Context) error { ticked <- struct{}{}; return nil })
		f.start(sched)
		for range 100 {
			receive(f, block.started)
		}
		f.await(f.ok(other.Enqueue(f.ctx, order{})).ID, tasks.Succeeded, 1)
		f.NoError(sched.RunNow(f.ctx, f.nextTick(0).ID))
		receive(f, ticked)
		f.EqualValues(100, f.count(tasks.Filter{Kind: "hung", State: tasks.Running}))
	},

	"the number of workers holds across kinds": func(f *fixture) {
		sched, gate := f.scheduler(tasks.WithWorkers(3)), newTurnstile()
		f.enqueue(tasks.Register(sched, "a", gate.handle), 4)
		f.enqueue(tasks.Register(sched, "b", gate.handle, tasks.WithConcurrency(10)), 4)
		f.start(sched)
		gate.expect(f, 3, 8)
	},

	"a kind's concurrency holds": func(f *fixture) {
		gate := newTurnstile()
		sched, orders := f.node(gate.handle, tasks.WithConcurrency(2))
		f.enqueue(orders, 6)
		f.start(sched)
		gate.expect(f, 2, 6)
	},

	"a pause holds on every node, and ends on every node": func(f *fixture) {
		operator := f.scheduler()
		f.NoError(operator.Pause(f.ctx, "order"))
		f.NoError(operator.Pause(f.ctx, "order"))
		sched, orders := f.node(succeed)
		other := tasks.Register(sched, "other", succeed)
		task, unaffected := f.ok(orders.Enqueue(f.ctx, order{})), f.ok(other.Enqueue(f.ctx, order{}))
		f.NoError(sched.RunDue(f.ctx))
		f.Equal(task, f.get(task.ID))
		f.Equal(tasks.Succeeded, f.get(unaffected.ID).State)
		f.True(f.orderKind().Paused)

		f.start(sched)
		f.await(f.ok(other.Enqueue(f.ctx, order{})).ID, tasks.Succeeded, 1)
		f.NoError(operator.Resume(f.ctx, "order"))
		f.await(task.ID, tasks.Succeeded, 1)
		f.False(f.orderKind().Paused)
	},

	"a pause lets a running task finish, and starts no other": func(f *fixture) {
		var sched *tasks.Scheduler
		sched, orders := f.node(func(ctx context.Context, _ order) error { return sched.Pause(ctx, "order") }, tasks.WithConcurrency(1))
		f.enqueue(orders, 3)
		f.NoError(sched.RunDue(f.ctx))
		f.EqualValues(1, f.count(tasks.Filter{State: tasks.Succeeded}))
		f.EqualValues(2, f.count(tasks.Filter{State: tasks.Waiting}))
	},

	"a kind waits while its dependency is down, and other nodes see that": func(f *fixture) {
		var (
			up    atomic.Bool
			calls atomic.Int32
		)
		policy := retry.New(rules.MaxAttempts(3), backoff.None()).WithDependency(retry.NewDependency("mail"))
		sched, orders := f.node(func(context.Context, order) error {
			if calls.Add(1); up.Load() {
				return nil
			}
			return errBusy
		}, tasks.WithPolicy(policy), tasks.WithConcurrency(5))
		f.enqueue(orders, 500)
		f.start(sched)
		f.until("another node sees the outage", func() bool { return !f.orderKind().DownSince.IsZero() })
		f.Less(calls.Load(), int32(250))
		up.Store(true)
		f.awaitCount(tasks.Succeeded, 500)
	},

	"kinds show recent attempts and lateness, also where they are not registered": func(f *fixture) {
		sched, orders := f.node(failOnce, attempts(2, 0))
		f.enqueue(orders, 3)
		f.NoError(sched.RunDue(f.ctx))
		waiting := f.ok(orders.Enqueue(f.ctx, order{}))
		f.until("the task is late", func() bool { return f.orderKind().Lateness > 0 })

		kind := f.orderKind()
		f.Nil(kind.Policy)
		f.Equal(waiting.ID, kind.NextID)
		f.Len(kind.Recent, 60)
		var recent tasks.Stats
		for _, minute := range kind.Recent[55:] {
			recent = recent.Plus(minute)
		}
		f.Equal([]int64{3, 3, 3, 3}, []int64{recent.Succeeded, recent.Failed, kind.Succeeded, kind.Failed})
	},
}

var handlerCases = map[string]func(*fixture){
	"a snooze keeps the task and its key, and uses no attempt": func(f *fixture) {
		var runs atomic.Int32
		sched, orders := f.node(func(ctx context.Context, _ order) error {
			switch run := runs.Add(1); {
			case tasks.Attempt(ctx) != 1:
				return errors.New("a snooze was counted")
			case run < 3:
				return tasks.Snooze(0)
			case run == 3:
				return tasks.Snooze(time.Hour)
			}
			return nil
		}, attempts(1, 0))
		f.start(sched)
		task := f.ok(orders.Enqueue(f.ctx, order{Ref: "A"}))
		f.until("the task sleeps", func() bool { task = f.get(task.ID); return time.Until(task.DueAt) > time.Hour/2 })
		f.Equal([]any{tasks.Waiting, 0, 0}, []any{task.State, task.Attempts, len(task.Errors)})
		f.True(f.ok(orders.Enqueue(f.ctx, order{Ref: "A"})).Duplicate)
		f.NoError(sched.RunNow(f.ctx, task.ID))
		f.await(task.ID, tasks.Succeeded, 1)
	},

	"a result is stored unchanged with the success, and only then": func(f *fixture) {
		const receipt = `{"z":1e2,"a":"\u0000 <ü> ' \\"}`
		sched, orders := f.node(func(ctx context.Context, o order) error {
			if tasks.Attempt(ctx) == 1 || o.Note == "always" {
				return errors.Join(tasks.SetResult(ctx, json.RawMessage(receipt)), failOnce(ctx, o))
			}
			return nil
		}, attempts(2, 0))
		with, without := f.ok(orders.Enqueue(f.ctx, order{Note: "always"})), f.ok(orders.Enqueue(f.ctx, order{}))
		f.start(sched)
		f.Equal(receipt, string(f.await(with.ID, tasks.Succeeded, 2).Result)) //nolint:testifylint // equal as JSON is not enough
		f.Nil(f.await(without.ID, tasks.Succeeded, 2).Result)
	},

	"running what is due follows a chain, and leaves the future alone": func(f *fixture) {
		sched := f.scheduler()
		var countdown *tasks.Task[int]
		countdown = tasks.Register(sched, "countdown", func(ctx context.Context, n int) error {
			var delay time.Duration
			if n == 1 {
				delay = time.Hour
			}
			_, err := countdown.EnqueueAfter(ctx, n-1, delay)
			return err
		})
		f.ok(countdown.Enqueue(f.ctx, 4))
		f.NoError(sched.RunDue(f.ctx))
		counts, err := sched.Counts(f.ctx)
		f.NoError(err)
		f.Equal(map[string]map[tasks.State]int64{"countdown": {tasks.Succeeded: 4, tasks.Waiting: 1}}, counts)
	},
}

// turnstile is a handler whose calls return only when the test lets them.
type turnstile struct {
	entered, leave chan struct{}
}

func newTurnstile() turnstile { return turnstile{make(chan struct{}, 100), make(chan struct{})} }

func (t turnstile) handle(ctx context.Context, _ order) error {
	t.entered <- struct{}{}
	select {
	case <-t.leave:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// expect lets total calls return one by one, and checks that exactly limit tasks
// are running each time that the next has begun.
func (t turnstile) expect(f *fixture, limit, total int) {
	f.t.Helper()
	for entered := 1; entered <= total; entered++ {
		if receive(f, t.entered); entered >= limit {
			f.EqualValues(limit, f.count(tasks.Filter{State: tasks.Running}))
			t.leave <- struct{}{}
		}
	}
	close(t.leave)
	f.awaitCount(tasks.Succeeded, total)
}

package enginetest

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/retry/retry/attempt"
	"github.com/retry/retry/tasks"
	"github.com/retry/retry/tasks/engine"
)

var enqueueCases = map[string]func(*fixture){
	"a task runs and keeps its outcome": func(f *fixture) {
		seen := make(chan []any, 1)
		sched, orders := f.node(func(ctx context.Context, o order) error {
			seen <- []any{o, tasks.ID(ctx), tasks.Key(ctx), tasks.Attempt(ctx)}
			return nil
		})
		task := f.ok(orders.Enqueue(f.ctx, order{"A-1", "hello"}))
		f.Equal(tasks.Waiting, task.State)
		f.Equal(task, f.get(task.ID))

		f.start(sched)
		f.Equal([]any{order{"A-1", "hello"}, task.ID, "A-1", 1}, receive(f, seen))
		task = f.await(task.ID, tasks.Succeeded, 1)
		f.Equal(attempt.Succeeded, task.Outcome)
		f.JSONEq(`{"Ref":"A-1","Note":"hello"}`, string(task.Payload))
		f.Empty(task.Errors)
		f.WithinDuration(time.Now(), task.StartedAt, maxWait)
		f.WithinDuration(time.Now(), task.FinishedAt, maxWait)
	},

	"a delayed task is never early": func(f *fixture) {
		ran := make(chan time.Time, 1)
		sched, orders := f.node(func(context.Context, order) error { ran <- time.Now(); return nil })
		f.start(sched)
		distant := f.ok(orders.EnqueueAt(f.ctx, order{}, time.Date(9000, 1, 1, 0, 0, 0, 0, time.UTC)))
		due := time.Now().Add(300 * time.Millisecond)
		f.ok(orders.EnqueueAt(f.ctx, order{}, due))
		f.False(receive(f, ran).Before(due))
		f.Equal(9000, f.get(distant.ID).DueAt.UTC().Year())
		f.Equal(tasks.Waiting, f.get(distant.ID).State)
	},

	"requests and keys arrive unchanged": func(f *fixture) {
		type awkward struct {
			order
			Big int64
			Raw json.RawMessage
		}
		got := make(chan awkward, 1)
		sched := f.scheduler()
		kind := tasks.Register(sched, "a", func(_ context.Context, a awkward) error { got <- a; return nil })
		f.start(sched)
		for _, key := range []string{`'; DROP TABLE river_job; --`, "@task_key $1 ?1 /* TEMPLATE: x */", "ü\"\\\n😀", "007", "null", strings.Repeat("k", tasks.MaxKey)} {
			want := awkward{order{key, "nul \x00 <&> \\u0000 \uFFFD"}, math.MaxInt64, json.RawMessage(`{"z":1e2,"a":-0.10}`)}
			task := f.ok(kind.Enqueue(f.ctx, want))
			f.Equal(want, receive(f, got))
			found := f.ok(kind.Find(f.ctx, key))
			f.Equal(task.ID, found.ID)
			f.Equal(key, found.Key)
		}
	},

	"the largest request is stored and a larger one refused": func(f *fixture) {
		sched, orders := f.node(succeed)
		note := strings.Repeat("<", tasks.MaxPayload-len(`{"Ref":"","Note":""}`))
		task := f.ok(orders.Enqueue(f.ctx, order{Note: note}))
		f.start(sched)
		f.Len(f.await(task.ID, tasks.Succeeded, 1).Payload, tasks.MaxPayload)

		_, err := orders.EnqueueMany(f.ctx, []order{{}, {Note: note + "<"}})
		f.ErrorIs(err, tasks.ErrInvalid)
		f.Len(f.all(tasks.Filter{}), 1)
	},

	"a bulk enqueue answers in order": func(f *fixture) {
		_, orders := f.node(nil)
		held := f.ok(orders.Enqueue(f.ctx, order{"7", "earlier"}))
		reqs := make([]order, 2500)
		for i := range reqs {
			reqs[i] = order{strconv.Itoa(i % 2400), strconv.Itoa(i)}
		}
		reqs[50].Ref, reqs[51].Ref = "", ""
		got, err := orders.EnqueueMany(f.ctx, reqs)
		f.NoError(err)
		for i, task := range got {
			f.Equal(reqs[i].Ref, task.Key)
			f.Equal(i == 7 || i >= 2400 && i != 2450 && i != 2451, task.Duplicate, "request %d", i)
		}
		f.Equal(held.ID, got[7].ID)
		f.Equal(got[3].ID, got[2403].ID)
		f.Contains(string(f.get(got[3].ID).Payload), `"Note":"3"`)
		f.Len(f.all(tasks.Filter{Limit: 1000}), 2402)

		got, err = orders.EnqueueMany(f.ctx, nil)
		f.NoError(err)
		f.Empty(got)
	},

	"a context that is done enqueues nothing": func(f *fixture) {
		_, orders := f.node(nil)
		ctx, cancel := context.WithCancel(f.ctx)
		cancel()
		_, err := orders.Enqueue(ctx, order{})
		f.ErrorIs(err, context.Canceled)
		f.Empty(f.all(tasks.Filter{}))
	},
}

var keyCases = map[string]func(*fixture){
	"racing enqueues with one key store one task": func(f *fixture) {
		_, orders := f.node(nil)
		var stored atomic.Int32
		f.concurrently(64, func(i int) error {
			task, err := orders.Enqueue(f.ctx, order{Ref: strconv.Itoa(i % 4)})
			if !task.Duplicate {
				stored.Add(1)
			}
			return err
		})
		f.EqualValues(4, stored.Load())
		f.Len(f.all(tasks.Filter{}), 4)
	},

	"bulk enqueues in opposite orders do not deadlock": func(f *fixture) {
		_, orders := f.node(nil)
		f.concurrently(6, func(i int) error {
			reqs := make([]order, 200)
			for n := range reqs {
				reqs[(n+i%2*(len(reqs)-1-2*n))%len(reqs)].Ref = strconv.Itoa(n)
			}
			_, err := orders.EnqueueMany(f.ctx, reqs)
			return err
		})
		f.Len(f.all(tasks.Filter{}), 200)
	},

	"only equal keys of one kind are duplicates": func(f *fixture) {
		sched, orders := f.node(nil)
		byContent := tasks.Register[order](sched, "by-content", nil, tasks.WithContentKey())
		f.False(f.ok(orders.Enqueue(f.ctx, order{})).Duplicate)
		f.False(f.ok(orders.Enqueue(f.ctx, order{})).Duplicate)
		f.False(f.ok(orders.Enqueue(f.ctx, order{Ref: "a"})).Duplicate)
		f.False(f.ok(orders.Enqueue(f.ctx, order{Ref: "A"})).Duplicate)
		f.False(f.ok(byContent.Enqueue(f.ctx, order{Ref: "a"})).Duplicate)
		f.False(f.ok(byContent.Enqueue(f.ctx, order{Note: "x"})).Duplicate)
		f.False(f.ok(byContent.Enqueue(f.ctx, order{Note: "y"})).Duplicate)
		f.True(f.ok(byContent.Enqueue(f.ctx, order{Note: "x"})).Duplicate)
	},

	"a key is held through a long retry": func(f *fixture) {
		sched, orders := f.node(fail, attempts(2, time.Hour))
		f.start(sched)
		first := f.ok(orders.Enqueue(f.ctx, order{"A", "first"}))
		want := f.await(first.ID, tasks.Waiting, 1)
		want.Duplicate = true
		f.Equal(want, f.ok(orders.Enqueue(f.ctx, order{"A", "second"})))
	},

	"a key is free once its task shows as finished": func(f *fixture) {
		sched, orders := f.node(succeed)
		f.start(sched)
		for range 5 {
			task := f.ok(orders.Enqueue(f.ctx, order{Ref: "A"}))
			f.False(task.Duplicate)
			f.await(task.ID, tasks.Succeeded, 1)
			f.Equal(task.ID, f.ok(orders.Find(f.ctx, "A")).ID)
		}
		_, err := orders.Find(f.ctx, "B")
		f.ErrorIs(err, tasks.ErrNotFound)
	},

	"replace swaps the request and its time": func(f *fixture) {
		notes := make(chan string, 2)
		sched, orders := f.node(func(_ context.Context, o order) error { notes <- o.Note; return nil })
		old := f.ok(orders.Replace(f.ctx, order{"A", "old"}, time.Now().Add(time.Hour)))
		task := f.ok(orders.Replace(f.ctx, order{"A", "new"}, time.Now()))
		f.False(task.Duplicate)
		f.Equal(tasks.Canceled, f.get(old.ID).State)
		f.start(sched)
		f.Equal("new", receive(f, notes))
	},

	"racing replaces leave one task, and never none": func(f *fixture) {
		_, orders := f.node(nil)
		at := time.Now().Add(time.Hour)
		f.ok(orders.Enqueue(f.ctx, order{Ref: "A"}))
		f.concurrently(32, func(int) error {
			_, err := orders.Replace(f.ctx, order{Ref: "A"}, at)
			if task, findErr := orders.Find(f.ctx, "A"); task.State != tasks.Waiting {
				return errors.Join(errors.New("found no waiting task"), findErr)
			}
			return err
		})
		f.Len(f.all(tasks.Filter{State: tasks.Waiting}), 1)
		f.Len(f.all(tasks.Filter{State: tasks.Canceled}), 32)
	},

	"a running task holds its key and cannot be replaced": func(f *fixture) {
		block := newBlocker()
		sched, orders := f.node(block.handle)
		f.start(sched)
		task := f.ok(orders.Enqueue(f.ctx, order{Ref: "A"}))
		receive(f, block.started)
		f.True(f.ok(orders.Enqueue(f.ctx, order{Ref: "A"})).Duplicate)
		_, err := orders.Replace(f.ctx, order{Ref: "A"}, time.Now())
		f.ErrorIs(err, tasks.ErrRunning)
		f.ErrorIs(sched.RunNow(f.ctx, task.ID), tasks.ErrRunning)
		f.ErrorIs(sched.Retry(f.ctx, task.ID), tasks.ErrRunning)
		f.Equal([]int64{task.ID}, ids(f.all(tasks.Filter{State: tasks.Running})))
		f.Empty(block.cause)
		f.NoError(orders.Cancel(f.ctx, "A"))
	},

	"a conditional replace sees every newer task": func(f *fixture) {
		now := time.Now()
		rec := engine.Record{Kind: "order", Key: "A", State: tasks.Waiting, Payload: []byte("{}"), EnqueuedAt: now, DueAt: now}
		first, err := f.engine.Replace(f.ctx, rec, new(int64))
		f.NoError(err)
		_, err = f.engine.Replace(f.ctx, rec, new(int64))
		f.ErrorIs(err, tasks.ErrConflict)
		f.Equal(tasks.Waiting, f.get(first.ID).State)

		second, err := f.engine.Replace(f.ctx, rec, &first.ID)
		f.NoError(err)
		f.NoError(f.engine.Cancel(f.ctx, second.ID))
		_, err = f.engine.Replace(f.ctx, rec, &first.ID)
		f.ErrorIs(err, tasks.ErrConflict)
		f.Len(f.all(tasks.Filter{}), 2)
	},
}

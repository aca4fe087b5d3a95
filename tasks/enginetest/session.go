package enginetest

import (
	"context"
	"sync"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/tasks"
	"github.com/retry/retry/tasks/engine"
)

var (
	ordinary = engine.Queue{Kind: "order"}
	suspects = engine.Queue{Kind: "order", Suspect: true}
)

// bareNode uses an engine as a scheduler would, one call at a time.
type bareNode struct {
	*fixture

	session engine.Session
	leave   func()
	alerted sync.Map // has each engine.Queue that was named
}

func (f *fixture) join() *bareNode {
	f.t.Helper()
	n, keep := &bareNode{fixture: f}, engine.Retention{Age: time.Hour, Count: 1000}
	var err error
	n.session, err = f.engine.Join(f.ctx, engine.Node{
		Kinds:     []string{"order"},
		Retention: map[tasks.State]engine.Retention{tasks.Succeeded: keep, tasks.Failed: keep, tasks.Canceled: keep},
		Logger:    f.logger, Context: f.ctx,
		Alert: func(queue engine.Queue, _ time.Time) { n.alerted.Store(queue, true) },
	})
	f.NoError(err)
	n.leave = sync.OnceFunc(func() { n.session.Close(context.WithoutCancel(f.ctx)) })
	f.t.Cleanup(n.leave)
	return n
}

// claim returns a batch, and the tasks in it.
func (n *bareNode) claim(queue engine.Queue, limit int) (batch engine.Batch, recs []engine.Record) {
	n.t.Helper()
	batches, err := n.session.Claim(n.ctx, []engine.Want{{Queue: queue, Limit: limit}})
	n.NoError(err)
	n.Len(batches, 1)
	for _, claim := range batches[0].Claims {
		rec, err := claim.Record()
		n.NoError(err)
		recs = append(recs, rec)
	}
	return batches[0], recs
}

var sessionCases = map[string]func(*fixture){
	"a claim takes what is due first, up to its limit, and says what is next": func(f *fixture) {
		_, orders := f.node(nil)
		later := f.ok(orders.EnqueueAfter(f.ctx, order{}, time.Hour))
		first := f.ok(orders.Enqueue(f.ctx, order{}))
		f.enqueue(orders, 2)
		node := f.join()
		_, alerted := node.alerted.Load(ordinary)
		f.True(alerted, "Join tells of the tasks that wait")

		_, recs := node.claim(ordinary, 1)
		f.Len(recs, 1)
		f.Equal([]any{first.ID, tasks.Running, false}, []any{recs[0].ID, recs[0].State, recs[0].StartedAt.IsZero()})
		batch, recs := node.claim(ordinary, 10)
		f.Len(recs, 2)
		f.WithinDuration(later.DueAt, batch.Next, time.Second)
	},

	"suspects are a queue of their own": func(f *fixture) {
		_, orders := f.node(nil)
		f.enqueue(orders, 3)
		node := f.join()
		batch, recs := node.claim(ordinary, 2)
		for i, rec := range recs {
			rec.State, rec.Suspect = tasks.Waiting, true
			f.NoError(batch.Claims[i].Finish(f.ctx, engine.Result{Record: rec}))
		}
		f.until("the node hears of suspects", func() bool { _, ok := node.alerted.Load(suspects); return ok })

		batch, recs = node.claim(ordinary, 10)
		f.Len(recs, 1)
		f.False(recs[0].Suspect)
		f.Zero(batch.Next)
		_, recs = node.claim(suspects, 10)
		f.Len(recs, 2)
		f.True(recs[0].Suspect)
		f.EqualValues(3, f.count(tasks.Filter{State: tasks.Running}))
	},

	"a claim that has ended cannot change the next run": func(f *fixture) {
		_, orders := f.node(nil)
		task := f.ok(orders.Enqueue(f.ctx, order{}))
		node := f.join()
		earlier, recs := node.claim(ordinary, 1)
		released := engine.Result{Record: recs[0]}
		released.Record.State = tasks.Waiting
		f.NoError(earlier.Claims[0].Finish(f.ctx, released))
		_, recs = node.claim(ordinary, 1)
		f.Len(recs, 1)

		if err := earlier.Claims[0].Finish(f.ctx, released); err != nil {
			f.ErrorIs(err, tasks.ErrLockLost)
		}
		f.Equal(tasks.Running, f.get(task.ID).State)
	},

	"a lost attempt is counted once, and its task runs again": func(f *fixture) {
		sched, orders := f.node(succeed, attempts(2, 0))
		f.enqueue(orders, 5)
		node := f.join()
		batch, recs := node.claim(ordinary, 5)
		for i, rec := range recs {
			rec.State, rec.Lost = tasks.Waiting, true
			f.NoError(batch.Claims[i].Finish(f.ctx, engine.Result{Record: rec}))
		}
		node.leave()

		f.start(sched)
		for _, rec := range recs {
			failures := f.await(rec.ID, tasks.Succeeded, 2).Errors
			f.Len(failures, 1)
			f.Equal(retry.ErrLost.Error(), failures[0].Message)
		}
	},
}

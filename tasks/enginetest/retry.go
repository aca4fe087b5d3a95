package enginetest

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/attempt"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/listeners"
	"github.com/retry/retry/rules"
	"github.com/retry/retry/tasks"
)

var retryCases = map[string]func(*fixture){
	"a policy decides as it does in Do, across restarts": func(f *fixture) {
		events := make(chan listeners.Event, 10)
		policy := retry.New(rules.MaxAttempts(4), backoff.Decorrelated(5*time.Millisecond, time.Second)).
			Named("order").WithSeed(7).WithListener(func(_ context.Context, e listeners.Event) {
			e.Elapsed = 0
			events <- e
		})
		f.Error(policy.Do(f.ctx, func(context.Context) error { return errBusy }))
		want := []listeners.Event{<-events, <-events, <-events, <-events}

		_, orders := f.node(nil)
		task := f.ok(orders.Enqueue(f.ctx, order{}))
		var got []listeners.Event
		for len(got) < len(want) {
			sched, _ := f.node(fail, tasks.WithPolicy(policy))
			stop := f.start(sched)
			got = append(got, receive(f, events))
			stop()
			for len(events) > 0 {
				got = append(got, <-events)
			}
		}
		f.Equal(want, got)
		f.Equal(attempt.Exhausted, f.await(task.ID, tasks.Failed, 4).Outcome)
	},

	"a retry is never early, whether its wait is short or long": func(f *fixture) {
		ran := make(chan time.Time, 3)
		waits := []time.Duration{400 * time.Millisecond, 5100 * time.Millisecond}
		sched, orders := f.node(func(context.Context, order) error { ran <- time.Now(); return errBusy },
			tasks.WithPolicy(retry.New(rules.MaxAttempts(3), backoff.Sequence(waits...))))
		f.start(sched)
		f.ok(orders.Enqueue(f.ctx, order{}))
		last := receive(f, ran)
		for _, wait := range waits {
			next := receive(f, ran)
			f.GreaterOrEqual(next.Sub(last), wait)
			last = next
		}
	},

	"the longest wait does not overflow": func(f *fixture) {
		sched, orders := f.node(fail, attempts(2, 1<<63-1))
		f.start(sched)
		task := f.await(f.ok(orders.Enqueue(f.ctx, order{})).ID, tasks.Waiting, 1)
		f.Greater(task.DueAt.Year(), time.Now().Year()+200)
	},

	"a permanent error ends a task at once": func(f *fixture) {
		sched, orders := f.node(func(context.Context, order) error {
			return retry.Permanent(errors.New("GET https://ann:secret@example.com/a?token=secret: \x00\xff" + strings.Repeat("é", 1<<20)))
		})
		f.start(sched)
		task := f.await(f.ok(orders.Enqueue(f.ctx, order{})).ID, tasks.Failed, 1)
		f.Equal(attempt.Rejected, task.Outcome)
		f.Contains(task.Errors[0].Message, "GET https://example.com/a")
		f.NotContains(task.Errors[0].Message, "secret")
		f.Less(len(task.Errors[0].Message), 4<<10)
	},

	"a panic is a failure with its stack": func(f *fixture) {
		sched, orders := f.node(func(ctx context.Context, _ order) error {
			if tasks.Attempt(ctx) == 1 {
				panic("boom")
			}
			return nil
		}, attempts(2, 0))
		f.start(sched)
		task := f.await(f.ok(orders.Enqueue(f.ctx, order{})).ID, tasks.Succeeded, 2)
		f.Len(task.Errors, 1)
		f.Equal("panic: boom", task.Errors[0].Message)
		f.Contains(task.Errors[0].Stack, "enginetest/retry.go")
	},

	"the first error and the latest nine are kept": func(f *fixture) {
		sched, orders := f.node(func(ctx context.Context, _ order) error { return fmt.Errorf("no. %d", tasks.Attempt(ctx)) }, attempts(12, 0))
		f.start(sched)
		var numbers []int
		for _, failure := range f.await(f.ok(orders.Enqueue(f.ctx, order{})).ID, tasks.Failed, 12).Errors {
			f.Equal(fmt.Sprint("no. ", failure.Attempt), failure.Message)
			numbers = append(numbers, failure.Attempt)
		}
		f.Equal([]int{1, 4, 5, 6, 7, 8, 9, 10, 11, 12}, numbers)
	},

	"a task of an unknown kind waits for a node that knows it": func(f *fixture) {
		newer, orders := f.node(succeed)
		task := f.ok(orders.Enqueue(f.ctx, order{}))

		older := f.scheduler()
		other := tasks.Register(older, "other", succeed)
		f.start(older)
		f.await(f.ok(other.Enqueue(f.ctx, order{})).ID, tasks.Succeeded, 1)
		f.Equal(task, f.get(task.ID))

		f.start(newer)
		f.await(task.ID, tasks.Succeeded, 1)
	},

	"a request that no longer decodes stays visible and can run again": func(f *fixture) {
		fixed, orders := f.node(succeed)
		task := f.ok(orders.Enqueue(f.ctx, order{Note: "text"}))

		broken := f.scheduler()
		tasks.Register(broken, "order", func(context.Context, struct{ Ref, Note int }) error { return nil })
		stop := f.start(broken)
		f.Contains(f.await(task.ID, tasks.Failed, 1).Errors[0].Message, "does not decode")
		stop()

		f.start(fixed)
		f.NoError(fixed.Retry(f.ctx, task.ID))
		f.await(task.ID, tasks.Succeeded, 2)
	},
}

var controlCases = map[string]func(*fixture){
	"a canceled task does not run, and frees its key": func(f *fixture) {
		sched, orders := f.node(succeed)
		task := f.ok(orders.Enqueue(f.ctx, order{Ref: "A"}))
		f.NoError(orders.Cancel(f.ctx, "A"))
		f.ErrorIs(orders.Cancel(f.ctx, "A"), tasks.ErrNotFound)
		f.ErrorIs(sched.Cancel(f.ctx, task.ID), tasks.ErrConflict)

		f.start(sched)
		f.await(f.ok(orders.Enqueue(f.ctx, order{Ref: "A"})).ID, tasks.Succeeded, 1)
		f.Equal(attempt.Canceled, f.await(task.ID, tasks.Canceled, 0).Outcome)
	},

	"cancel reaches a handler on another node": func(f *fixture) {
		block := newBlocker()
		sched, _ := f.node(block.handle)
		f.start(sched)
		_, orders := f.node(nil)
		task := f.ok(orders.Enqueue(f.ctx, order{Ref: "A"}))
		receive(f, block.started)
		f.NoError(orders.Cancel(f.ctx, "A"))
		f.ErrorIs(receive(f, block.cause), tasks.ErrCanceled)
		f.await(task.ID, tasks.Canceled, 1)
		f.Empty(block.started)
	},

	"cancel reaches a handler during shutdown": func(f *fixture) {
		ctx, shutDown := context.WithCancel(f.ctx)
		defer shutDown()
		sched := f.scheduler(tasks.WithGracePeriod(maxWait / 2))
		task := f.ok(tasks.Register(sched, "order", func(ctx context.Context, _ order) error {
			shutDown()
			time.Sleep(200 * time.Millisecond)
			if err := sched.Cancel(f.ctx, tasks.ID(ctx)); err != nil {
				return err
			}
			<-ctx.Done()
			return context.Cause(ctx)
		}).Enqueue(f.ctx, order{}))
		f.NoError(sched.Run(ctx))
		f.Equal(tasks.ErrCanceled.Error(), f.await(task.ID, tasks.Canceled, 1).Errors[0].Message)
	},

	"a canceled handler that succeeds has succeeded": func(f *fixture) {
		block := newBlocker()
		sched, orders := f.node(func(ctx context.Context, o order) error { _ = block.handle(ctx, o); return nil })
		f.start(sched)
		task := f.ok(orders.Enqueue(f.ctx, order{}))
		receive(f, block.started)
		f.NoError(sched.Cancel(f.ctx, task.ID))
		f.await(task.ID, tasks.Succeeded, 1)
	},

	"a cancel just after a failure stops the retry": func(f *fixture) {
		var sched *tasks.Scheduler
		canceled := make(chan error, 1)
		sched, orders := f.node(fail, tasks.WithPolicy(retry.New(rules.MaxAttempts(2), backoff.Fixed(time.Hour)).
			WithListener(func(ctx context.Context, _ listeners.Event) { canceled <- sched.Cancel(f.ctx, tasks.ID(ctx)) })))
		f.start(sched)
		task := f.ok(orders.Enqueue(f.ctx, order{}))
		f.NoError(receive(f, canceled))
		f.await(task.ID, tasks.Canceled, 1)
	},

	"run now cuts a delay or a wait short": func(f *fixture) {
		sched, orders := f.node(fail, attempts(2, time.Hour))
		f.start(sched)
		task := f.ok(orders.EnqueueAfter(f.ctx, order{}, time.Hour))
		f.ErrorIs(sched.Retry(f.ctx, task.ID), tasks.ErrConflict)
		f.NoError(sched.RunNow(f.ctx, task.ID))
		f.await(task.ID, tasks.Waiting, 1)
		f.NoError(sched.RunNow(f.ctx, task.ID))
		f.await(task.ID, tasks.Failed, 2)
		f.ErrorIs(sched.RunNow(f.ctx, task.ID), tasks.ErrConflict)
		f.ErrorIs(f.engine.Wake(f.ctx, task.ID, tasks.Waiting), tasks.ErrConflict)
	},

	"retry starts the policy afresh": func(f *fixture) {
		sched, orders := f.node(fail, attempts(2, 0))
		stop := f.start(sched)
		task := f.await(f.ok(orders.Enqueue(f.ctx, order{Ref: "A"})).ID, tasks.Failed, 2)
		stop()
		f.NoError(sched.Retry(f.ctx, task.ID))
		task = f.get(task.ID)
		f.Equal([]any{tasks.Waiting, attempt.Outcome(0), true}, []any{task.State, task.Outcome, task.FinishedAt.IsZero()})
		f.True(f.ok(orders.Enqueue(f.ctx, order{Ref: "A"})).Duplicate)
		f.start(sched)
		f.Len(f.await(task.ID, tasks.Failed, 4).Errors, 4)
	},

	"retry revives a canceled task unless a newer one has its key": func(f *fixture) {
		sched, orders := f.node(succeed)
		old := f.ok(orders.Enqueue(f.ctx, order{Ref: "A"}))
		task := f.ok(orders.Replace(f.ctx, order{Ref: "A"}, time.Now().Add(time.Hour)))
		f.ErrorIs(sched.Retry(f.ctx, old.ID), tasks.ErrConflict)
		f.NoError(sched.Cancel(f.ctx, task.ID))
		f.NoError(sched.Retry(f.ctx, task.ID))
		f.start(sched)
		f.await(task.ID, tasks.Succeeded, 1)
		f.ErrorIs(sched.Retry(f.ctx, old.ID), tasks.ErrConflict)
		f.ErrorIs(sched.Retry(f.ctx, task.ID), tasks.ErrConflict)
	},

	"a cancel does not strike the run that follows a prompt retry": func(f *fixture) {
		block, states := newBlocker(), make(chan tasks.State, 1)
		var sched *tasks.Scheduler
		sched, orders := f.node(func(ctx context.Context, o order) error {
			if tasks.Attempt(ctx) == 1 {
				return block.handle(ctx, o)
			}
			time.Sleep(500 * time.Millisecond)
			task, err := sched.Get(ctx, tasks.ID(ctx))
			states <- task.State
			return err
		})
		f.start(sched)
		task := f.ok(orders.Enqueue(f.ctx, order{}))
		receive(f, block.started)
		f.NoError(sched.Cancel(f.ctx, task.ID))
		f.await(task.ID, tasks.Canceled, 1)
		f.NoError(sched.Retry(f.ctx, task.ID))
		f.Equal(tasks.Running, receive(f, states))
	},

	"a missing task is not found": func(f *fixture) {
		sched, orders := f.node(nil)
		task := f.ok(orders.Enqueue(f.ctx, order{}))
		for _, id := range []int64{-1, 0, task.ID + 1} {
			_, err := sched.Get(f.ctx, id)
			for _, err := range []error{
				err, sched.Cancel(f.ctx, id), sched.RunNow(f.ctx, id), sched.Retry(f.ctx, id),
				f.engine.Cancel(f.ctx, id), f.engine.Wake(f.ctx, id, tasks.Waiting),
			} {
				f.ErrorIs(err, tasks.ErrNotFound)
			}
		}
	},
}

var workerCases = map[string]func(*fixture){
	"nodes share the work and run each task once": func(f *fixture) {
		var runs [300]atomic.Int32
		var numbers *tasks.Task[int]
		for range 3 {
			sched := f.scheduler(tasks.WithWorkers(4))
			numbers = tasks.Register(sched, "number", func(_ context.Context, i int) error { runs[i].Add(1); return nil })
			f.start(sched)
		}
		f.concurrently(len(runs), func(i int) error { _, err := numbers.Enqueue(f.ctx, i); return err })
		f.awaitCount(tasks.Succeeded, len(runs))
		for i := range runs {
			f.EqualValues(1, runs[i].Load(), "task %d", i)
		}
	},

	"shutdown lets a handler finish within the grace period": func(f *fixture) {
		ctx, shutDown := context.WithCancel(f.ctx)
		defer shutDown()
		sched := f.scheduler(tasks.WithGracePeriod(maxWait))
		task := f.ok(tasks.Register(sched, "order", func(ctx context.Context, _ order) error {
			shutDown()
			time.Sleep(200 * time.Millisecond)
			return ctx.Err()
		}).Enqueue(f.ctx, order{}))
		f.NoError(sched.Run(ctx))
		f.Equal(tasks.Succeeded, f.get(task.ID).State)
	},

	"shutdown releases what it interrupts without counting it": func(f *fixture) {
		block := newBlocker()
		sched := f.scheduler(tasks.WithGracePeriod(50 * time.Millisecond))
		task := f.ok(tasks.Register(sched, "order", block.handle, attempts(1, 0)).Enqueue(f.ctx, order{}))
		for range 2 {
			stop := f.start(sched)
			receive(f, block.started)
			stop()
			f.ErrorIs(receive(f, block.cause), tasks.ErrShutdown)
			task = f.get(task.ID)
			f.Equal(tasks.Waiting, task.State)
			f.Zero(task.Attempts)
			f.Empty(task.Errors)
		}
		next, _ := f.node(succeed, attempts(1, 0))
		f.start(next)
		f.await(task.ID, tasks.Succeeded, 1)
	},
}

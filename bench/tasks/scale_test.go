package tasks

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/pgtest"
	"github.com/retry/retry/tasks"
	"github.com/retry/retry/tasks/engine"
)

// BenchmarkScale times single operations as a store grows. Filling a database
// with a million tasks takes minutes, so that size needs RETRY_BENCH_MILLION=1.
func BenchmarkScale(b *testing.B) {
	all := []int{10_000, 100_000, 1_000_000}
	durable := all[:2]
	if os.Getenv("RETRY_BENCH_MILLION") != "" {
		durable = all
	}
	nothing := func() error { return nil }
	b.Run("memory", func(b *testing.B) { scale(b, tasks.Memory(), all, nothing, nothing) })
	b.Run("sqlite", func(b *testing.B) {
		store := onSQLite(b)
		scale(b, store, durable, func() error {
			_, err := store.DB().ExecContext(b.Context(), fmt.Sprintf(finish, ""))
			return err
		}, nothing)
	})
	b.Run("postgres", func(b *testing.B) {
		pool := newPool(b, pgtest.DSN(b))
		exec := func(sql string) func() error {
			return func() error { _, err := pool.Exec(b.Context(), sql); return err }
		}
		scale(b, onPostgres(b, pool), durable, exec(fmt.Sprintf(finish, "retry_tasks.")), exec("VACUUM ANALYZE")) // as autovacuum soon would
	})
}

// finish turns the kind "done" into history, far quicker than running it would.
const finish = `UPDATE %sriver_job SET state = 'completed', finalized_at = scheduled_at
	WHERE kind = 'task:done' AND finalized_at IS NULL`

// scale grows a store in which three tasks in four wait, one in twenty has failed,
// and the rest have succeeded.
func scale(b *testing.B, store tasks.Engine, sizes []int, finishDone, settle func() error) {
	b.Helper()
	ctx := b.Context()
	sched := tasks.New(store, tasks.WithRetention(time.Hour, 1e6), tasks.WithLogger(quiet))
	jobs, rare := tasks.Register[keyed](sched, "job", nil), tasks.Register[keyed](sched, "rare", nil)
	done := tasks.Register(sched, "done", func(context.Context, keyed) error { return nil })
	failing := tasks.Register(sched, "failing", func(_ context.Context, k keyed) error {
		return retry.Permanent(fmt.Errorf("order %d: status %d", k.N, 500+k.N%4))
	})
	_, err := rare.EnqueueMany(ctx, requests(0, 60))
	check(b, err)

	have := 0
	for _, size := range sizes {
		for ; have < size; have += 10_000 {
			_, err := jobs.EnqueueMany(ctx, requests(have/4*3, 7500))
			check(b, err)
			_, err = done.EnqueueMany(ctx, requests(have/4, 2000))
			check(b, err)
			_, err = failing.EnqueueMany(ctx, requests(have/4, 500))
			check(b, err)
		}
		check(b, finishDone())
		check(b, sched.RunDue(ctx))
		check(b, settle())
		keep := engine.Retention{Age: time.Hour, Count: 1e6}
		session, err := store.Join(ctx, engine.Node{
			Retention: map[tasks.State]engine.Retention{tasks.Succeeded: keep, tasks.Failed: keep, tasks.Canceled: keep},
			Logger:    quiet, Context: ctx, Alert: func(engine.Queue, time.Time) {},
		})
		check(b, err)

		random := rand.New(rand.NewPCG(1, 2))
		some := func() keyed { return keyed{random.IntN(size / 4 * 3)} }
		list := func(filter tasks.Filter, secondPage bool) func() error {
			if secondPage {
				page, err := sched.List(ctx, filter)
				check(b, err)
				filter.After = page.Next
			}
			return func() error { _, err := sched.List(ctx, filter); return err }
		}
		for _, op := range []struct {
			name string
			do   func() error
		}{
			{"find", func() error { _, err := jobs.Find(ctx, some().Key()); return err }},
			{"list-all", list(tasks.Filter{}, true)},
			{"list-kind", list(tasks.Filter{Kind: "rare"}, false)},
			{"list-key", list(tasks.Filter{Key: "7"}, false)},
			{"list-key-waiting", list(tasks.Filter{Key: "7", State: tasks.Waiting}, false)},
			{"list-ticks", list(tasks.Filter{Key: "@periodic", State: tasks.Waiting}, false)},
			{"list-running", list(tasks.Filter{Kind: "job", State: tasks.Running}, false)},
			{"list-waiting", list(tasks.Filter{State: tasks.Waiting}, true)},
			{"list-kind-waiting", list(tasks.Filter{Kind: "job", State: tasks.Waiting}, true)},
			{"list-finished", list(tasks.Filter{State: tasks.Succeeded}, true)},
			{"list-kind-finished", list(tasks.Filter{Kind: "done", State: tasks.Finished}, true)},
			{"kinds", func() error { _, err := sched.Kinds(ctx); return err }},
			{"backlog", func() error { _, err := session.Backlog(ctx); return err }},
			{"counts", func() error { _, err := sched.Counts(ctx); return err }},
			{"count-kind-waiting", func() error { _, err := sched.Count(ctx, tasks.Filter{Kind: "job", State: tasks.Waiting}); return err }},
			{"error-groups", func() error { _, err := sched.ErrorGroups(ctx, tasks.Filter{}); return err }},
			{"search-absent-key", list(tasks.Filter{KeyContains: "absent"}, false)},
			{"search-absent-error", list(tasks.Filter{State: tasks.Failed, ErrorContains: "absent"}, false)},
			{"replace", func() error { _, err := jobs.Replace(ctx, some(), time.Now().Add(time.Hour)); return err }},
			{"cancel-and-enqueue", func() error {
				req := some()
				if err := jobs.Cancel(ctx, req.Key()); err != nil {
					return err
				}
				_, err := jobs.Enqueue(ctx, req)
				return err
			}},
		} {
			b.Run(op.name+"/tasks="+strconv.Itoa(size)+"/by=retry", func(b *testing.B) {
				for b.Loop() {
					if err := op.do(); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
		session.Close(ctx)
	}
}

func requests(first, n int) []keyed {
	reqs := make([]keyed, n)
	for i := range reqs {
		reqs[i].N = first + i
	}
	return reqs
}

// BenchmarkEnqueueMany shows that a bulk enqueue grows with its size, and no faster.
func BenchmarkEnqueueMany(b *testing.B) {
	for _, n := range []int{100, 1000, 10_000} {
		b.Run(fmt.Sprintf("sqlite/tasks=%d/by=retry", n), func(b *testing.B) {
			jobs, total := tasks.Register[keyed](tasks.New(onSQLite(b)), "job", nil), 0
			for b.Loop() {
				_, err := jobs.EnqueueMany(b.Context(), requests(total, n))
				check(b, err)
				total += n
			}
			perSecond(b, total, b.Elapsed())
		})
	}
}

// BenchmarkPayload enqueues and runs one task, by the size of its request.
func BenchmarkPayload(b *testing.B) {
	for _, size := range []int{10_000, 100_000, 1_000_000} {
		b.Run(fmt.Sprintf("memory/bytes=%d/by=retry", size), func(b *testing.B) {
			sched, done := tasks.New(tasks.Memory(), tasks.WithRetention(time.Hour, 1)), make(chan struct{})
			texts := tasks.Register(sched, "text", func(context.Context, string) error { done <- struct{}{}; return nil })
			defer run(b, sched)()
			text := string(slices.Repeat([]byte("some \"text"), size/11))
			for b.Loop() {
				_, err := texts.Enqueue(b.Context(), text)
				check(b, err)
				<-done
			}
		})
	}
}

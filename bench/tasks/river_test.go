package tasks

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"github.com/retry/retry/internal/pgtest"
	"github.com/retry/retry/tasks"
)

const enqueuers = 32

// BenchmarkEnqueue adds tasks from 32 goroutines, each durable on return.
func BenchmarkEnqueue(b *testing.B) {
	server := pgtest.Start(b)
	ours := func(b *testing.B, engine tasks.Engine) {
		b.Helper()
		jobs := register(tasks.New(engine), nil)
		timeEnqueues(b, func(j job) error { _, err := jobs.Enqueue(b.Context(), j); return err })
	}
	b.Run("postgres/by=retry", func(b *testing.B) { ours(b, onPostgres(b, newPool(b, server.NewDatabase(b)))) })
	b.Run("postgres/by=river", func(b *testing.B) {
		client := riverOnPostgres(b, newPool(b, server.NewDatabase(b)), &river.Config{})
		timeEnqueues(b, func(j job) error { _, err := client.Insert(b.Context(), j, nil); return err })
	})
	b.Run("sqlite/by=retry", func(b *testing.B) { ours(b, onSQLite(b)) })
	b.Run("sqlite/by=river", func(b *testing.B) {
		client := riverOnSQLite(b, &river.Config{})
		timeEnqueues(b, func(j job) error { _, err := client.Insert(b.Context(), j, nil); return err })
	})
}

func timeEnqueues(b *testing.B, enqueue func(job) error) {
	b.Helper()
	burst := func(each int) {
		errs := make([]error, enqueuers)
		var wg sync.WaitGroup
		for g := range errs {
			wg.Go(func() {
				for n := 0; n < each && errs[g] == nil; n++ {
					errs[g] = enqueue(job{N: n})
				}
			})
		}
		wg.Wait()
		check(b, errors.Join(errs...))
	}
	burst(10) // opens the connections
	const each = 125
	n := 0
	for b.Loop() {
		burst(each)
		n += each * enqueuers
	}
	perSecond(b, n, b.Elapsed())
}

// tuned fetches as often as River allows.
var tuned = river.Config{FetchCooldown: time.Millisecond, FetchPollInterval: 25 * time.Millisecond}

// BenchmarkDrain works off a backlog of no-op tasks, until every result is
// stored. River has no default for its workers, and gets the 100 that its
// documentation shows. Tuned, each side has 2,000.
func BenchmarkDrain(b *testing.B) {
	server := pgtest.Start(b)
	b.Run("postgres/defaults/by=retry", func(b *testing.B) {
		drain(b, 30_000, onPostgres(b, newPool(b, server.NewDatabase(b))))
	})
	b.Run("postgres/defaults/by=river", func(b *testing.B) {
		drainRiver(b, 2000, river.Config{}, 100, func(c *river.Config) *river.Client[pgx.Tx] {
			return riverOnPostgres(b, newPool(b, server.NewDatabase(b)), c)
		})
	})
	b.Run("postgres/tuned/by=retry", func(b *testing.B) {
		drain(b, 30_000, onPostgres(b, newPool(b, server.NewDatabase(b))), tasks.WithWorkers(2000))
	})
	b.Run("postgres/tuned/by=river", func(b *testing.B) {
		drainRiver(b, 30_000, tuned, 2000, func(c *river.Config) *river.Client[pgx.Tx] {
			return riverOnPostgres(b, newPool(b, server.NewDatabase(b)), c)
		})
	})
	b.Run("sqlite/tuned/by=retry", func(b *testing.B) { drain(b, 4000, onSQLite(b), tasks.WithWorkers(2000)) })
	b.Run("sqlite/tuned/by=river", func(b *testing.B) {
		drainRiver(b, 4000, tuned, 2000, func(c *river.Config) *river.Client[*sql.Tx] { return riverOnSQLite(b, c) })
	})
	b.Run("memory/by=retry", func(b *testing.B) { drain(b, 100_000, tasks.Memory()) })
}

// countdown returns a handler, and a channel that yields after each n calls.
func countdown(n int) (func(job), <-chan struct{}) {
	var calls atomic.Int64
	done := make(chan struct{}, 1)
	return func(job) {
		if calls.Add(1)%int64(n) == 0 {
			done <- struct{}{}
		}
	}, done
}

func drain(b *testing.B, n int, engine tasks.Engine, opts ...tasks.Option) {
	b.Helper()
	handle, done := countdown(n)
	sched := tasks.New(engine, opts...)
	jobs := register(sched, handle)
	timeDrains(b, n, func() error {
		_, err := jobs.EnqueueMany(b.Context(), make([]job, n))
		return err
	}, func() {
		stop := run(b, sched)
		<-done
		stop()
	})
}

func drainRiver[Tx any](b *testing.B, n int, config river.Config, workers int, open func(*river.Config) *river.Client[Tx]) {
	b.Helper()
	handle, done := countdown(n)
	client := open(working(config, workers, handle))
	timeDrains(b, n, func() error {
		_, err := client.InsertMany(b.Context(), slices.Repeat([]river.InsertManyParams{{Args: job{}}}, n))
		return err
	}, func() {
		check(b, client.Start(b.Context()))
		<-done
		check(b, client.Stop(b.Context()))
	})
}

func timeDrains(b *testing.B, n int, fill func() error, drain func()) {
	b.Helper()
	total := 0
	for b.Loop() {
		b.StopTimer()
		check(b, fill())
		b.StartTimer()
		drain()
		total += n
	}
	perSecond(b, total, b.Elapsed())
}

// BenchmarkLateness is how long after its time a task due in 300 ms starts. The
// tasks are spread over five seconds, one cycle of River's scheduler.
func BenchmarkLateness(b *testing.B) {
	server := pgtest.Start(b)
	ours := func(b *testing.B, engine tasks.Engine) {
		b.Helper()
		late := make(chan time.Duration, samples)
		sched := tasks.New(engine)
		jobs := register(sched, func(j job) { late <- time.Since(j.Due) })
		defer run(b, sched)()
		timeLateness(b, late, func(j job) error { _, err := jobs.EnqueueAt(b.Context(), j, j.Due); return err })
	}
	theirs := func(b *testing.B, config river.Config) {
		b.Helper()
		late := make(chan time.Duration, samples)
		client := riverOnPostgres(b, newPool(b, server.NewDatabase(b)), working(config, 100, func(j job) { late <- time.Since(j.Due) }))
		check(b, client.Start(b.Context()))
		defer func() { check(b, client.Stop(b.Context())) }()
		timeLateness(b, late, func(j job) error {
			_, err := client.Insert(b.Context(), j, &river.InsertOpts{ScheduledAt: j.Due})
			return err
		})
	}
	b.Run("postgres/by=retry", func(b *testing.B) { ours(b, onPostgres(b, newPool(b, server.NewDatabase(b)))) })
	b.Run("postgres/by=river", func(b *testing.B) { theirs(b, river.Config{}) })
	b.Run("postgres/by=river-tuned", func(b *testing.B) {
		// River is at its best when a hook takes jobs past its scheduler, as ours does.
		config := tuned
		config.Hooks = []rivertype.Hook{river.HookInsertBeginFunc(func(_ context.Context, j *rivertype.JobInsertParams) error {
			j.State = rivertype.JobStateAvailable
			return nil
		})}
		theirs(b, config)
	})
	b.Run("sqlite/by=retry", func(b *testing.B) { ours(b, onSQLite(b)) })
}

const samples = 200

func timeLateness(b *testing.B, late <-chan time.Duration, enqueue func(job) error) {
	b.Helper()
	var all []time.Duration
	for b.Loop() {
		for range samples {
			time.Sleep(5 * time.Second / samples)
			check(b, enqueue(job{Due: time.Now().Add(300 * time.Millisecond)}))
		}
		for range samples {
			all = append(all, <-late)
		}
	}
	slices.Sort(all)
	b.ReportMetric(all[len(all)/2].Seconds()*1e3, "p50-ms")
	b.ReportMetric(all[len(all)*99/100].Seconds()*1e3, "p99-ms")
	b.ReportMetric(0, "ns/op")
}

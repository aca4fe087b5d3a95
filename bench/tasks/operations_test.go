package tasks

import (
	"context"
	"fmt"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/retry/retry/internal/pgtest"
	"github.com/retry/retry/tasks"
)

// onDatabases runs a benchmark on an empty engine of each durable kind.
func onDatabases(b *testing.B, bench func(*testing.B, tasks.Engine)) {
	b.Helper()
	b.Run("postgres", func(b *testing.B) { bench(b, onPostgres(b, newPool(b, pgtest.DSN(b)))) })
	b.Run("sqlite", func(b *testing.B) { bench(b, onSQLite(b)) })
}

// BenchmarkBulk changes 50,000 tasks that have keys.
func BenchmarkBulk(b *testing.B) {
	const total = 50_000
	onDatabases(b, func(b *testing.B, engine tasks.Engine) {
		b.Helper()
		sched, ctx := tasks.New(engine), b.Context()
		jobs := tasks.Register[keyed](sched, "job", nil)
		all := func(change func(context.Context, tasks.Filter) (int64, error), state tasks.State) func() {
			return func() {
				n, err := change(ctx, tasks.Filter{Kind: "job", State: state})
				if check(b, err); n != total {
					b.Fatalf("changed %d tasks of %d", n, total)
				}
			}
		}
		fill := func() { _, err := jobs.EnqueueMany(ctx, requests(0, total)); check(b, err) }
		cancel, retry, remove := all(sched.CancelAll, tasks.Waiting), all(sched.RetryAll, tasks.Canceled), all(sched.DeleteAll, tasks.Canceled)

		// Each case starts and ends with all tasks canceled.
		fill()
		cancel()
		for _, c := range []struct {
			name                 string
			before, timed, after func()
		}{
			{"RetryAll", func() {}, retry, cancel},
			{"CancelAll", retry, cancel, func() {}},
			{"DeleteAll", func() {}, remove, func() { fill(); cancel() }},
		} {
			b.Run(c.name+"/by=retry", func(b *testing.B) {
				var took time.Duration
				for b.Loop() {
					c.before()
					began := time.Now()
					c.timed()
					took += time.Since(began)
					c.after()
				}
				perSecond(b, b.N*total, took)
			})
		}
	})
}

// BenchmarkBesideOtherKinds enqueues and runs one task after another, by how many
// tasks are due of a kind that the node lacks.
func BenchmarkBesideOtherKinds(b *testing.B) {
	onDatabases(b, func(b *testing.B, engine tasks.Engine) {
		b.Helper()
		sched, done := tasks.New(engine), make(chan struct{})
		jobs, others := register(sched, func(job) { done <- struct{}{} }), tasks.Register[job](sched, "other", nil)
		defer run(b, sched)()
		for _, due := range []int{0, 100_000} {
			_, err := others.EnqueueMany(b.Context(), make([]job, due))
			check(b, err)
			b.Run("due="+strconv.Itoa(due)+"/by=retry", func(b *testing.B) {
				for b.Loop() {
					_, err := jobs.Enqueue(b.Context(), job{})
					check(b, err)
					<-done
				}
			})
		}
	})
}

// BenchmarkIdle counts the queries to PostgreSQL of a node with 100 kinds and
// nothing due.
func BenchmarkIdle(b *testing.B) {
	b.Run("postgres/by=retry", func(b *testing.B) {
		var queries queryCounter
		config, err := pgxpool.ParseConfig(pgtest.DSN(b))
		check(b, err)
		config.ConnConfig.Tracer = &queries
		pool, err := pgxpool.NewWithConfig(b.Context(), config)
		check(b, err)
		defer pool.Close()
		sched := tasks.New(onPostgres(b, pool))
		for i := range 100 {
			tasks.Periodic(sched, fmt.Sprint("kind", i), tasks.Every(time.Hour), func(context.Context) error { return nil })
		}
		defer run(b, sched)()
		time.Sleep(3 * time.Second) // for the start to be over

		queries.Store(0)
		for b.Loop() {
			time.Sleep(10 * time.Second)
		}
		b.ReportMetric(float64(queries.Load())/b.Elapsed().Seconds(), "queries/s")
		b.ReportMetric(0, "ns/op")
	})
}

// queryCounter counts each statement, also those that share a round trip.
type queryCounter struct{ atomic.Int64 }

func (c *queryCounter) TraceQueryStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceQueryStartData) context.Context {
	c.Add(1)
	return ctx
}

func (c *queryCounter) TraceBatchStart(ctx context.Context, _ *pgx.Conn, data pgx.TraceBatchStartData) context.Context {
	c.Add(int64(data.Batch.Len()))
	return ctx
}

func (*queryCounter) TraceQueryEnd(context.Context, *pgx.Conn, pgx.TraceQueryEndData)     {}
func (*queryCounter) TraceBatchQuery(context.Context, *pgx.Conn, pgx.TraceBatchQueryData) {}
func (*queryCounter) TraceBatchEnd(context.Context, *pgx.Conn, pgx.TraceBatchEndData)     {}

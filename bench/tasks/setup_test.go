package tasks

import (
	"context"
	"database/sql"
	"log/slog"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	"github.com/riverqueue/river/rivermigrate"

	"github.com/retry/retry/tasks"
	"github.com/retry/retry/tasks/postgres"
	"github.com/retry/retry/tasks/sqlite"
)

// job is the request on both sides.
type job struct {
	N   int       `json:"n"`
	Due time.Time `json:"due,omitzero"`
}

func (job) Kind() string { return "job" }

type keyed struct {
	N int `json:"n"`
}

func (k keyed) Key() string { return strconv.Itoa(k.N) }

var quiet = slog.New(slog.DiscardHandler)

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// perSecond reports the rate of a fixed amount of work in place of ns/op.
func perSecond(b *testing.B, n int, took time.Duration) {
	b.Helper()
	b.ReportMetric(float64(n)/took.Seconds(), "tasks/s")
	b.ReportMetric(0, "ns/op")
}

// newPool has a connection for each enqueuing goroutine, which suits River best.
func newPool(b *testing.B, dsn string) *pgxpool.Pool {
	b.Helper()
	config, err := pgxpool.ParseConfig(dsn)
	check(b, err)
	config.MaxConns = enqueuers
	pool, err := pgxpool.NewWithConfig(b.Context(), config)
	check(b, err)
	b.Cleanup(pool.Close)
	return pool
}

func onPostgres(b *testing.B, pool *pgxpool.Pool) *postgres.Engine {
	b.Helper()
	engine, err := postgres.Open(b.Context(), pool)
	check(b, err)
	return engine
}

func onSQLite(b *testing.B) *sqlite.Engine {
	b.Helper()
	engine, err := sqlite.Open(b.Context(), filepath.Join(b.TempDir(), "tasks.db"))
	check(b, err)
	b.Cleanup(func() { check(b, engine.Close()) })
	return engine
}

func run(b *testing.B, sched *tasks.Scheduler) (stop func()) {
	b.Helper()
	ctx, cancel := context.WithCancel(b.Context())
	done := make(chan error)
	go func() { done <- sched.Run(ctx) }()
	return func() {
		cancel()
		check(b, <-done)
	}
}

func riverOnPostgres(b *testing.B, pool *pgxpool.Pool, config *river.Config) *river.Client[pgx.Tx] {
	b.Helper()
	return newRiver(b, riverpgxv5.New(pool), config)
}

// riverOnSQLite is as durable as ours, and has the one connection that River advises.
func riverOnSQLite(b *testing.B, config *river.Config) *river.Client[*sql.Tx] {
	b.Helper()
	db, err := sql.Open("sqlite", filepath.Join(b.TempDir(), "river.db")+"?_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)")
	check(b, err)
	db.SetMaxOpenConns(1)
	b.Cleanup(func() { check(b, db.Close()) })
	return newRiver(b, riversqlite.New(db), config)
}

func newRiver[Tx any](b *testing.B, driver riverdriver.Driver[Tx], config *river.Config) *river.Client[Tx] {
	b.Helper()
	config.Logger = quiet
	migrator, err := rivermigrate.New(driver, &rivermigrate.Config{Logger: config.Logger})
	check(b, err)
	_, err = migrator.Migrate(b.Context(), rivermigrate.DirectionUp, nil)
	check(b, err)
	client, err := river.NewClient(driver, config)
	check(b, err)
	return client
}

// working gives a River configuration a handler and some workers.
func working(config river.Config, workers int, handle func(job)) *river.Config {
	config.Queues = map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: workers}}
	config.Workers = river.NewWorkers()
	river.AddWorker(config.Workers, river.WorkFunc(func(_ context.Context, j *river.Job[job]) error {
		handle(j.Args)
		return nil
	}))
	return &config
}

func register(sched *tasks.Scheduler, handle func(job)) *tasks.Task[job] {
	return tasks.Register(sched, "job", func(_ context.Context, j job) error {
		handle(j)
		return nil
	})
}

// This program is built against commit 795f050, as tasks/main.go in its tree.
//
//	main fill DATABASE   writes tasks in every state, and dies with some running
//	main work DATABASE   runs the kind "shared", and prints each start and end
//
// DATABASE is the URL of a PostgreSQL database or the path of a SQLite file.
// sqlite.db is a file that fill wrote, after a checkpoint. postgres.sql is the
// output of pg_dump --inserts --no-owner, less its comments and psql commands.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/retry/retry"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/rules"
	"github.com/retry/retry/tasks"
	"github.com/retry/retry/tasks/postgres"
	"github.com/retry/retry/tasks/sqlite"
)

var ctx = context.Background()

type name string

func (n name) Key() string { return string(n) }

func main() {
	var engine tasks.Engine
	if database := os.Args[2]; strings.HasPrefix(database, "postgres") {
		engine = must(postgres.Open(ctx, must(pgxpool.New(ctx, database))))
	} else {
		engine = must(sqlite.Open(ctx, database))
	}
	if os.Args[1] == "fill" {
		fill(tasks.New(engine))
	} else {
		work(tasks.New(engine, tasks.WithWorkers(4)))
	}
}

func fill(sched *tasks.Scheduler) {
	const century = 100 * 365 * 24 * time.Hour
	orders := tasks.Register(sched, "order", func(ctx context.Context, n name) error {
		switch n {
		case "succeeded":
			return nil
		case "rejected":
			return retry.Permanent(errors.New("no such card"))
		case "panicked":
			return &retry.PanicError{Value: "boom", Stack: []byte("main.go:1")} // a real stack would name paths
		case "running", "canceling":
			select {}
		case "interrupted":
			<-ctx.Done()
			return ctx.Err()
		case "recovered":
			if tasks.Attempt(ctx) > 1 {
				return nil
			}
		}
		return errors.New("busy")
	}, tasks.WithPolicy(retry.New(rules.MaxAttempts(2), backoff.None())))
	invoices := tasks.Register(sched, "billing/invoice:v1", func(context.Context, name) error { return errors.New("busy") },
		tasks.WithPolicy(retry.New(rules.MaxAttempts(2), backoff.Fixed(century))))
	mails := tasks.Register[map[string]string](sched, "mail", nil)
	tasks.Periodic(sched, "report", tasks.Every(century), func(context.Context) error { return nil })
	go func() { panic(sched.Run(ctx)) }()

	await := func(id int64, state tasks.State, attempts int) int64 {
		for ; ; time.Sleep(10 * time.Millisecond) {
			if task, _ := sched.Get(ctx, id); task.State == state && task.Attempts == attempts {
				return id
			}
		}
	}
	order := func(n name) int64 { return must(orders.Enqueue(ctx, n)).ID }
	later := func(n name) int64 { return must(orders.EnqueueAfter(ctx, n, century)).ID }

	await(1, tasks.Waiting, 0) // the tick
	await(order("succeeded"), tasks.Succeeded, 1)
	await(order("recovered"), tasks.Succeeded, 2)
	await(order("exhausted"), tasks.Failed, 2)
	await(order("rejected"), tasks.Failed, 1)
	await(order("panicked"), tasks.Failed, 2)
	must(0, sched.Cancel(ctx, later("canceled")))
	id := await(order("interrupted"), tasks.Running, 0)
	must(0, sched.Cancel(ctx, id))
	await(id, tasks.Canceled, 1)
	later("delayed")
	await(must(invoices.Enqueue(ctx, "retrying")).ID, tasks.Waiting, 1)
	must(mails.Enqueue(ctx, map[string]string{"to": "zoë\x00"}))
	await(order("running"), tasks.Running, 0)
	must(0, sched.Cancel(ctx, await(order("canceling"), tasks.Running, 0)))
	time.Sleep(4 * time.Second) // for a heartbeat, and for the totals to be saved
}

func work(sched *tasks.Scheduler) {
	tasks.Register(sched, "shared", func(ctx context.Context, n name) error {
		fmt.Println("start", n)
		defer fmt.Println("end", n)
		if strings.HasPrefix(string(n), "flaky") && tasks.Attempt(ctx) == 1 {
			return errors.New("busy")
		}
		if n == "long" {
			<-ctx.Done()
		}
		time.Sleep(5 * time.Millisecond)
		return ctx.Err()
	}, tasks.WithPolicy(retry.New(rules.MaxAttempts(3), backoff.None())))
	go func() { panic(sched.Run(ctx)) }()
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

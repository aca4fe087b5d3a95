// Controlplane serves the control plane on loopback, over tasks that keep
// arriving, failing and being retried.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/signal"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/rules"
	"github.com/retry/retry/tasks"
	"github.com/retry/retry/tasks/controlplane"
)

type invoice struct {
	Number string `json:"number"`
	Cents  int    `json:"cents"`
}

func (i invoice) Key() string { return i.Number }

type export struct {
	Table string `json:"table"`
}

func main() {
	port := flag.String("port", "8080", "the port on loopback; 0 picks a free one")
	flag.Parse()
	if err := run(*port); err != nil {
		log.Fatal(err)
	}
}

func run(port string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	sched := tasks.New(tasks.Memory(), tasks.WithGracePeriod(time.Second))
	if err := register(sched); err != nil {
		return err
	}

	// A real program asks its own login who this is.
	everyone := func(*http.Request, controlplane.Action) bool { return true }
	mux := http.NewServeMux()
	mux.Handle("/ops/", http.StripPrefix("/ops", controlplane.New(sched, controlplane.WithAuthorizer(everyone))))

	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", port))
	if err != nil {
		return err
	}
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	defer server.Close()
	go func() { _ = server.Serve(listener) }()
	fmt.Printf("http://%s/ops/\n", listener.Addr())
	return sched.Run(ctx)
}

func register(sched *tasks.Scheduler) error {
	invoices := tasks.Register(sched, "invoice", charge,
		tasks.WithPolicy(retry.New(rules.MaxAttempts(4), backoff.Exponential(2*time.Second, time.Minute).EqualJitter())))
	exports := tasks.Register(sched, "export", func(ctx context.Context, _ export) error { return work(ctx, 40*time.Second) })

	tasks.Periodic(sched, "take-orders", tasks.Every(2*time.Second), func(ctx context.Context) error {
		for range 3 {
			order := invoice{Number: fmt.Sprintf("INV-%06d", rand.N(1_000_000)), Cents: 100 + rand.N(20_000)}
			if _, err := invoices.EnqueueAfter(ctx, order, rand.N(4*time.Second)); err != nil {
				return err
			}
		}
		if rand.N(6) > 0 {
			return nil
		}
		_, err := exports.Enqueue(ctx, export{Table: "invoices"})
		return err
	})

	nightly, err := tasks.Cron("CRON_TZ=UTC 30 2 * * *")
	if err != nil {
		return err
	}
	tasks.Periodic(sched, "nightly-report", nightly, func(ctx context.Context) error { return work(ctx, 3*time.Second) })
	return nil
}

func charge(ctx context.Context, i invoice) error {
	if err := work(ctx, rand.N(1500*time.Millisecond)); err != nil {
		return err
	}
	switch {
	case i.Cents%7 == 0:
		return retry.Permanent(errors.New("card declined: insufficient funds"))
	case rand.N(5) < 2:
		return errors.New("payment gateway: 503 Service Unavailable")
	}
	return nil
}

func work(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

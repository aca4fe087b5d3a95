package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/rules"
	"github.com/retry/retry/tasks"
)

type invoice struct {
	Number string `json:"number"`
	Cents  int    `json:"cents"`
}

func (i invoice) Key() string { return i.Number }

type email struct {
	To string `json:"to"`
}

type export struct {
	Table string `json:"table"`
}

// A shop takes orders, charges for them and sends mail.
type shop struct{ outage atomic.Bool }

func (s *shop) register(sched *tasks.Scheduler) error {
	waits := backoff.Exponential(2*time.Second, time.Minute).EqualJitter()
	// Invoices have a dependency, and so wait for the end of an outage. Their attempts
	// only have to last for the few seconds in which it finds that it is down.
	charging := retry.New(rules.MaxAttempts(5), waits).WithDependency(retry.NewDependency("payments"))
	invoices := tasks.Register(sched, "invoice", s.charge, tasks.WithPolicy(charging))
	// Mail has none, gives up, and is left for an operator to retry.
	emails := tasks.Register(sched, "email", s.send, tasks.WithPolicy(retry.New(rules.MaxAttempts(3), waits)))
	exports := tasks.Register(sched, "export", func(ctx context.Context, _ export) error { return work(ctx, 40*time.Second) })

	tasks.Periodic(sched, "take-orders", tasks.Every(2*time.Second), func(ctx context.Context) error {
		for range 6 {
			n := rand.N(1_000_000)
			_, invoiceErr := invoices.EnqueueAfter(ctx, invoice{fmt.Sprintf("INV-%06d", n), 100 + rand.N(20_000)}, rand.N(2*time.Second))
			_, emailErr := emails.EnqueueAfter(ctx, email{fmt.Sprintf("customer%d@example.com", n)}, rand.N(2*time.Second))
			if err := errors.Join(invoiceErr, emailErr); err != nil {
				return err
			}
		}
		if rand.N(8) > 0 {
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

func (s *shop) charge(ctx context.Context, i invoice) error {
	switch err := work(ctx, rand.N(500*time.Millisecond)); {
	case err != nil:
		return err
	case s.outage.Load():
		return fmt.Errorf("charge %s: payment gateway: 503 Service Unavailable", i.Number)
	case i.Cents%50 == 0:
		return retry.Permanent(errors.New("card declined: insufficient funds"))
	default:
		return tasks.SetResult(ctx, map[string]string{"receipt": "R-" + i.Number})
	}
}

func (s *shop) send(ctx context.Context, e email) error {
	if s.outage.Load() {
		return fmt.Errorf("send to %s: mail server: connection refused", e.To)
	}
	return work(ctx, rand.N(200*time.Millisecond))
}

func work(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

package tasks_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"time"

	"github.com/benbjohnson/clock"

	"github.com/retry/retry"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/rules"
	"github.com/retry/retry/tasks"
)

var quiet = tasks.WithLogger(slog.New(slog.DiscardHandler))

func ExampleScheduler_RetryAll() {
	ctx, sched := context.Background(), tasks.New(tasks.Memory(), quiet)
	invoices := tasks.Register(sched, "invoice", func(_ context.Context, invoice Invoice) error {
		if invoice.Cents == 0 {
			return retry.Permanent(errors.New("nothing to pay"))
		}
		return retry.Permanent(fmt.Errorf("sending %s: timeout", invoice.Number))
	})
	_, _ = invoices.EnqueueMany(ctx, []Invoice{{"A-1", 100}, {"A-2", 0}, {"A-3", 300}})
	_ = sched.RunDue(ctx)

	failed := tasks.Filter{Kind: "invoice", State: tasks.Failed, Since: time.Now().Add(-time.Hour)}
	groups, err := sched.ErrorGroups(ctx, failed)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(groups) // [{sending #: timeout 2} {nothing to pay 1}]

	failed.ErrorContains = "timeout"
	n, err := sched.RetryAll(ctx, failed)
	if err != nil {
		log.Fatal(err)
	}

	counts, _ := sched.Counts(ctx)
	fmt.Println(n, counts)
	// Output:
	// [{sending #: timeout 2} {nothing to pay 1}]
	// 2 map[invoice:map[failed:1 waiting:2]]
}

func ExampleScheduler_Pause() {
	ctx, sched := context.Background(), tasks.New(tasks.Memory())
	invoices := tasks.Register(sched, "invoice", func(_ context.Context, invoice Invoice) error {
		fmt.Println("sending", invoice.Number)
		return nil
	})

	_ = sched.Pause(ctx, "invoice")
	_, _ = invoices.Enqueue(ctx, Invoice{Number: "A-17"})
	_ = sched.RunDue(ctx)
	fmt.Println("resuming")
	_ = sched.Resume(ctx, "invoice")
	_ = sched.RunDue(ctx)
	// Output:
	// resuming
	// sending A-17
}

func ExampleWithConcurrency() {
	ctx, sched := context.Background(), tasks.New(tasks.Memory())
	export := func(ctx context.Context, year int) error {
		running, err := sched.Count(ctx, tasks.Filter{Kind: "export", State: tasks.Running})
		fmt.Println(year, "is one of", running)
		return err
	}
	exports := tasks.Register(sched, "export", export, tasks.WithConcurrency(1))

	_, _ = exports.EnqueueMany(ctx, []int{2025, 2026})
	_ = sched.RunDue(ctx)
	// Output:
	// 2025 is one of 1
	// 2026 is one of 1
}

func ExampleWithPolicy_dependency() {
	ctx, sched := context.Background(), tasks.New(tasks.Memory(tasks.WithClock(clock.NewMock())))
	send := func(context.Context, int) error { return errors.New("connection refused") }

	policy := retry.New(rules.MaxAttempts(3), backoff.Fixed(time.Minute)).WithDependency(retry.NewDependency("mail"))
	mails := tasks.Register(sched, "mail", send, tasks.WithPolicy(policy), tasks.WithConcurrency(1))

	_, _ = mails.EnqueueMany(ctx, make([]int, 1000))
	_ = sched.RunDue(ctx)
	kinds, _ := sched.Kinds(ctx)
	fmt.Println("down:", !kinds[0].DownSince.IsZero(), "most were spared:", kinds[0].Failed < 100)
	// Output: down: true most were spared: true
}

type Receipt struct{ Reference string }

// collect asks a bank, which has settled only invoices without an amount.
func collect(ctx context.Context, invoice Invoice) error {
	if settled := invoice.Cents == 0; !settled {
		return tasks.Snooze(30 * time.Second)
	}
	return tasks.SetResult(ctx, Receipt{Reference: "paid " + tasks.Key(ctx)})
}

func ExampleSnooze() {
	ctx, clk := context.Background(), clock.NewMock()
	sched := tasks.New(tasks.Memory(tasks.WithClock(clk)))
	invoices := tasks.Register(sched, "collect", collect)

	_, _ = invoices.Enqueue(ctx, Invoice{"A-17", 4200})
	_ = sched.RunDue(ctx)
	task, _ := invoices.Find(ctx, "A-17")
	fmt.Println(task.State, "for", task.DueAt.Sub(clk.Now()), "after", task.Attempts, "attempts")
	// Output: waiting for 30s after 0 attempts
}

func ExampleSetResult() {
	ctx, sched := context.Background(), tasks.New(tasks.Memory())
	invoices := tasks.Register(sched, "collect", collect)

	_, _ = invoices.Enqueue(ctx, Invoice{Number: "A-17"})
	_ = sched.RunDue(ctx)
	task, _ := invoices.Find(ctx, "A-17")
	fmt.Println(task.State, string(task.Result))
	// Output: succeeded {"Reference":"paid A-17"}
}

func ExampleNewContext() {
	task := tasks.Info{Key: "A-17"}
	ctx := tasks.NewContext(context.Background(), &task)

	fmt.Println(tasks.Snoozed(collect(ctx, Invoice{Cents: 4200})))
	fmt.Println(collect(ctx, Invoice{}), string(task.Result))
	// Output:
	// 30s true
	// <nil> {"Reference":"paid A-17"}
}

package tasks_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/benbjohnson/clock"

	"github.com/retry/retry"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/rules"
	"github.com/retry/retry/tasks"
)

type Invoice struct {
	Number string
	Cents  int64
}

func (i Invoice) Key() string { return i.Number }

func Example() {
	ctx, stop := context.WithCancel(context.Background())
	send := func(ctx context.Context, invoice Invoice) error {
		fmt.Println("sending", invoice.Number, "in attempt", tasks.Attempt(ctx))
		if tasks.Attempt(ctx) < 2 {
			return errors.New("the mail server is busy")
		}
		stop()
		return nil
	}

	sched := tasks.New(tasks.Memory())
	policy := retry.New(rules.MaxAttempts(5), backoff.Exponential(10*time.Millisecond, time.Minute))
	invoices := tasks.Register(sched, "invoice", send, tasks.WithPolicy(policy))

	if _, err := invoices.Enqueue(ctx, Invoice{Number: "A-17", Cents: 4200}); err != nil {
		log.Fatal(err)
	}
	if err := sched.Run(ctx); err != nil { // until ctx is done
		log.Fatal(err)
	}
	// Output:
	// sending A-17 in attempt 1
	// sending A-17 in attempt 2
}

func ExampleTask_Replace() {
	ctx := context.Background()
	invoices := tasks.Register[Invoice](tasks.New(tasks.Memory()), "invoice", nil)

	first, _ := invoices.EnqueueAfter(ctx, Invoice{"A-17", 4200}, time.Hour)
	again, _ := invoices.Enqueue(ctx, Invoice{"A-17", 4200})
	fmt.Println(again.Duplicate, again.ID == first.ID)

	_, _ = invoices.Replace(ctx, Invoice{"A-17", 3900}, time.Now().Add(time.Minute))
	found, _ := invoices.Find(ctx, "A-17")
	fmt.Println(found.State, string(found.Payload))

	_ = invoices.Cancel(ctx, "A-17")
	found, _ = invoices.Find(ctx, "A-17")
	fmt.Println(found.State)
	// Output:
	// true true
	// waiting {"Number":"A-17","Cents":3900}
	// canceled
}

func ExampleScheduler_List() {
	ctx := context.Background()
	sched := tasks.New(tasks.Memory())
	invoices := tasks.Register[Invoice](sched, "invoice", nil)
	_, _ = invoices.EnqueueMany(ctx, []Invoice{{Number: "A-1"}, {Number: "A-2"}, {Number: "A-3"}})

	filter := tasks.Filter{State: tasks.Waiting, Limit: 2}
	for {
		page, err := sched.List(ctx, filter)
		if err != nil {
			log.Fatal(err)
		}
		for _, task := range page.Tasks {
			fmt.Println(task.Kind, task.Key)
		}
		if page.Next == "" {
			break
		}
		filter.After = page.Next
	}
	// Output:
	// invoice A-1
	// invoice A-2
	// invoice A-3
}

func ExamplePeriodic() {
	ctx, stop := context.WithCancel(context.Background())
	sched := tasks.New(tasks.Memory())
	report := func(context.Context) error { return nil }

	nightly, err := tasks.Cron("CRON_TZ=Europe/Berlin 30 2 * * *")
	if err != nil {
		log.Fatal(err)
	}
	tasks.Periodic(sched, "report", nightly, report)
	tasks.Periodic(sched, "poll", tasks.Every(10*time.Millisecond), func(context.Context) error {
		fmt.Println("polled")
		stop()
		return nil
	})

	if err := sched.Run(ctx); err != nil {
		log.Fatal(err)
	}
	// Output: polled
}

func ExampleCron() {
	nightly, _ := tasks.Cron("CRON_TZ=Europe/Berlin 30 2 * * *")
	berlin, _ := time.LoadLocation("Europe/Berlin")
	at := time.Date(2027, time.March, 27, 0, 0, 0, 0, berlin)
	for range 3 {
		at = nightly.Next(at)
		fmt.Println(at.Format("Jan 2 15:04 MST"))
	}
	// Output:
	// Mar 27 02:30 CET
	// Mar 28 03:30 CEST
	// Mar 29 02:30 CEST
}

func ExampleScheduler_RunDue() {
	ctx := context.Background()
	remind := func(_ context.Context, invoice Invoice) error {
		fmt.Println("reminding of", invoice.Number)
		return nil
	}

	clk := clock.NewMock()
	sched := tasks.New(tasks.Memory(tasks.WithClock(clk)))
	reminders := tasks.Register(sched, "reminder", remind)
	_, _ = reminders.EnqueueAfter(ctx, Invoice{Number: "A-17"}, 30*24*time.Hour)

	clk.Add(30 * 24 * time.Hour)
	if err := sched.RunDue(ctx); err != nil {
		log.Fatal(err)
	}
	// Output: reminding of A-17
}

package retry_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/attempt"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/retrytest"
	"github.com/retry/retry/rules"
)

// store is busy at every other call.
type store struct{ calls int }

func (s *store) GetUser(_ context.Context, id int) (string, error) {
	if s.calls++; s.calls%2 == 1 {
		return "", errBusy
	}
	return fmt.Sprint("user ", id), nil
}

func Example() {
	ctx, users := context.Background(), new(store)
	save := func(ctx context.Context) error { _, err := users.GetUser(ctx, 1); return err }

	policy := retry.New(
		rules.MaxAttempts(5).And(rules.ErrorIn(errBusy, io.ErrUnexpectedEOF)),
		backoff.Exponential(100*time.Millisecond, 5*time.Second).Plus(backoff.Random(0, 50*time.Millisecond)),
	)
	err := policy.Do(ctx, save)

	fmt.Println(users.calls, err)
	// Output: 2 <nil>
}

func ExampleWrap() {
	ctx, users, policy := context.Background(), new(store), retry.Default().WithClock(retrytest.NewClock())
	fetch := func(ctx context.Context) (string, error) { return users.GetUser(ctx, 7) }

	user, err := retry.DoValue(ctx, policy, fetch)
	result := <-retry.DoValueAsync(ctx, policy, fetch) // result.Value, result.Err
	getUser := retry.Wrap(policy, users.GetUser)       // any func(ctx, A) (R, error)

	fmt.Println(user, err, result)
	fmt.Println(getUser(ctx, 8))
	// Output:
	// user 7 <nil> {user 7 <nil>}
	// user 8 <nil>
}

func ExampleError() {
	err := retry.Default().WithClock(retrytest.NewClock()).Do(context.Background(), func(context.Context) error { return errBusy })

	fmt.Println(err)
	fmt.Println(errors.Is(err, errBusy), errors.Is(err, retry.ErrExhausted))
	// Output:
	// retry: gave up after 3 attempts: busy
	// true true
}

func ExamplePermanent() {
	trace := retrytest.Run(retry.Default(), retrytest.FailForever(retry.Permanent(errFatal)))
	fmt.Println(trace.Attempts, trace.Err)
	// Output: 1 fatal
}

func ExampleAfter() {
	trace := retrytest.Run(retry.Default(), retrytest.Fail(retry.After(errBusy, 30*time.Second), 1))
	fmt.Println(trace.Delays[0].Truncate(10 * time.Second))
	// Output: 30s
}

func ExampleNewBudget() {
	payments := retry.NewBudget(0.2, 100) // one for each dependency
	policy := retry.Default().WithBudget(payments)

	requests := 0
	for range 1000 {
		requests += retrytest.Run(policy, retrytest.FailForever(errBusy)).Attempts
	}
	fmt.Println(requests)
	// Output: 1100
}

func ExampleParse() {
	parsed, err := retry.Parse("attempts=5 delay=500ms multiplier=4 max-delay=20s")
	if err != nil {
		panic(err)
	}
	policy := parsed.Only(rules.ErrorIn(errBusy))

	fmt.Println(policy)
	_, err = retry.Parse("R3/P5M")
	fmt.Println(err)
	// Output:
	// up to 5 attempts and on "busy", waiting 500ms growing 4x to 20s
	// retry: "R3/P5M": months have no fixed length; for minutes write PT5M
}

func ExamplePolicy_Preview() {
	for _, r := range retry.Default().Preview(10).Retries {
		fmt.Println(r.Attempt, r.ShortestWait, r.LongestWait, r.EarliestStart, r.LatestStart)
	}
	// Output:
	// 2 0s 100ms 0s 100ms
	// 3 0s 200ms 0s 300ms
}

func ExamplePolicy_Step() {
	ctx, policy := context.Background(), retry.New(rules.MaxAttempts(3), backoff.Linear(time.Hour))
	op := func(context.Context) error { return errBusy }

	for stored := []byte("null"); ; { // what a queue would keep between attempts
		var state retry.State
		if err := json.Unmarshal(stored, &state); err != nil {
			panic(err)
		}
		decision := policy.Step(ctx, &state, op)
		fmt.Println(decision.Outcome, decision.Delay)
		if decision.Outcome != attempt.Retrying {
			break
		}
		stored, _ = json.Marshal(state)
	}
	// Output:
	// retrying 1h0m0s
	// retrying 2h0m0s
	// exhausted 0s
}

func ExampleDependency() {
	ctx := context.Background()
	charge := func(context.Context) error { return errBusy }

	payments := retry.NewDependency("payments") // one for each service
	policy := retry.Default().WithAttemptTimeout(time.Second).WithDependency(payments)

	policy = policy.WithSchedule(retry.New(rules.MaxAttempts(1), backoff.None())).WithClock(retrytest.NewClock())
	for range 1000 {
		_ = policy.Do(ctx, charge)
	}
	status := payments.Status()
	fmt.Println(status.Health, "after", status.Sent, "attempts, and", status.Held, "held")
	fmt.Println(errors.Is(policy.Do(ctx, charge), retry.ErrHeld))
	// Output:
	// down after 20 attempts, and 980 held
	// true
}

func ExampleUntil() {
	type Job struct {
		Percent int
		Done    bool
	}
	ctx, policy, percent := context.Background(), retry.Default().WithClock(retrytest.NewClock()), 0
	fetchJob := func(context.Context) (Job, error) { percent += 25; return Job{percent, percent == 100}, nil }

	job, err := retry.Until(ctx, policy, fetchJob, func(j Job) bool { return j.Done })

	fmt.Println(job.Percent, err)
	// Output: 75 retry: gave up after 3 attempts: retry: the value is not ready
}

func Example_countsForEachKindOfError() {
	rule := rules.MaxAttempts(20).And(rules.MaxAttemptsOn(rules.ErrorIn(io.ErrUnexpectedEOF), 3))

	trace := retrytest.Run(retry.New(rule, backoff.None()), func(n int) retrytest.Reply {
		if n%3 == 0 {
			return retrytest.Reply{Err: io.ErrUnexpectedEOF}
		}
		return retrytest.Reply{Err: errBusy}
	})
	fmt.Println(trace.Err)
	// Output: retry: gave up after 9 attempts: unexpected EOF
}

package camunda_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/camunda"
	"github.com/retry/retry/listeners"
	"github.com/retry/retry/rules"
)

var errNoFunds = errors.New("insufficient funds")

type demoBank struct{}

func (demoBank) Charge(_ context.Context, idempotencyKey string, amount float64) (string, error) {
	if amount > 100 {
		return "", errNoFunds
	}
	return "receipt-" + idempotencyKey, nil
}

var bank demoBank

func chargeCard(ctx context.Context, task *camunda.Task) (camunda.Variables, error) {
	amount, err := camunda.Var[float64](task, "amount")
	if err != nil {
		return nil, retry.Permanent(err) // an incident at once
	}
	receipt, err := bank.Charge(ctx, task.ID, amount) // task.ID is the idempotency key
	if errors.Is(err, errNoFunds) {
		return nil, camunda.BusinessError("CARD_DECLINED", err.Error())
	}
	if err != nil {
		return nil, err // retried by the policy
	}
	return camunda.Variables{"receipt": receipt}, nil
}

// A program would call worker.Run where this example calls worker.Try, which needs no engine.
func Example() {
	policy := retry.New(rules.MaxTimeElapsed(24*time.Hour), backoff.Exponential(time.Second, time.Hour).FullJitter())
	worker, err := camunda.NewWorker("http://localhost:8080/engine-rest", camunda.WithPolicy(policy))
	if err != nil {
		log.Fatal(err)
	}
	if err := worker.Subscribe("charge-card", chargeCard, camunda.WithTopicConcurrency(4)); err != nil {
		log.Fatal(err)
	}

	for _, amount := range []any{50, 250, "a lot"} {
		task, _ := camunda.NewTask(camunda.Variables{"amount": amount})
		result, _ := worker.Try(context.Background(), task)
		fmt.Println(result)
	}
	// Output:
	// completed
	// thrown CARD_DECLINED: insufficient funds
	// incident: camunda: variable "amount": cannot read String as float64: the types differ
}

func callBusyBank(context.Context, *camunda.Task) (camunda.Variables, error) {
	return nil, errors.New("the bank is busy")
}

func ExampleWorker_Try() {
	ctx := context.Background()
	worker, _ := camunda.NewWorker("http://localhost:8080/engine-rest")
	_ = worker.Subscribe("charge-card", callBusyBank)

	task, _ := camunda.NewTask(camunda.Variables{"amount": 50})
	task.Properties = map[string]string{"RETRY_CONFIG": "PT5M,PT1H"}
	for task.Attempt = 1; task.Attempt <= 3; task.Attempt++ {
		result, _ := worker.Try(ctx, task)
		fmt.Println(result)
	}
	// Output:
	// retried in 5m0s: the bank is busy
	// retried in 1h0m0s: the bank is busy
	// incident: the bank is busy
}

func ExampleWithMiddleware() {
	announce := func(name string) camunda.Middleware {
		return func(next camunda.Handler) camunda.Handler {
			return func(ctx context.Context, task *camunda.Task) (camunda.Variables, error) {
				fmt.Println(name, "sees", task.Topic, "with", task.RetriesLeft, "retries left")
				return next(ctx, task)
			}
		}
	}
	worker, _ := camunda.NewWorker("http://localhost:8080/engine-rest", camunda.WithMiddleware(announce("outer"), announce("inner")))
	_ = worker.Subscribe("charge-card", callBusyBank)

	task, _ := camunda.NewTask(nil)
	_, _ = worker.Try(context.Background(), task)
	// Output:
	// outer sees charge-card with 3 retries left
	// inner sees charge-card with 3 retries left
}

func ExampleWithListener() {
	onRetry := listeners.OnRetry(func(ctx context.Context, e listeners.Event) {
		fmt.Println(camunda.TaskFrom(ctx).BusinessKey, "waits", e.Delay)
	})
	worker, _ := camunda.NewWorker("http://localhost:8080/engine-rest", camunda.WithListener(onRetry))
	_ = worker.Subscribe("charge-card", callBusyBank)

	task, _ := camunda.NewTask(nil)
	task.BusinessKey = "order-17"
	_, _ = worker.Try(context.Background(), task)
	// Output: order-17 waits 5m0s
}

func ExampleWorker_Status() {
	policy := retry.New(rules.MaxAttempts(4), backoff.Fixed(5*time.Minute)).WithDependency(retry.NewDependency("bank"))
	worker, _ := camunda.NewWorker("http://localhost:8080/engine-rest", camunda.WithPolicy(policy))
	_ = worker.Subscribe("charge-card", chargeCard, camunda.WithTopicConcurrency(4))

	mux := http.NewServeMux()
	mux.HandleFunc("GET /ready", func(w http.ResponseWriter, _ *http.Request) {
		if !worker.Status().Ready {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})

	probe := httptest.NewRecorder()
	mux.ServeHTTP(probe, httptest.NewRequest(http.MethodGet, "/ready", nil))
	fmt.Println(probe.Code, "before Run")
	topic := worker.Status().Topics["charge-card"]
	fmt.Println(topic.Slots, "slots, paused:", topic.Paused)
	// Output:
	// 503 before Run
	// 4 slots, paused: false
}

func ExampleWorker_SubscribeAsync() {
	worker, _ := camunda.NewWorker("http://localhost:8080/engine-rest")
	err := worker.SubscribeAsync("charge-card", func(ctx context.Context, task *camunda.Task) <-chan retry.Result[camunda.Variables] {
		answer := make(chan retry.Result[camunda.Variables], 1)
		go func() {
			variables, err := chargeCard(ctx, task)
			answer <- retry.Result[camunda.Variables]{Value: variables, Err: err}
		}()
		return answer
	}, camunda.ForTenants("acme"), camunda.WithVariables("amount"))
	fmt.Println(err)
	// Output: <nil>
}

func ExampleNewTask() {
	ctx := context.Background()
	task, _ := camunda.NewTask(camunda.Variables{"amount": 250})
	_, err := chargeCard(ctx, task)

	var thrown *camunda.BPMNError
	if errors.As(err, &thrown) {
		fmt.Println(thrown.Code)
	}
	// Output: CARD_DECLINED
}

func ExampleVar() {
	task, _ := camunda.NewTask(camunda.Variables{"count": 3, "tags": []string{"gift"}, "coupon": nil})

	tags, _ := camunda.Var[[]string](task, "tags")    // a Java list
	coupon, _ := camunda.Var[*string](task, "coupon") // may be null
	_, err := camunda.Var[string](task, "count")
	fmt.Println(tags, coupon)
	fmt.Println(err)
	// Output:
	// [gift] <nil>
	// camunda: variable "count": cannot read Long as string: the types differ
}

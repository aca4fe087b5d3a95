package camunda_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/camunda"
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

func Example() {
	serve := func(ctx context.Context) error {
		policy := retry.New(rules.MaxTimeElapsed(24*time.Hour), backoff.Exponential(time.Second, time.Hour).FullJitter())
		worker, err := camunda.NewWorker("http://localhost:8080/engine-rest", camunda.WithPolicy(policy))
		if err != nil {
			return err
		}
		if err := worker.Subscribe("charge-card", chargeCard); err != nil {
			return err
		}
		ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
		defer stop()
		return worker.Run(ctx)
	}
	if err := serve(context.Background()); err != nil {
		log.Fatal(err)
	}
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

package connector_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/retry/retry/camunda"
	"github.com/retry/retry/camunda/connector"
)

type Parcel struct {
	Kilograms float64 `json:"weight"`
	Express   bool    `json:"express,omitempty"`
}

type Quote struct {
	Price float64 `json:"price"`
}

func quote(_ context.Context, parcel Parcel) (Quote, error) {
	if parcel.Kilograms > 30 {
		return Quote{}, camunda.BusinessError("TOO_HEAVY", "a parcel weighs 30 kg at most")
	}
	if parcel.Express {
		return Quote{Price: 9 + 2*parcel.Kilograms}, nil
	}
	return Quote{Price: 4 + parcel.Kilograms}, nil
}

func ExampleRegister() {
	worker, err := camunda.NewWorker("http://localhost:8080/engine-rest")
	if err != nil {
		log.Panic(err)
	}
	const token = "from your store of secrets"
	const rates = "https://rates.example.com"
	err = errors.Join(
		connector.Register(worker, "shipping-quote", quote),
		connector.RegisterHTTP(worker, connector.AllowOrigins(rates), connector.WithBearerToken(rates, token)),
	)
	if err != nil {
		log.Panic(err)
	}

	// A program now calls worker.Run. Try needs no engine.
	task, _ := camunda.NewTask(camunda.Variables{"weight": 40})
	task.Topic = "shipping-quote"
	result, err := worker.Try(context.Background(), task)
	fmt.Println(result.Outcome == camunda.Thrown, err)
	// Output: true <nil>
}

func ExampleHandler() {
	ctx := context.Background()
	handler, _ := connector.Handler(quote)

	task, _ := camunda.NewTask(camunda.Variables{"weight": "2.5", "express": "true"})
	outputs, _ := handler(ctx, task)
	after, _ := camunda.NewTask(outputs)
	fmt.Println(camunda.Var[float64](after, "price"))

	task, _ = camunda.NewTask(camunda.Variables{"weight": "2,5"})
	_, err := handler(ctx, task)
	fmt.Println(err)
	// Output:
	// 14 <nil>
	// input parameter "weight": "2,5" is not a number; write one as in 1234.5
}

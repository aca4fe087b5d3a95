package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/retry/retry"
	"github.com/retry/retry/camunda"
	"github.com/retry/retry/camunda/connector"
)

// Conversion holds the inputs of the connector currency-convert. The rate is
// text, so that a bad one is the model's to handle, and not an incident.
type Conversion struct {
	Amount float64 `json:"amount"`
	Rate   string  `json:"exchangeRate"`
}

// Converted holds its outputs.
type Converted struct {
	Amount float64 `json:"convertedAmount"`
}

func convert(_ context.Context, in Conversion) (Converted, error) {
	rate, err := strconv.ParseFloat(strings.TrimSpace(in.Rate), 64)
	if err != nil || math.IsNaN(rate) || math.IsInf(rate, 0) || rate <= 0 {
		return Converted{}, camunda.BusinessError("RATE_UNAVAILABLE", fmt.Sprintf("%q is not an exchange rate", in.Rate))
	}
	return Converted{Amount: math.Round(in.Amount*rate*100) / 100}, nil
}

func newWorker(engineURL, ratesOrigin string, policy *retry.Policy) (*camunda.Worker, error) {
	worker, err := camunda.NewWorker(engineURL, camunda.WithPolicy(policy))
	if err != nil {
		return nil, err
	}
	return worker, errors.Join(
		connector.RegisterHTTP(worker, connector.AllowOrigins(ratesOrigin)),
		connector.Register(worker, "currency-convert", convert),
	)
}

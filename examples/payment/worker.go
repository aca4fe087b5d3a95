package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/retry/retry"
	"github.com/retry/retry/camunda"
)

// work is all that a real worker needs.
func work(ctx context.Context, engineURL string, policy *retry.Policy) error {
	worker, err := camunda.NewWorker(engineURL, camunda.WithPolicy(policy))
	if err != nil {
		return err
	}
	if err := worker.Subscribe("charge-card", charge); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	return worker.Run(ctx)
}

// charge plays a bank whose mood depends on the card.
func charge(_ context.Context, task *camunda.Task) (camunda.Variables, error) {
	card, err := camunda.Var[string](task, "card")
	switch {
	case err != nil:
		return nil, retry.Permanent(err)
	case card == "empty":
		return nil, camunda.BusinessError("CARD_DECLINED", "insufficient funds")
	case card == "unknown":
		return nil, retry.Permanent(errors.New("no bank issued this card"))
	case card == "offline", card == "flaky" && task.Attempt < 3:
		return nil, errors.New("the bank does not answer")
	}
	return camunda.Variables{"receipt": task.ID}, nil
}

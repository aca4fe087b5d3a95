// Payment starts a process engine on loopback, and runs a worker for payment.bpmn through each outcome.
// It needs Java 17 and Maven, and its first run downloads the engine.
//
//	go run ./examples/payment [-engine camunda]
package main

import (
	"context"
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/internal/camundatest"
	"github.com/retry/retry/listeners"
	"github.com/retry/retry/rules"
)

//go:embed payment.bpmn
var model string

func main() {
	kind := flag.String("engine", "operaton", "operaton or camunda")
	flag.Parse()
	log.SetFlags(0)
	log.Printf("Starting %s...", *kind)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, camundatest.Kind(*kind), os.Stdout)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, kind camundatest.Kind, out io.Writer) error {
	engine, err := camundatest.Start(ctx, camundatest.Config{Kind: kind})
	if err != nil {
		return err
	}
	defer engine.Stop()
	if err := engine.Deploy(ctx, model); err != nil {
		return err
	}

	// The model's RETRY_CONFIG replaces this schedule, and the listener stays.
	policy := retry.New(rules.MaxAttempts(5), backoff.Fixed(time.Minute)).
		WithListener(listeners.OnRetry(func(_ context.Context, e listeners.Event) {
			fmt.Fprintf(out, "  attempt %d: %v; the engine waits %v\n", e.Number, e.Err, e.Delay)
		}))
	ctx, stop := context.WithCancel(ctx)
	stopped := make(chan error)
	go func() {
		err := work(ctx, engine.URL, policy)
		stop()
		stopped <- err
	}()
	err = pay(ctx, engine, out)
	stop()
	return errors.Join(err, <-stopped)
}

func pay(ctx context.Context, engine *camundatest.Engine, out io.Writer) error {
	for _, card := range []string{"good", "flaky", "empty", "unknown", "offline"} {
		fmt.Fprintf(out, "card %q\n", card)
		instance, err := engine.StartInstance(ctx, "payment", map[string]any{"card": card})
		if err != nil {
			return err
		}
		switch ending, err := engine.Await(ctx, instance); {
		case err != nil:
			return err
		case ending.Incident != nil:
			fmt.Fprintln(out, "  incident:", ending.Incident.Message)
		default:
			fmt.Fprintln(out, "  ends at", ending.EndEvent)
		}
	}
	return nil
}

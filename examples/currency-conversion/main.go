// Currency-conversion starts a process engine on loopback, and runs a process
// of two connectors against a rate service that misbehaves in several ways.
// It needs Java 17 and Maven, and its first run downloads the engine.
//
//	go run ./examples/currency-conversion [-engine camunda]
package main

import (
	"context"
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"log"
	"net/http/httptest"
	"os"
	"os/signal"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/camundatest"
	"github.com/retry/retry/listeners"
)

//go:embed currency-conversion.bpmn
var model string

func main() {
	kind := flag.String("engine", "operaton", "operaton or camunda")
	flag.Parse()
	log.SetFlags(0)
	log.Printf("Starting %s...", *kind)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, camundatest.Kind(*kind), log.New(os.Stdout, "", 0))
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, kind camundatest.Kind, out *log.Logger) error {
	rates := httptest.NewServer(rateService())
	defer rates.Close()
	engine, err := camundatest.Start(ctx, camundatest.Config{Kind: kind})
	if err != nil {
		return err
	}
	defer engine.Stop()

	// The model's RETRY_CONFIG gives this policy its schedule.
	policy := retry.Default().WithListener(listeners.OnRetry(func(_ context.Context, e listeners.Event) {
		out.Printf("  attempt %d failed; the engine waits %v", e.Number, e.Delay)
	}))
	worker, err := newWorker(engine.URL, rates.URL, policy)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	stopped := make(chan error)
	go func() {
		err := worker.Run(ctx)
		stop()
		stopped <- err
	}()
	err = convertEach(ctx, engine, rates.URL, out)
	stop()
	return errors.Join(err, <-stopped)
}

func convertEach(ctx context.Context, engine *camundatest.Engine, ratesURL string, out *log.Logger) error {
	if err := engine.Deploy(ctx, model); err != nil {
		return err
	}
	for _, state := range []string{"healthy", "garbled", "verbose", "missing", "flaky", "down"} {
		out.Printf("The rate service is %s:", state)
		instance, err := engine.StartInstance(ctx, "currency-conversion", map[string]any{
			"amount":                 100,
			"exchangeRateServiceUrl": ratesURL + "/" + state,
		})
		if err != nil {
			return err
		}
		ending, err := describeEnding(ctx, engine, instance)
		if err != nil {
			return err
		}
		out.Print("  ", ending)
	}
	return nil
}

func describeEnding(ctx context.Context, engine *camundatest.Engine, instance string) (string, error) {
	ending, err := engine.Await(ctx, instance)
	if err != nil {
		return "", err
	}
	if ending.Incident != nil {
		return "incident: " + ending.Incident.Message, nil
	}
	variables, err := engine.Variables(ctx, instance)
	if amount := variables["convertedAmount"]; amount.Value != nil {
		return fmt.Sprintf("ends at %s, with the %s convertedAmount %v", ending.EndEvent, amount.Type, amount.Value), err
	}
	return "ends at " + ending.EndEvent, err
}

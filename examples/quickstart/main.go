// Quickstart retries a flaky local service, first with Do and then with
// DoValueAsync, and prints each attempt.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/attempt"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/listeners"
	"github.com/retry/retry/rules"
)

var errBusy = errors.New("the service is busy")

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	service := httptest.NewServer(flaky())
	defer service.Close()
	greet := func(ctx context.Context) (string, error) { return get(ctx, service.URL) }

	policy := retry.New(
		rules.MaxAttempts(5).And(rules.ErrorIn(errBusy, io.ErrUnexpectedEOF)),
		backoff.Exponential(100*time.Millisecond, 5*time.Second).Plus(backoff.Random(0, 50*time.Millisecond)),
	).WithListener(printAttempt)
	fmt.Println("policy:", policy)

	err := policy.Named("sync").Do(ctx, func(ctx context.Context) error {
		_, err := greet(ctx)
		return err
	})
	if err != nil {
		return err
	}

	result := <-retry.DoValueAsync(ctx, policy.Named("async"), greet)
	if result.Err != nil {
		return result.Err
	}
	fmt.Println("the service says:", result.Value)
	return nil
}

func printAttempt(_ context.Context, e listeners.Event) {
	if e.Outcome == attempt.Retrying {
		fmt.Printf("%s attempt %d: %v; retrying in %v\n", e.Policy, e.Number, e.Err, e.Delay.Round(time.Millisecond))
	} else {
		fmt.Printf("%s attempt %d: %v\n", e.Policy, e.Number, e.Outcome)
	}
}

// flaky refuses one request, cuts the next one short, and answers the third.
func flaky() http.HandlerFunc {
	var requests atomic.Int64
	return func(w http.ResponseWriter, _ *http.Request) {
		switch requests.Add(1) % 3 {
		case 1:
			w.WriteHeader(http.StatusServiceUnavailable)
		case 2:
			w.Header().Set("Content-Length", "5")
			_, _ = io.WriteString(w, "he")
		default:
			_, _ = io.WriteString(w, "hello")
		}
	}
}

func get(ctx context.Context, url string) (string, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	if resp.StatusCode == http.StatusServiceUnavailable {
		return "", errBusy
	}
	body, err := io.ReadAll(resp.Body)
	return string(body), err
}

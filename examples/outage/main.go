// Outage shows on real sockets how retries keep a service down, and how a
// retry.Dependency lets it come back. Two copies of a service with five workers
// stall for a while. One is called with plain retries, and the other through a
// dependency.
package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/rules"
)

const (
	workers        = 5
	workTime       = 40 * time.Millisecond // so the service can answer 125 calls a second
	callsPerSecond = 70

	stallFrom, stallUntil, seconds = 2, 5, 12
)

func main() {
	plain, shared := compare()
	fmt.Println("second   calls served with plain retries   with a Dependency")
	for i := range seconds {
		note := ""
		if i >= stallFrom && i < stallUntil {
			note = "   the workers are stalled"
		}
		fmt.Printf("%6d %33d%% %18d%%%s\n", i, plain[i], shared[i], note)
	}
}

// compare returns the percentage served of each second's calls, for both policies.
func compare() (plain, shared []int) {
	policy := retry.New(rules.MaxAttempts(4), backoff.Exponential(100*time.Millisecond, time.Second).FullJitter()).
		WithAttemptTimeout(500 * time.Millisecond)

	var both sync.WaitGroup
	both.Go(func() { plain = load(policy) })
	both.Go(func() { shared = load(policy.WithDependency(retry.NewDependency("service"))) })
	both.Wait()
	return plain, shared
}

// load calls a new service at a steady rate, whether or not it answers.
func load(policy *retry.Policy) []int {
	start := time.Now()
	ended := make(chan struct{})
	server := httptest.NewServer(service(start, ended))
	defer server.Close()
	defer close(ended)

	var served [seconds]atomic.Int32
	var calls sync.WaitGroup
	for i := range seconds * callsPerSecond {
		time.Sleep(time.Until(start.Add(time.Duration(i) * time.Second / callsPerSecond)))
		calls.Go(func() {
			if policy.Do(context.Background(), func(ctx context.Context) error { return get(ctx, server) }) == nil {
				served[i/callsPerSecond].Add(1)
			}
		})
	}
	calls.Wait()

	percentages := make([]int, seconds)
	for i := range served {
		percentages[i] = 100 * int(served[i].Load()) / callsPerSecond
	}
	return percentages
}

func get(ctx context.Context, server *httptest.Server) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, server.URL, nil)
	if err != nil {
		return err
	}
	resp, err := server.Client().Do(req)
	if err != nil {
		return err
	}
	return resp.Body.Close()
}

// service queues requests for its workers. Like most services, it does a
// request's work even if the caller has left.
func service(start time.Time, ended <-chan struct{}) http.Handler {
	queue := make(chan chan struct{}, 10_000)
	for range workers {
		go func() {
			for {
				select {
				case <-ended:
					return
				case done := <-queue:
					if time.Since(start) >= stallFrom*time.Second {
						time.Sleep(time.Until(start.Add(stallUntil * time.Second)))
					}
					time.Sleep(workTime)
					close(done)
				}
			}
		}()
	}
	return http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		done := make(chan struct{})
		queue <- done
		select {
		case <-done:
		case <-r.Context().Done():
		}
	})
}

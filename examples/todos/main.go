// Command todos calls a flaky local service through feign's transport, and
// through a declarative client. It skips the waits, unless it is run with -wait.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/feign"
	"github.com/retry/retry/listeners"
	"github.com/retry/retry/retrytest"
	"github.com/retry/retry/rules"
)

// Todos is the service's API. feign.New fills in the functions.
type Todos struct {
	Get    func(ctx context.Context, id int64) (Todo, error)               `feign:"GET /todos/{id}" retry:"attempts=5 delay=500ms multiplier=4 max-delay=20s"`
	Search func(ctx context.Context, user *int) ([]Todo, error)            `feign:"GET /todos?userId={user}"`
	Create func(ctx context.Context, key *string, todo Todo) (Todo, error) `feign:"POST /todos" header:"Idempotency-Key: {key}"`
	Later  func(ctx context.Context, id int64) <-chan retry.Result[Todo]   `feign:"GET /todos/{id}"`
}

func main() {
	wait := flag.Bool("wait", false, "really wait between attempts, for about half a minute in all")
	flag.Parse()
	if err := run(context.Background(), *wait); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, wait bool) error {
	gateway := &flaky{service: newService()}
	server := httptest.NewServer(gateway)
	defer server.Close()

	policy := retry.New(rules.MaxAttempts(3), backoff.Exponential(100*time.Millisecond, time.Second)).
		WithListener(listeners.OnRetry(func(_ context.Context, e listeners.Event) {
			fmt.Printf("  attempt %d failed; waiting %v\n", e.Number, e.Delay)
		}))
	if !wait {
		policy = policy.WithClock(retrytest.NewClock())
	}

	if err := throughTransport(policy, server.URL, gateway); err != nil {
		return err
	}
	return declaratively(ctx, policy, server.URL, gateway)
}

func throughTransport(policy *retry.Policy, baseURL string, gateway *flaky) error {
	client := &http.Client{Transport: &feign.Transport{Policy: policy}}

	fmt.Println("An http.Client gets a todo:")
	gateway.failNext(2)
	resp, err := client.Get(baseURL + "/todos/1")
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	fmt.Printf("  %s %s", resp.Status, body)
	return err
}

func declaratively(ctx context.Context, policy *retry.Policy, baseURL string, gateway *flaky) error {
	todos, err := feign.New[Todos](baseURL, feign.WithPolicy(policy))
	if err != nil {
		return err
	}

	fmt.Println("A declarative client gets it, and waits as its tag says:")
	gateway.failNext(4)
	todo, err := todos.Get(ctx, 1)
	if err != nil {
		return err
	}
	fmt.Printf("  %+v\n", todo)

	fmt.Println("A POST without a key is not sent again:")
	gateway.failNext(1)
	user, key := 2, "bread-1"
	_, err = todos.Create(ctx, nil, Todo{UserID: user, Title: "Pay rent"})
	fmt.Println("  not safe to resend:", errors.Is(err, feign.ErrUnsafeToResend))

	fmt.Println("One with a key is:")
	gateway.failNext(1)
	if todo, err = todos.Create(ctx, &key, Todo{UserID: user, Title: "Bake bread"}); err != nil {
		return err
	}
	later := todos.Later(ctx, todo.ID)
	created, err := todos.Search(ctx, &user)
	result := <-later
	fmt.Printf("  %+v\nEach was created once:\n  %+v\n", result.Value, created)
	return errors.Join(err, result.Err)
}

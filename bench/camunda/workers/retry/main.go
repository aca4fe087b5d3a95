// Retry is this project's worker, following the orders that worker_test.go describes. It is a
// program of its own so that its CPU time and memory are measured as the peers' are.
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"sync"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/camunda"
	"github.com/retry/retry/rules"
)

func main() {
	for orders := bufio.NewScanner(os.Stdin); orders.Scan(); {
		var topic string
		var slots, millis int
		if _, err := fmt.Sscan(orders.Text(), &topic, &slots, &millis); err != nil {
			log.Fatal(err)
		}
		ctx, stop := context.WithCancel(context.Background())
		var serving sync.WaitGroup
		serving.Go(func() {
			if err := serve(ctx, topic, slots, time.Duration(millis)*time.Millisecond); err != nil {
				log.Fatal(err)
			}
		})
		orders.Scan()
		stop()
		serving.Wait()
		fmt.Println("stopped")
	}
}

func serve(ctx context.Context, topic string, slots int, work time.Duration) error {
	options := []camunda.Option{camunda.WithPolicy(retry.New(rules.MaxAttempts(2), backoff.Fixed(time.Second)))}
	if slots > 0 {
		options = append(options, camunda.WithConcurrency(slots))
	}
	worker, err := camunda.NewWorker(os.Args[1], options...)
	if err != nil {
		return err
	}
	var begun sync.Once
	var dues sync.Map
	err = worker.Subscribe(topic, func(_ context.Context, task *camunda.Task) (camunda.Variables, error) {
		begun.Do(func() { fmt.Println("begun") })
		if work > 0 {
			time.Sleep(work)
		} else if due, retried := dues.LoadOrStore(task.ID, time.Now().Add(time.Second)); retried {
			fmt.Println(time.Since(due.(time.Time)).Seconds() * 1000)
		} else {
			return nil, errors.New("busy")
		}
		return camunda.Variables{"receipt": task.ID}, nil
	})
	if err != nil {
		return err
	}
	return worker.Run(ctx)
}

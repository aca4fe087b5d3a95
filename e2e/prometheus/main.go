// Prometheus retries a task, serves the metrics of it and its policy, and
// prints a scrape of them.
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"regexp"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/sdk/metric"

	"github.com/retry/retry"
	"github.com/retry/retry/otelretry"
	"github.com/retry/retry/tasks"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	exporter, err := prometheus.New(prometheus.WithoutScopeInfo())
	if err != nil {
		return err
	}
	otel.SetMeterProvider(metric.NewMeterProvider(metric.WithReader(exporter)))
	policy := retry.Default().Named("billing").WithListener(otelretry.Listener())

	server := httptest.NewServer(promhttp.Handler())
	defer server.Close()
	ctx, stop := context.WithTimeout(context.Background(), time.Minute)
	defer stop()

	sched := tasks.New(tasks.Memory())
	invoices := tasks.Register(sched, "invoice", func(ctx context.Context, _ string) error {
		if tasks.Attempt(ctx) < 3 {
			return errors.New("busy")
		}
		stop()
		return nil
	}, tasks.WithPolicy(policy))
	if _, err := invoices.Enqueue(ctx, "A-1"); err != nil {
		return err
	}
	if err := sched.Run(ctx); err != nil {
		return err
	}
	return scrape(server.URL)
}

// scrape prints the counts, and leaves out buckets and sums.
func scrape(url string) error {
	resp, err := http.Get(url)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	counts := regexp.MustCompile(`^retry_\w+_(total|count)\b`)
	lines := bufio.NewScanner(resp.Body)
	for lines.Scan() {
		if counts.MatchString(lines.Text()) {
			fmt.Println(lines.Text())
		}
	}
	return lines.Err()
}

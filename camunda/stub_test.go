package camunda_test

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/retry/retry/camunda"
)

const nowhere = "http://127.0.0.1/engine-rest"

// stub answers in place of the network, for tests of what the worker sends and when.
type stub func(*http.Request) (*http.Response, error)

func (s stub) RoundTrip(r *http.Request) (*http.Response, error) { return s(r) }

func (s stub) option() camunda.Option { return camunda.WithHTTPClient(&http.Client{Transport: s}) }

func respond(status int, body string) (*http.Response, error) {
	return &http.Response{StatusCode: status, Body: io.NopCloser(strings.NewReader(body))}, nil
}

// runOnce runs a worker that should stop by itself.
func runOnce(tb testing.TB, worker *camunda.Worker) error {
	tb.Helper()
	// Just before a deadline, the worker would cut its backoff short.
	ctx, cancel := context.WithCancel(tb.Context())
	defer cancel()
	defer time.AfterFunc(maxWait, cancel).Stop()
	return worker.Run(ctx)
}

func subscribed(url string, handler camunda.Handler, options ...camunda.Option) *camunda.Worker {
	worker := must(camunda.NewWorker(url, append([]camunda.Option{new(logBook).option()}, options...)...))
	if err := worker.Subscribe("t", handler); err != nil {
		panic(err)
	}
	return worker
}

package camunda_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/retry/retry/camunda"
)

func atSizes(b *testing.B, smallest int, measure func(b *testing.B, n int)) {
	b.Helper()
	for _, n := range []int{smallest, smallest * 10, smallest * 100} {
		b.Run(fmt.Sprint(n, "/by=retry"), func(b *testing.B) { measure(b, n) })
	}
}

func BenchmarkWriteAndReadVariables(b *testing.B) {
	atSizes(b, 10, func(b *testing.B, n int) {
		b.Helper()
		variables := camunda.Variables{}
		for i := range n {
			variables[fmt.Sprint("v", i)] = i
		}
		for b.Loop() {
			task, err := camunda.NewTask(variables)
			for name := range variables {
				if err == nil {
					_, err = camunda.Var[int](task, name)
				}
			}
			require.NoError(b, err)
		}
	})
}

func BenchmarkWriteAndReadJSONOfItems(b *testing.B) {
	type order struct{ Items []int }
	atSizes(b, 100, func(b *testing.B, n int) {
		b.Helper()
		variables := camunda.Variables{"order": order{make([]int, n)}}
		for b.Loop() {
			task, err := camunda.NewTask(variables)
			require.NoError(b, err)
			_, err = camunda.Var[order](task, "order")
			require.NoError(b, err)
		}
	})
}

// instantEngine has a backlog of tasks and answers at once, which leaves only the worker's own cost.
type instantEngine struct {
	unfetched, unreported atomic.Int64
	property              string
	drained               func()
}

func (e *instantEngine) RoundTrip(r *http.Request) (*http.Response, error) {
	if path.Base(r.URL.Path) != "fetchAndLock" {
		if e.unreported.Add(-1) == 0 {
			e.drained()
		}
		return &http.Response{StatusCode: http.StatusNoContent, Body: http.NoBody}, nil
	}
	var maxTasks int
	if _, err := fmt.Fscanf(r.Body, `{"maxTasks":%d`, &maxTasks); err != nil {
		return nil, err
	}
	var tasks []string
	for len(tasks) < maxTasks && e.unfetched.Load() > 0 {
		tasks = append(tasks, fmt.Sprintf(`{"id":"%d","topicName":"t","extensionProperties":{"RETRY_CONFIG":%q}}`, e.unfetched.Add(-1), e.property))
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader("[" + strings.Join(tasks, ",") + "]"))}, nil
}

func drainWithNoEngine(b *testing.B, property string, result error) {
	b.Helper()
	atSizes(b, 100, func(b *testing.B, n int) {
		b.Helper()
		for b.Loop() {
			ctx, cancel := context.WithCancel(b.Context())
			engine := &instantEngine{property: property, drained: cancel}
			engine.unfetched.Store(int64(n))
			engine.unreported.Store(int64(n))
			worker, err := camunda.NewWorker("http://127.0.0.1", camunda.WithHTTPClient(&http.Client{Transport: engine}))
			require.NoError(b, err)
			require.NoError(b, worker.Subscribe("t", func(context.Context, *camunda.Task) (camunda.Variables, error) { return nil, result }))
			require.NoError(b, worker.Run(ctx))
		}
	})
}

func BenchmarkStatusOfTopics(b *testing.B) {
	atSizes(b, 1, func(b *testing.B, n int) {
		b.Helper()
		worker := idleWorker(b, n)
		for b.Loop() {
			worker.Status()
		}
	})
}

func BenchmarkTryAtAttempt(b *testing.B) {
	atSizes(b, 1, func(b *testing.B, n int) {
		b.Helper()
		worker := idleWorker(b, 1)
		task, err := camunda.NewTask(nil)
		require.NoError(b, err)
		task.Attempt, task.Properties = n, map[string]string{"RETRY_CONFIG": "R/PT1M"}
		for b.Loop() {
			_, err := worker.Try(b.Context(), task)
			require.NoError(b, err)
		}
	})
}

func idleWorker(b *testing.B, topics int) *camunda.Worker {
	b.Helper()
	worker, err := camunda.NewWorker("http://127.0.0.1")
	require.NoError(b, err)
	for i := range topics {
		require.NoError(b, worker.Subscribe(fmt.Sprint(i), func(context.Context, *camunda.Task) (camunda.Variables, error) { return nil, nil }))
	}
	return worker
}

func BenchmarkCompleteTasksWithNoEngine(b *testing.B) { drainWithNoEngine(b, "", nil) }

func BenchmarkFailTasksWithNoEngine(b *testing.B) {
	drainWithNoEngine(b, "max-elapsed=24h delay=1h jitter=full", errors.New("busy"))
}

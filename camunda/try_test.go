package camunda_test

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/camunda"
	"github.com/retry/retry/internal/camundatest"
	"github.com/retry/retry/rules"
)

func TestTryPredictsWhatAnEngineDoes(t *testing.T) {
	long := strings.Repeat("x", 4001)
	scripts := map[string]func() (camunda.Variables, error){
		"success":           func() (camunda.Variables, error) { return camunda.Variables{"essay": long[1:]}, nil },
		"too long":          func() (camunda.Variables, error) { return camunda.Variables{"essay": long}, nil },
		"transient":         func() (camunda.Variables, error) { return camunda.Variables{"essay": camunda.Transient(long)}, nil },
		"no type":           func() (camunda.Variables, error) { return camunda.Variables{"c": make(chan int)}, nil },
		"business":          func() (camunda.Variables, error) { return nil, camunda.BusinessError("E", "no funds") },
		"failure":           func() (camunda.Variables, error) { return nil, errBusy },
		"failure, too long": func() (camunda.Variables, error) { return camunda.Variables{"essay": long}, errBusy },
		"rejected":          func() (camunda.Variables, error) { return nil, errFraud },
		"panic":             func() (camunda.Variables, error) { panic("boom") },
	}
	onEngines(t, retryConfig("R1/PT1H"), func(r *rig) {
		worker := r.worker(camunda.WithPolicy(retry.Default().StopOn(rules.ErrorIn(errFraud))))
		require.NoError(r, worker.Subscribe(r.name, func(_ context.Context, task *camunda.Task) (camunda.Variables, error) {
			return scripts[must(camunda.Var[string](task, "script"))]()
		}))
		run(r, worker)
		for name := range scripts {
			task := must(camunda.NewTask(camunda.Variables{"script": name}))
			task.Properties = map[string]string{"RETRY_CONFIG": "R1/PT1H"}
			id := r.start(map[string]any{"script": name})
			switch result := must(worker.Try(r.Context(), task)); result.Outcome {
			case camunda.Completed:
				r.endsAt(camundatest.Done, id)
			case camunda.Thrown:
				r.endsAt(camundatest.Caught, id)
				assert.Equal(r, result.Code, r.variables(id)["errorCode"].Value)
			case camunda.Incident:
				assert.Equal(r, result.Message, r.incident(id).Message, name)
			default:
				eventually(r, "the task has failed", func() bool { return r.task(id).Retries != nil })
				assert.Equal(r, []any{1, result.Message, time.Hour}, []any{*r.task(id).Retries, r.task(id).ErrorMessage, result.Delay}, name)
			}
		}
	})
}

func TestTryLetsTheEarlierWaitsPass(t *testing.T) {
	worker := subscribed(nowhere, alwaysBusy().handle, camunda.WithPolicy(policy("max-elapsed=1h delay=10m multiplier=2")))
	task := must(camunda.NewTask(nil))
	for _, want := range []string{"retried in 10m0s", "retried in 20m0s", "incident"} {
		assert.Equal(t, want+": the bank is busy", must(worker.Try(t.Context(), task)).String())
		task.Attempt++
	}
	_, err := worker.Try(t.Context(), task)
	assert.ErrorContains(t, err, "gives up after attempt 3")
}

func TestTryKeepsTheWorkersRules(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		worker := subscribed(nowhere, hang, camunda.WithPolicy(policy("attempts=2 delay=1s attempt-timeout=1m")))
		require.NoError(t, worker.Subscribe("narrow", func(_ context.Context, task *camunda.Task) (camunda.Variables, error) {
			return camunda.Variables{"names": task.Names()}, nil
		}, camunda.WithVariables("a")))
		require.NoError(t, worker.Subscribe("unsafe", atMostOnce(func(context.Context, *camunda.Task) (camunda.Variables, error) { panic("boom") })))
		task := must(camunda.NewTask(camunda.Variables{"a": 1, "b": 2}))
		try := func(topic string) camunda.Result {
			task.Topic = topic
			return must(worker.Try(t.Context(), task))
		}
		_, err := worker.Try(t.Context(), task)
		assert.ErrorContains(t, err, `["narrow" "t" "unsafe"]`)
		assert.Equal(t, "retried in 1s: context deadline exceeded", try("t").String())
		assert.Equal(t, camunda.Variables{"names": []string{"a"}}, try("narrow").Variables)
		assert.Regexp(t, "^incident: .*may have been applied", try("unsafe"))
		assert.NotEqual(t, task.ID, must(camunda.NewTask(nil)).ID)

		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		_, err = worker.Try(ctx, task)
		assert.ErrorIs(t, err, context.Canceled)
	})
}

package camunda_test

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/camunda"
	"github.com/retry/retry/internal/camundatest"
	"github.com/retry/retry/internal/enginerest"
	"github.com/retry/retry/listeners"
	"github.com/retry/retry/rules"
)

func alwaysBusy() *script { return failing(slices.Repeat([]error{errBusy}, 1000)...) }

// journal records what a policy's listeners hear, but for the elapsed time.
type journal struct {
	mu     sync.Mutex
	events []listeners.Event
}

func (j *journal) hear(_ context.Context, e listeners.Event) {
	j.mu.Lock()
	defer j.mu.Unlock()
	e.Elapsed = 0
	j.events = append(j.events, e)
}

func (j *journal) heard() []listeners.Event {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.events)
}

func TestAPolicyDecidesAsInDoThoughEachAttemptHasAnotherWorker(t *testing.T) {
	t.Parallel()
	for name, p := range map[string]*retry.Policy{
		"countdown":      retry.New(rules.MaxAttempts(4), backoff.Exponential(10*time.Millisecond, time.Second)),
		"jitter":         retry.New(rules.MaxAttempts(4), backoff.Exponential(10*time.Millisecond, time.Second).FullJitter()).WithSeed(7),
		"previous delay": retry.New(rules.MaxAttempts(4), backoff.Decorrelated(10*time.Millisecond, time.Second)).WithSeed(7),
	} {
		t.Run(name, func(t *testing.T) {
			var want journal
			require.ErrorIs(t, p.WithListener(want.hear).Do(t.Context(), func(context.Context) error { return errBusy }), retry.ErrExhausted)
			onEngines(t, "", func(r *rig) {
				var got journal
				id := r.start(nil)
				for range 4 {
					ctx, cancel := context.WithTimeout(r.Context(), maxWait)
					worker := r.worker(camunda.WithPolicy(p.WithListener(got.hear)), camunda.WithConcurrency(1))
					require.NoError(r, worker.Subscribe(r.name, func(_ context.Context, task *camunda.Task) (camunda.Variables, error) {
						cancel()
						assert.Equal(r, []string{"own"}, task.Names())
						return nil, errBusy
					}, camunda.WithVariables("own"), camunda.WithLocalVariables()))
					r.call(http.MethodPut, "/execution/"+r.task(id).ExecutionID+"/localVariables/own", camundatest.Value{Value: 1})
					require.NoError(r, worker.Run(ctx))
				}
				r.incident(id)
				assert.Equal(r, want.heard(), got.heard())
				assert.Empty(r, r.variables(id), "the state is no process variable")
				history := must(r.engine.History(r.Context(), id))
				assert.True(r, slices.ContainsFunc(history, func(v camundatest.Variable) bool { return v.Name == "retryState" }), "a listener needs the elapsed time")
			})
		})
	}
}

func TestAPolicyWithNoBoundGoesOn(t *testing.T) {
	onEngines(t, retryConfig("attempts=unlimited delay=1ms"), func(r *rig) {
		handler := failing(slices.Repeat([]error{errBusy}, 20)...)
		r.serve(handler.handle)
		r.endsAt(camundatest.Done, r.start(nil))
		assert.EqualValues(r, 21, handler.runs.Load())
	})
}

func TestElapsedTimeEndsAPolicy(t *testing.T) {
	onEngines(t, retryConfig("max-elapsed=1s delay=100ms"), func(r *rig) {
		handler := alwaysBusy()
		r.serve(handler.handle)
		assert.Contains(r, r.incident(r.start(nil)).Details, "gave up")
		assert.LessOrEqual(r, handler.runs.Load(), int32(10))
	})
}

func TestAnOperatorsRetryRunsThatManyMoreTimes(t *testing.T) {
	t.Parallel()
	for _, config := range []string{"R1/PT0S", "attempts=2 max-elapsed=1h delay=0s", "max-elapsed=1ms delay=5ms", "attempts=1"} {
		t.Run(config, func(t *testing.T) {
			onEngines(t, retryConfig(config), func(r *rig) {
				handler := alwaysBusy()
				r.serve(handler.handle)
				id := r.start(nil)
				task := r.incident(id).TaskID
				for _, retries := range []int{1, 1, 3} {
					handler.runs.Store(0)
					require.NoError(r, r.engine.SetRetries(r.Context(), task, retries))
					r.incident(id)
					assert.EqualValues(r, retries, handler.runs.Load())
				}
			})
		})
	}
}

func TestAnOperatorsCountRulesEvenIfItEqualsTheLastOneReported(t *testing.T) {
	onEngines(t, retryConfig("attempts=unlimited delay=1ms"), func(r *rig) {
		handler := failing(errBusy, retry.Permanent(errFraud), errBusy, errBusy, errBusy)
		r.serve(handler.handle)
		id := r.start(nil)
		require.NoError(r, r.engine.SetRetries(r.Context(), r.incident(id).TaskID, 3))
		assert.Equal(r, errBusy.Error(), r.incident(id).Message)
		assert.EqualValues(r, 2+3, handler.runs.Load())
	})
}

func TestWithoutItsStateTheEnginesCountRules(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]func(*rig, camundatest.Task, string){
		"deleted": func(r *rig, _ camundatest.Task, path string) { r.call(http.MethodDelete, path, nil) },
		"garbled": func(r *rig, _ camundatest.Task, path string) {
			r.call(http.MethodPut, path, camundatest.Value{Value: "{"})
		},
		"count changed": func(r *rig, task camundatest.Task, _ string) {
			require.NoError(r, r.engine.SetRetries(r.Context(), task.ID, 2))
		},
	} {
		t.Run(name, func(t *testing.T) {
			onEngines(t, "", func(r *rig) {
				handler := alwaysBusy()
				handler.errs[0] = retry.After(errBusy, time.Hour)
				r.serve(handler.handle, camunda.WithPolicy(policy("attempts=unlimited delay=1ms")))
				id := r.start(nil)
				eventually(r, "the task has failed", func() bool { return r.task(id).Retries != nil })
				task := r.task(id)
				due := must(time.Parse(camundatest.DateLayout, task.LockExpirationTime))
				assert.WithinRange(r, due, time.Now().Add(55*time.Minute), time.Now().Add(73*time.Minute), "the hint is the wait")

				damage(r, task, "/execution/"+task.ExecutionID+"/localVariables/retryState")
				left := *r.task(id).Retries
				r.call(http.MethodPost, "/external-task/"+task.ID+"/unlock", nil)
				r.incident(id)
				assert.EqualValues(r, 1+left, handler.runs.Load())
				assert.Equal(r, name == "garbled", strings.Contains(r.logs.String(), "retryState is unreadable"))
			})
		})
	}
}

func TestTheModelSetsTheScheduleAndTheCodeKeepsItsFilters(t *testing.T) {
	onEngines(t, camundatest.Property("retries", "PT0S, pt0.01s"), func(r *rig) {
		worker := r.worker(camunda.WithRetryProperty("retries"), camunda.WithPolicy(policy("attempts=1")))
		require.NoError(r, worker.Subscribe(r.name, byCase, camunda.WithTopicPolicy(policy("R9/PT1H").Only(rules.ErrorIn(errBusy)))))
		run(r, worker)
		assert.Contains(r, r.incident(r.start(map[string]any{"case": "exhausted"})).Message, "attempt 3")
		assert.Contains(r, r.incident(r.start(map[string]any{"case": "rejected"})).Message, "attempt 1")
	})
}

func TestAWrongScheduleFallsBackAndIsReportedOnce(t *testing.T) {
	onEngines(t, retryConfig("R3/P5M"), func(r *rig) {
		handler := alwaysBusy()
		r.serve(handler.handle, camunda.WithPolicy(policy("R1/PT0S")))
		for range 2 {
			incident := r.incident(r.start(nil))
			assert.Equal(r, errBusy.Error(), incident.Message)
			assert.Regexp(r, `^RETRY_CONFIG was ignored .*R3/P5M`, incident.Details)
		}
		assert.EqualValues(r, 4, handler.runs.Load())
		assert.Equal(r, 1, strings.Count(r.logs.String(), "RETRY_CONFIG was ignored"))
	})
}

// This test runs alone, since any other worker's poll would wake the waiting one too.
func TestANudgeWakesAWaitingPoll(t *testing.T) {
	camundatest.OnEach(t, func(t *testing.T, engine *camundatest.Engine) {
		t.Helper()
		r := newRig(t, engine)
		r.deploy(camundatest.Model(r.name, ""))
		client := enginerest.Client{HTTP: http.DefaultClient, BaseURL: r.url, WorkerID: "w"}
		fetch := enginerest.Fetch{MaxTasks: 1, Topics: []enginerest.Topic{{Name: r.name, LockDuration: 600_000}}}
		r.start(nil)
		task := must(client.Fetch(t.Context(), fetch, 0))[0]
		require.NoError(t, client.Report(t.Context(), task.ID, enginerest.Report{Failure: &enginerest.Failure{Retries: 1, Timeout: 500}}))

		// Left alone, the engine would look again only after 30 seconds.
		ctx, cancel := context.WithTimeout(t.Context(), 25*time.Second)
		defer cancel()
		time.AfterFunc(600*time.Millisecond, func() { _ = client.Nudge(ctx) })
		tasks, err := client.Fetch(ctx, fetch, time.Minute)
		require.NoError(t, err)
		assert.Len(t, tasks, 1)
	})
}

package camunda_test

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"net/http"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/attempt"
	"github.com/retry/retry/camunda"
	"github.com/retry/retry/internal/camundatest"
	"github.com/retry/retry/listeners"
	"github.com/retry/retry/rules"
)

func TestAWorkerIsReadyWhileItsFetchesSucceed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var down atomic.Bool
		worker := subscribed(nowhere, hang, stub(func(*http.Request) (*http.Response, error) {
			if down.Load() {
				return respond(http.StatusServiceUnavailable, "")
			}
			return idle(0, time.Second)
		}).option())
		assert.Equal(t, camunda.Status{Slots: 64, Topics: map[string]camunda.TopicStatus{"t": {Slots: 64}}}, worker.Status())

		ctx, cancel := context.WithCancel(t.Context())
		go func() { assert.NoError(t, worker.Run(ctx)) }()
		time.Sleep(1500 * time.Millisecond)
		assert.True(t, worker.Status().Ready)

		down.Store(true)
		time.Sleep(time.Minute)
		status := worker.Status()
		assert.False(t, status.Ready)
		assert.ErrorContains(t, status.Err, "503")
		assert.Equal(t, 59500*time.Millisecond, time.Since(status.LastContact))
		assert.Greater(t, status.FetchErrors, int64(20))
		assert.Equal(t, status.FetchErrors, status.Topics["t"].FetchErrors)

		down.Store(false)
		time.Sleep(5 * time.Second)
		assert.True(t, worker.Status().Ready)
		assert.NoError(t, worker.Status().Err)
		cancel()
		assert.False(t, worker.Status().Ready, "a shutdown has begun")
		time.Sleep(time.Minute)
	})
}

func TestListenersLogsAndCountsSayWhatBecameOfTheTask(t *testing.T) {
	onEngines(t, "", func(r *rig) {
		r.deployMapping(`${externalTask.getErrorMessage() == 'mapped'}`, retryConfig("R1/PT0.2S"))
		events, attempts := make(chan listeners.Event, 10), new(logBook)
		worker := r.worker(
			camunda.WithPolicy(retry.Default().WithListener(listeners.Log(slog.New(slog.NewTextHandler(attempts, nil))))),
			camunda.WithListener(func(context.Context, listeners.Event) { panic("a faulty listener") }),
			camunda.WithListener(func(ctx context.Context, e listeners.Event) {
				e.Policy = camunda.TaskFrom(ctx).BusinessKey
				events <- e
			}))
		require.NoError(r, worker.Subscribe(r.name, func(_ context.Context, task *camunda.Task) (camunda.Variables, error) {
			switch task.BusinessKey {
			case "declined":
				return nil, camunda.BusinessError("DECLINED", "no funds")
			case "refused":
				return camunda.Variables{"essay": strings.Repeat("x", 4001)}, nil
			case "failing":
				return nil, errBusy
			case "mapped":
				return nil, retry.Permanent(fmt.Errorf("%s", task.BusinessKey))
			case "cancelled":
				r.call(http.MethodDelete, "/process-instance/"+task.ProcessInstanceID, nil)
			}
			return nil, nil
		}))
		run(r, worker)
		hear := func(key string, want attempt.Outcome) listeners.Event {
			e := receive(r, events)
			assert.Equal(r, key+" "+want.String(), e.Policy+" "+e.Outcome.String())
			return e
		}
		try := func(key string, want attempt.Outcome) listeners.Event {
			r.startAt(r.name, key, nil)
			return hear(key, want)
		}

		assert.NoError(r, try("fine", attempt.Succeeded).Err)
		assert.ErrorAs(r, try("declined", attempt.Succeeded).Err, new(*camunda.BPMNError))
		assert.Empty(r, attempts.String(), "a BPMN error is no giving up")
		assert.ErrorContains(r, try("refused", attempt.Rejected).Err, `variable "essay"`)
		assert.ErrorIs(r, try("cancelled", attempt.Canceled).Err, camunda.ErrLockLost)
		try("failing", attempt.Retrying)
		assert.GreaterOrEqual(r, hear("failing", attempt.Exhausted).Elapsed, 200*time.Millisecond, "it covers both attempts")
		try("mapped", attempt.Rejected)

		assert.Equal(r, camunda.TopicStatus{Slots: 64, Completed: 1, Thrown: 2, Retried: 1, Incidents: 2, LocksLost: 1}, worker.Status().Topics[r.name])
		named := ` topic=` + r.name + ` task=\S+ instance=\S+ business_key=failing`
		assert.Regexp(r, `ERROR msg="camunda: the task failed, and has an incident"`+named+`.*the bank is busy`, r.logs.String())
		assert.NotRegexp(r, `incident.*business_key=(mapped|declined)`, r.logs.String())
		assert.Contains(r, r.logs.String(), "a faulty listener")
		assert.Regexp(r, `gave up.*`+named, attempts.String())
	})
}

func TestATaskTellsItsHistory(t *testing.T) {
	onEngines(t, "", func(r *rig) {
		r.deploy(strings.Replace(camundatest.Model(r.name, retryConfig("R1/PT0S")), "<process ", `<process camunda:versionTag="v2" `, 1))
		tasks := make(chan camunda.Task, 2)
		before := time.Now().Truncate(time.Millisecond)
		id := r.start(nil)
		after := time.Now()
		r.serve(func(ctx context.Context, task *camunda.Task) (camunda.Variables, error) {
			assert.Same(r, task, camunda.TaskFrom(ctx))
			assert.Equal(r, "pod-"+r.name, r.task(id).WorkerID)
			tasks <- *task
			return nil, errBusy
		}, camunda.WithWorkerID(" pod-"+r.name+"\n"))
		first, second := receive(r, tasks), receive(r, tasks)
		assert.Equal(r, []any{1, "", "v2"}, []any{first.RetriesLeft, first.PreviousError, first.VersionTag})
		assert.Equal(r, []any{0, errBusy.Error()}, []any{second.RetriesLeft, second.PreviousError})
		assert.WithinRange(r, second.Created, before, after)
		assert.Nil(r, camunda.TaskFrom(r.Context()))
	})
}

func TestAPolicyWithNoCountHasAlwaysRetriesLeft(t *testing.T) {
	got := reportFor(t, `"retries":null`, func(_ context.Context, task *camunda.Task) (camunda.Variables, error) {
		return camunda.Variables{"left": task.RetriesLeft}, nil
	}, camunda.WithPolicy(policy("max-elapsed=1h")))
	assert.Contains(t, string(got.Variables), fmt.Sprint(math.MaxInt))
}

func TestARuleOrListenerThatEndsItsGoroutineLosesNoTask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		engine := newVirtualEngine(0)
		engine.add("t", 2)
		worker := engine.worker(camunda.WithConcurrency(1),
			camunda.WithPolicy(retry.Default().Only(rules.If(func(error) bool { runtime.Goexit(); return true }))),
			camunda.WithListener(func(context.Context, listeners.Event) { runtime.Goexit() }))
		require.NoError(t, worker.Subscribe("t", failing(nil, errBusy).handle))
		run(t, worker)
		time.Sleep(time.Second)
		assert.True(t, engine.task("0").completed)
		assert.Regexp(t, "(?s)the bank is busy.*Goexit", engine.task("1").message)
	})
}

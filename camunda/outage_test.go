package camunda_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/camunda"
	"github.com/retry/retry/feign"
	"github.com/retry/retry/internal/camundatest"
)

// downUntil returns a handler that fails until then.
func downUntil(end time.Time) camunda.Handler {
	return func(context.Context, *camunda.Task) (camunda.Variables, error) {
		time.Sleep(5 * time.Millisecond)
		if time.Now().Before(end) {
			return nil, errBusy
		}
		return nil, nil
	}
}

// The outage alone takes 9 seconds.
func TestTwoThousandInstancesRideOutAnOutage(t *testing.T) {
	t.Parallel()
	r := newRig(t, camundatest.Shared(t, camundatest.Config{Kind: camundatest.Camunda}))
	r.deploy(camundatest.Model(r.name, retryConfig("R3/PT1S")))
	r.startMany(2000)
	worker := r.worker(camunda.WithPolicy(retry.Default().WithDependency(retry.NewDependency("bank"))))
	require.NoError(r, worker.Subscribe(r.name, downUntil(time.Now().Add(9*time.Second))))
	run(r, worker)
	r.awaitRest()
	incidents := r.count("/external-task", "topicName="+r.name)
	r.Logf("%d incidents", incidents)
	assert.LessOrEqual(r, incidents, 20)
}

func TestAnOutageOfThreeSchedulesCostsFewIncidentsAtAnyScale(t *testing.T) {
	for text, schedule := range map[string]time.Duration{
		"R3/PT1S": 3 * time.Second, "R3/PT5M": 15 * time.Minute, "PT1M,PT10M,PT1H": 71 * time.Minute, "R10/PT10S": 100 * time.Second,
	} {
		t.Run(text, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				engine := newVirtualEngine(4 * time.Millisecond)
				engine.add("t", 2000)
				worker := engine.worker(camunda.WithPolicy(policy(text).WithDependency(retry.NewDependency("bank"))))
				require.NoError(t, worker.Subscribe("t", downUntil(time.Now().Add(3*schedule))))
				run(t, worker)
				time.Sleep(3 * schedule)
				assert.True(t, worker.Status().Topics["t"].Paused)
				time.Sleep(schedule + 10*time.Second)
				assert.False(t, worker.Status().Topics["t"].Paused)

				incidents := engine.count("t", (*virtualTask).hasIncident)
				t.Logf("%d incidents", incidents)
				assert.LessOrEqual(t, incidents, 10)
				assert.Equal(t, 2000-incidents, engine.count("t", (*virtualTask).isCompleted))
				assert.Less(t, engine.seen("unlock"), 100, "tasks are not fetched only to be held")
			})
		})
	}
}

func TestAnOutagePausesOnlyTheTopicsThatShareIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		bank := retry.NewDependency("bank")
		viaBank := camunda.WithTopicPolicy(policy("R3/PT5M").WithDependency(bank))
		engine := newVirtualEngine(4 * time.Millisecond)
		engine.add("charge", 500)
		engine.add("refund", 500)
		worker := engine.worker()
		handler := downUntil(time.Now().Add(time.Minute))
		require.NoError(t, worker.Subscribe("charge", handler, viaBank))
		require.NoError(t, worker.Subscribe("refund", handler, viaBank))
		require.NoError(t, worker.Subscribe("mail", taking(0)))
		run(t, worker)
		time.Sleep(30 * time.Second)
		engine.add("mail", 100)
		time.Sleep(time.Second)
		assert.Equal(t, 100, engine.count("mail", (*virtualTask).isCompleted))

		hasFailed := func(task *virtualTask) bool { return task.Retries != nil }
		time.Sleep(28 * time.Second)
		assert.EqualValues(t, bank.Status().Sent, engine.count("charge", hasFailed)+engine.count("refund", hasFailed), "a held attempt counts for nothing")
		assert.Less(t, bank.Status().Sent, uint64(250))
		time.Sleep(6 * time.Minute)
		assert.Equal(t, 1000, engine.count("charge", (*virtualTask).isCompleted)+engine.count("refund", (*virtualTask).isCompleted))
	})
}

// closedUntil is a limiter that fails until then, which makes a dependency hold attempts.
type closedUntil time.Time

func (c closedUntil) Wait(context.Context) error {
	if time.Now().Before(time.Time(c)) {
		return errBusy
	}
	return nil
}

func TestAHeldTaskGoesBackUntouched(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		engine, handler := newVirtualEngine(0), failing()
		engine.add("t", 1)
		bank := retry.NewDependency("bank", retry.PacedBy(closedUntil(time.Now().Add(10*time.Second))))
		worker := engine.worker(camunda.WithPolicy(policy("attempts=1").WithDependency(bank)))
		require.NoError(t, worker.Subscribe("t", handler.handle))
		run(t, worker)
		time.Sleep(9 * time.Second)
		assert.Positive(t, engine.seen("unlock"))
		assert.Less(t, engine.seen("unlock"), 100)
		assert.Zero(t, engine.seen("complete")+engine.seen("failure"))
		time.Sleep(5 * time.Second)
		assert.True(t, engine.task("0").completed)
		assert.EqualValues(t, 1, handler.runs.Load())
	})
}

func TestWorkThatCanNeverSucceedStillEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		engine := newVirtualEngine(4 * time.Millisecond)
		engine.add("t", 30)
		worker := engine.worker(camunda.WithPolicy(policy("R3/PT1S").WithDependency(retry.NewDependency("bank"))))
		require.NoError(t, worker.Subscribe("t", alwaysBusy().handle))
		run(t, worker)
		time.Sleep(30 * time.Minute)
		assert.Equal(t, 30, engine.count("t", (*virtualTask).hasIncident))
	})
}

func TestTheDefaultPolicyRetriesAModelsTaskAfterAFeignCallGaveUp(t *testing.T) {
	onEngines(t, retryConfig("R3/PT0S"), func(r *rig) {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }))
		defer server.Close()
		type bankAPI struct {
			Balance func(context.Context) (int, error) `feign:"GET /balance"`
		}
		api := must(feign.New[bankAPI](server.URL))
		var runs atomic.Int32
		r.serve(func(ctx context.Context, _ *camunda.Task) (camunda.Variables, error) {
			runs.Add(1)
			_, err := api.Balance(ctx)
			assert.ErrorIs(r, err, retry.ErrExhausted)
			return nil, err
		}, camunda.WithPolicy(retry.Default()))
		r.incident(r.start(nil))
		assert.EqualValues(r, 4, runs.Load())
	})
}

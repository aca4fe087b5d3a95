package camunda_test

import (
	"bufio"
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry/camunda"
	"github.com/retry/retry/internal/camundatest"
)

// shortLock runs out within a test, and yet can be kept on a busy machine.
var shortLock = camunda.WithLockDuration(4 * time.Second)

// steal gives a task to another worker.
func (r *rig) steal(task string) {
	r.call(http.MethodPost, "/external-task/"+task+"/unlock", nil)
	r.call(http.MethodPost, "/external-task/"+task+"/lock", map[string]any{"workerId": "thief", "lockDuration": 600_000})
}

func TestALockIsKeptForAsLongAsTheHandlerRuns(t *testing.T) {
	onEngines(t, "", func(r *rig) {
		proxy := r.spoil("extendLock", 1, (*exchange).cut)
		handler := newBlocker()
		r.serve(handler.handle, shortLock)
		r.serve(handler.handle, shortLock)
		id := r.start(nil)
		eventually(r, "the first lock would have run out", func() bool { return proxy.count("extendLock") > 5 })
		close(handler.release)
		r.endsAt(camundatest.Done, id)
		assert.Len(r, handler.began, 1)
	})
}

func TestALateRenewalDoesNotCutTheWait(t *testing.T) {
	onEngines(t, retryConfig("R1/PT10M"), func(r *rig) {
		renewing, renewed := make(chan struct{}), make(chan struct{})
		r.spoil("extendLock", 1, func(x *exchange) {
			close(renewing)
			time.Sleep(300 * time.Millisecond)
			x.pass()
			close(renewed)
		})
		r.serve(func(context.Context, *camunda.Task) (camunda.Variables, error) {
			<-renewing
			return nil, errBusy
		}, shortLock)
		id := r.start(nil)
		receive(r, renewed)
		eventually(r, "the task has failed", func() bool { return r.task(id).Retries != nil })
		due := must(time.Parse(camundatest.DateLayout, r.task(id).LockExpirationTime))
		assert.Greater(r, time.Until(due), 8*time.Minute)
	})
}

func TestALostLockCancelsTheHandlerAndNothingIsSent(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*rig, *camunda.Task){
		"taken": func(r *rig, task *camunda.Task) { r.steal(task.ID) },
		"cancelled": func(r *rig, task *camunda.Task) {
			r.call(http.MethodDelete, "/process-instance/"+task.ProcessInstanceID, nil)
		},
	} {
		t.Run(name, func(t *testing.T) {
			onEngines(t, "", func(r *rig) {
				proxy := r.watch()
				handler := newBlocker()
				stop := r.serve(func(ctx context.Context, task *camunda.Task) (camunda.Variables, error) {
					_, _ = handler.handle(ctx, task)
					return nil, nil
				}, shortLock, camunda.WithConcurrency(1))
				r.start(nil)
				lose(r, receive(r, handler.began))
				assert.ErrorIs(r, receive(r, handler.causes), camunda.ErrLockLost)
				require.NoError(r, stop())
				assert.Zero(r, proxy.count("complete")+proxy.count("failure")+proxy.count("unlock"))
				assert.Contains(r, r.logs.String(), "the lock was lost")
			})
		})
	}
}

func TestALockThatCannotBeRenewedCancelsTheHandlerAndCountsNoAttempt(t *testing.T) {
	onEngines(t, retryConfig("R0/PT0S"), func(r *rig) {
		var partitioned atomic.Bool
		partitioned.Store(true)
		r.intercept(func(x *exchange) {
			if x.action == "extendLock" && partitioned.Load() {
				x.cut()
			}
			x.pass()
		})
		handler := newBlocker()
		r.serve(handler.handle, camunda.WithLockDuration(time.Second))
		id := r.start(nil)
		assert.ErrorIs(r, receive(r, handler.causes), camunda.ErrLockLost)
		partitioned.Store(false)
		close(handler.release)
		r.endsAt(camundatest.Done, id)
	})
}

func TestWorkThatEndsAfterItsLockRanOutIsStillReported(t *testing.T) {
	onEngines(t, "", func(r *rig) {
		var partitioned atomic.Bool
		r.intercept(func(x *exchange) {
			if partitioned.Load() {
				x.cut()
			}
			x.pass()
		})
		var runs atomic.Int32
		r.serve(func(ctx context.Context, _ *camunda.Task) (camunda.Variables, error) {
			runs.Add(1)
			partitioned.Store(true)
			<-ctx.Done()
			partitioned.Store(false)
			return nil, nil
		}, shortLock)
		r.endsAt(camundatest.Done, r.start(nil))
		assert.EqualValues(r, 1, runs.Load())
	})
}

func TestATaskThatIsFetchedAgainDoesNotRunTwice(t *testing.T) {
	onEngines(t, "", func(r *rig) {
		handler := newBlocker()
		stop := r.serve(handler.handle)
		id := r.start(nil)
		r.call(http.MethodPost, "/external-task/"+receive(r, handler.began).ID+"/unlock", nil)
		eventually(r, "the worker has fetched it again", func() bool { return r.locked() == 1 })
		close(handler.release)
		r.endsAt(camundatest.Done, id)
		require.NoError(r, stop())
		assert.Empty(r, handler.began)
	})
}

func TestACopyThatArrivesAfterTheReportIsDropped(t *testing.T) {
	onEngines(t, retryConfig("R1/PT10M"), func(r *rig) {
		var copies atomic.Int32
		refetched, reported, delivered := make(chan struct{}), make(chan struct{}), make(chan struct{})
		r.intercept(func(x *exchange) {
			answer := x.forward()
			switch {
			case x.action == "failure" && x.n == 1:
				defer close(reported)
			case x.action == "fetchAndLock" && answer.Body.Len() > 2 && copies.Add(1) == 2:
				close(refetched)
				<-reported
				time.Sleep(200 * time.Millisecond)
			case copies.Load() == 2 && x.action == "fetchAndLock" && copies.Add(1) == 3:
				close(delivered)
			}
			x.relay(answer)
		})
		var runs atomic.Int32
		stop := r.serve(func(_ context.Context, task *camunda.Task) (camunda.Variables, error) {
			if runs.Add(1) == 1 {
				assert.NoError(r, r.engine.Call(r.Context(), http.MethodPost, "/external-task/"+task.ID+"/unlock", nil, nil))
				<-refetched
			}
			return nil, errBusy
		})
		r.start(nil)
		receive(r, delivered)
		require.NoError(r, stop())
		assert.EqualValues(r, 1, runs.Load())
		assert.Equal(r, 1, r.locked(), "the retry still waits")
	})
}

func TestOnlyFreeSlotsAreFetchedFor(t *testing.T) {
	onEngines(t, "", func(r *rig) {
		other := newRig(r.T, r.engine)
		other.deploy(camundatest.Model(other.name, ""))
		var ids []string
		for range 4 {
			ids = append(ids, r.start(nil), other.start(nil))
		}
		handler := newBlocker()
		worker := r.worker(camunda.WithConcurrency(5))
		require.NoError(r, worker.Subscribe(r.name, handler.handle))
		require.NoError(r, worker.Subscribe(other.name, handler.handle))
		run(r, worker)
		for range 5 {
			receive(r, handler.began)
		}
		assert.Equal(r, 5, r.locked()+other.locked())
		close(handler.release)
		for _, id := range ids {
			r.endsAt(camundatest.Done, id)
		}
	})
}

func TestASuspendedInstanceKeepsItsResultAndGivesUpItsSlot(t *testing.T) {
	onEngines(t, "", func(r *rig) {
		proxy := r.watch()
		handler := newBlocker()
		r.serve(handler.handle, shortLock, camunda.WithConcurrency(1))
		id := r.start(nil)
		receive(r, handler.began)
		r.call(http.MethodPut, "/process-instance/"+id+"/suspended", map[string]bool{"suspended": true})
		eventually(r, "the lock has run out", func() bool { return proxy.count("extendLock") > 3 })
		close(handler.release)
		r.endsAt(camundatest.Done, r.start(nil))
		r.call(http.MethodPut, "/process-instance/"+id+"/suspended", map[string]bool{"suspended": false})
		r.endsAt(camundatest.Done, id)
		assert.Len(r, handler.began, 1, "only the second instance ran since")
		assert.Empty(r, handler.causes)
	})
}

const (
	victimURL        = "CAMUNDA_TEST_VICTIM_URL"
	victimTopic      = "CAMUNDA_TEST_VICTIM_TOPIC"
	victimAtMostOnce = "CAMUNDA_TEST_VICTIM_AT_MOST_ONCE"
)

// runVictim is a worker process that fails once, and then hangs in mid-task until it is killed.
func runVictim(url string) {
	worker := must(camunda.NewWorker(url, shortLock))
	_ = worker.Subscribe(os.Getenv(victimTopic), func(ctx context.Context, task *camunda.Task) (camunda.Variables, error) {
		if task.Attempt > 1 {
			if os.Getenv(victimAtMostOnce) != "" && task.AtMostOnce(ctx) != nil {
				os.Exit(1)
			}
			fmt.Println("working")
			time.Sleep(maxWait)
			os.Exit(1)
		}
		return nil, errBusy
	})
	ctx, cancel := context.WithTimeout(context.Background(), maxWait)
	defer cancel()
	panic(worker.Run(ctx))
}

func (r *rig) killAWorker(env ...string) {
	victim := exec.CommandContext(r.Context(), os.Args[0])
	victim.Env = append(append(os.Environ(), env...), victimURL+"="+r.url, victimTopic+"="+r.name)
	output := must(victim.StdoutPipe())
	require.NoError(r, victim.Start())
	require.Equal(r, "working\n", must(bufio.NewReader(output).ReadString('\n')))
	require.NoError(r, victim.Process.Kill())
	require.Error(r, victim.Wait())
}

func TestAKilledWorkersTaskGoesOnElsewhereAtTheSameAttempt(t *testing.T) {
	onEngines(t, retryConfig("attempts=2 max-elapsed=1h delay=0s"), func(r *rig) {
		id := r.start(nil)
		r.killAWorker()

		r.serve(func(_ context.Context, task *camunda.Task) (camunda.Variables, error) {
			return camunda.Variables{"attempt": task.Attempt}, nil
		})
		r.endsAt(camundatest.Done, id)
		assert.EqualValues(r, "2", r.variables(id)["attempt"].Value)
	})
}

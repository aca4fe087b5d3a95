package camunda_test

import (
	"context"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry/camunda"
	"github.com/retry/retry/internal/camundatest"
)

func (x *exchange) databaseFault() {
	x.reply(http.StatusInternalServerError, `{"type":"ProcessEnginePersistenceException","message":"An exception occurred in the persistence layer.","code":0}`)
}

func TestAReportIsSentAgainWithoutRerunningTheHandler(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]func(*exchange){
		"cut":         (*exchange).cut,
		"answer lost": (*exchange).loseAnswer,
		"conflict":    (*exchange).conflict,
		"database":    (*exchange).databaseFault,
		"gateway":     func(x *exchange) { x.reply(http.StatusBadGateway, "<html>") },
		"redeploying": func(x *exchange) { x.reply(http.StatusNotFound, "<html>") },
		"login page":  func(x *exchange) { x.reply(http.StatusOK, "<html>") },
	} {
		t.Run(name, func(t *testing.T) {
			onEngines(t, retryConfig("R1/PT0S"), func(r *rig) {
				r.intercept(func(x *exchange) {
					if (x.action == "complete" || x.action == "failure" || x.action == "bpmnError") && x.n <= 2 {
						fault(x)
					} else {
						x.pass()
					}
				})
				handler := failing(errBusy, nil, camunda.BusinessError("E", ""))
				stop := r.serve(handler.handle)
				r.endsAt(camundatest.Done, r.start(nil))
				r.endsAt(camundatest.Caught, r.start(nil))
				require.NoError(r, stop())
				assert.EqualValues(r, 3, handler.runs.Load())
				assert.NotContains(r, r.logs.String(), "dropped")
			})
		})
	}
}

func TestAFailureThatArrivedIsNotSentAgain(t *testing.T) {
	onEngines(t, retryConfig("R1/PT1H"), func(r *rig) {
		proxy := r.spoil("failure", 1, (*exchange).loseAnswer)
		id := r.start(nil)
		require.NoError(r, r.runUntilBegun(func(_, _ context.Context) error { return errBusy }))
		assert.Equal(r, errBusy.Error(), r.task(id).ErrorMessage)
		assert.Equal(r, 1, proxy.count("failure"))
	})
}

func TestTheLockIsKeptWhileAReportIsSentAgain(t *testing.T) {
	onEngines(t, "", func(r *rig) {
		var renewals atomic.Int32
		r.intercept(func(x *exchange) {
			if x.action == "extendLock" {
				renewals.Add(1)
			}
			if x.action == "complete" && renewals.Load() < 1 {
				x.conflict()
			} else {
				x.pass()
			}
		})
		r.serve(failing().handle, shortLock)
		r.endsAt(camundatest.Done, r.start(nil))
	})
}

func TestAFailingEngineRefusesNothing(t *testing.T) {
	t.Parallel()
	for _, exception := range []string{"ProcessEnginePersistenceException", "CannotCreateTransactionException", "IllegalStateException"} {
		t.Run(exception, func(t *testing.T) {
			onEngines(t, "", func(r *rig) {
				var completions atomic.Int32
				r.intercept(func(x *exchange) {
					if x.action == "complete" {
						completions.Add(1)
					}
					if n := completions.Load(); n > 0 && n < 7 {
						x.reply(http.StatusInternalServerError, `{"type":"`+exception+`"}`)
					} else {
						x.pass()
					}
				})
				r.serve(failing().handle)
				r.endsAt(camundatest.Done, r.start(nil))
			})
		})
	}
}

func TestARefusedFailureIsAnIncidentThatKeepsTheError(t *testing.T) {
	onEngines(t, "", func(r *rig) {
		r.spoil("failure", 1, func(x *exchange) { x.reply(http.StatusRequestEntityTooLarge, "") })
		r.serve(failing(errBusy).handle)
		incident := r.incident(r.start(nil))
		assert.Contains(r, incident.Message, "The handler failed, and the report of that was refused: HTTP 413")
		assert.Contains(r, incident.Details, errBusy.Error())
	})
}

func TestAResultThatNeverGetsThroughIsAnIncident(t *testing.T) {
	t.Parallel()
	for cause, fault := range map[string]func(*exchange){
		"persistence layer": (*exchange).databaseFault,
		"a later step needs something": func(x *exchange) {
			x.reply(http.StatusNotFound, `{"type":"RestException","message":"External task with id 1 does not exist"}`)
		},
		"HTTP 413 Request Entity Too Large": func(x *exchange) { x.reply(http.StatusRequestEntityTooLarge, "<html>") },
	} {
		t.Run(cause, func(t *testing.T) {
			onEngines(t, retryConfig("R1/PT0S"), func(r *rig) {
				r.spoil("complete", 1000, fault)
				r.refuses(failing(), cause)
			})
		})
	}
}

func TestAResultForAnotherWorkersTaskIsLogged(t *testing.T) {
	onEngines(t, "", func(r *rig) {
		handler := newBlocker()
		r.serve(handler.handle, camunda.WithConcurrency(1))
		id := r.start(nil)
		r.steal(receive(r, handler.began).ID)
		close(handler.release)
		r.logs.await(r, "the lock was lost")
		assert.Nil(r, r.task(id).Retries)
	})
}

func TestAResultForATaskThatIsGoneIsLogged(t *testing.T) {
	onEngines(t, "", func(r *rig) {
		handler := newBlocker()
		r.serve(handler.handle)
		id := r.start(nil)
		receive(r, handler.began)
		r.call(http.MethodDelete, "/process-instance/"+id, nil)
		close(handler.release)
		r.logs.await(r, "the task no longer exists")
	})
}

func TestAnEngineRestartIsWaitedOut(t *testing.T) {
	const password = "s3cr3t:/@"
	t.Parallel()
	for _, kind := range []camundatest.Kind{camundatest.Operaton, camundatest.Camunda} {
		t.Run(string(kind), func(t *testing.T) {
			r := newRig(t, camundatest.New(t, camundatest.Config{Kind: kind, Durable: true, Password: password}))
			r.deploy(camundatest.Model(r.name, ""))
			handler := newBlocker()
			stop := r.serve(handler.handle, camunda.WithBasicAuth(camundatest.User, password))
			id := r.start(nil)
			receive(r, handler.began)

			r.engine.Kill()
			close(handler.release)
			r.logs.await(r, "cannot fetch tasks")
			r.logs.await(r, "cannot report")
			require.NoError(r, r.engine.Restart(r.Context()))
			r.endsAt(camundatest.Done, id)
			r.endsAt(camundatest.Done, r.start(nil))
			assert.Len(r, handler.began, 1, "only the second instance ran since")
			assert.Contains(r, r.logs.String(), "the engine is back")

			// Someone's wrong password locks the user out for 3 seconds, just as the next worker starts.
			require.NoError(r, stop())
			id = r.start(nil)
			mistyped := must(camunda.NewClient(r.url, camunda.WithBasicAuth(camundatest.User, "s3cr3t, mistyped")))
			require.ErrorContains(r, mistyped.Signal(r.Context(), camunda.Signal{Name: "any"}), "401")
			r.serve(handler.handle, camunda.WithBasicAuth(camundatest.User, password))
			receive(r, handler.began)
			receive(r, handler.began)
			r.endsAt(camundatest.Done, id)
			assert.NotContains(r, r.logs.String(), "s3cr3t")
		})
	}
}

// serveOnce runs a worker that should stop by itself.
func (r *rig) serveOnce(options ...camunda.Option) error {
	worker := r.worker(options...)
	require.NoError(r, worker.Subscribe(r.name, failing().handle))
	return runOnce(r, worker)
}

func TestAWrongURLIsAnError(t *testing.T) {
	onEngines(t, "", func(r *rig) {
		root := r.url[:len(r.url)-len("/engine-rest")]
		for _, r.url = range []string{root, root + "/engine-rest/v1", root + "/engine-rest/engine/absent"} {
			assert.ErrorContains(r, r.serveOnce(), "found no engine's REST API at "+r.url)
		}
	})
}

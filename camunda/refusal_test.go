package camunda_test

import (
	"context"
	"errors"
	"net/http"
	"path"
	"strings"
	"sync/atomic"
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

// deployMapping deploys a model whose task turns a failure into a BPMN error if the expression holds.
func (r *rig) deployMapping(expression, extensions string) {
	model := camundatest.Model(r.name, `<camunda:errorEventDefinition id="map" errorRef="mapped" expression="`+expression+`"/>`+extensions)
	r.deploy(strings.Replace(model, "<process", `<error id="mapped" errorCode="MAPPED"/><process`, 1))
}

func (r *rig) annotation(instance string) string {
	var incidents []struct{ Annotation string }
	require.NoError(r, r.engine.Call(r.Context(), http.MethodGet, "/incident?processInstanceId="+instance, nil, &incidents))
	require.Len(r, incidents, 1)
	return incidents[0].Annotation
}

func TestASuccessNeverTakesTheErrorPath(t *testing.T) {
	onEngines(t, "", func(r *rig) {
		// With no details, as after a success, the expression fails, and so does the completion.
		r.deployMapping(`${!mended and externalTask.getErrorDetails().contains('declined')}`, "")
		handler := failing()
		r.serve(atMostOnce(handler.handle))
		id := r.start(map[string]any{"mended": false})
		task := r.incident(id).TaskID
		r.logs.await(r, "a result was refused")
		assert.Regexp(r, "work is done.*getErrorDetails", r.annotation(id))
		assert.EqualValues(r, 1, handler.runs.Load())
		assert.Zero(r, r.locked(), "an operator's retry need not wait")

		r.call(http.MethodPut, "/process-instance/"+id+"/variables/mended", camundatest.Value{Value: true})
		require.NoError(r, r.engine.SetRetries(r.Context(), task, 1))
		r.endsAt(camundatest.Done, id)
	})
}

func TestATaskGetsItsIncidentThoughEveryFailureIsRefused(t *testing.T) {
	onEngines(t, "", func(r *rig) {
		r.spoil("failure", 1000, func(x *exchange) { x.reply(http.StatusRequestEntityTooLarge, "") })
		handler := alwaysBusy()
		r.serve(handler.handle)
		id := r.start(nil)
		r.incident(id)
		r.logs.await(r, "a result was refused")
		assert.Regexp(r, "The handler failed.*413", r.annotation(id))
		assert.EqualValues(r, 1, handler.runs.Load())
	})
}

// deployFragileStep deploys a model in which the step after the task throws while the variable "from" is large.
func (r *rig) deployFragileStep(schedule string) {
	r.deploy(strings.Replace(camundatest.Model(r.name, retryConfig(schedule)), `<sequenceFlow id="toDone" sourceRef="work"`,
		`<sequenceFlow id="toNext" sourceRef="work" targetRef="next"/>
		<serviceTask id="next" camunda:expression="${execution.getId().substring(from)}"/>
		<sequenceFlow id="toDone" sourceRef="next"`, 1))
}

func TestAResultIsSentAgainWhenTheNextStepThrows(t *testing.T) {
	onEngines(t, "", func(r *rig) {
		r.deployFragileStep("R/PT0.1S")
		handler := returning(camunda.Variables{"receipt": "r-1"})
		// The code's filter is about the handler's errors.
		r.serve(handler.handle, camunda.WithPolicy(policy("attempts=1").Only(rules.ErrorIn(errBusy))), camunda.WithConcurrency(1))
		id := r.start(map[string]any{"from": 999})
		r.logs.await(r, "a later step failed")
		r.endsAt(camundatest.Done, r.start(map[string]any{"from": 0})) // the waiting result has no slot

		r.call(http.MethodPut, "/process-instance/"+id+"/variables/from", camundatest.Value{Value: 0})
		r.endsAt(camundatest.Done, id)
		assert.Equal(r, "r-1", r.variables(id)["receipt"].Value)
		assert.EqualValues(r, 2, handler.runs.Load(), "once for each instance")
	})
}

func TestAResultIsSentAsOftenAsTheScheduleSays(t *testing.T) {
	onEngines(t, "", func(r *rig) {
		r.deployFragileStep("R2/PT0S")
		proxy := r.watch()
		r.serve(failing().handle)
		assert.Regexp(r, "work is done.*StringIndexOutOfBounds", r.incident(r.start(map[string]any{"from": 999})).Message)
		assert.Equal(r, 3, proxy.count("complete"))
	})
}

func TestAShutdownDoesNotLetAWaitingResultsHandlerRunAgain(t *testing.T) {
	onEngines(t, "", func(r *rig) {
		r.deployFragileStep("R3/PT1H")
		stop := r.serve(failing().handle)
		broken, mended := r.start(map[string]any{"from": 999}), r.start(map[string]any{"from": 999})
		eventually(r, "both results wait", func() bool { return strings.Count(r.logs.String(), "a later step failed") == 2 })
		r.call(http.MethodPut, "/process-instance/"+mended+"/variables/from", camundatest.Value{Value: 0})
		require.NoError(r, stop())
		r.endsAt(camundatest.Done, mended)
		assert.Contains(r, r.incident(broken).Message, "work is done")
	})
}

func TestAWaitingResultKeepsItsLock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		engine, began := newVirtualEngine(0), time.Now()
		engine.add("t", 1)
		handler := failing()
		run(t, subscribed(nowhere, handler.handle, stub(func(r *http.Request) (*http.Response, error) {
			if path.Base(r.URL.Path) == "complete" && time.Since(began) < 7*time.Minute {
				return respond(http.StatusInternalServerError, `{"type":"LedgerClosed"}`)
			}
			return engine.RoundTrip(r)
		}).option()))
		for time.Since(began) < 10*time.Minute-20*time.Second {
			time.Sleep(11 * time.Second)
			require.Equal(t, 1, engine.count("t", (*virtualTask).isLocked))
		}
		time.Sleep(21 * time.Second)
		assert.True(t, engine.task("0").completed)
		assert.Equal(t, began, engine.task("0").fetched)
		assert.EqualValues(t, 1, handler.runs.Load())
	})
}

func TestAStepThatFailsAfterTheLockRanOutGetsItsWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var completions atomic.Int32
		engine := newVirtualEngine(2 * time.Millisecond)
		engine.add("t", 1)
		run(t, subscribed(nowhere, failing().handle, camunda.WithLockDuration(time.Second), camunda.WithConcurrency(1), stub(func(r *http.Request) (*http.Response, error) {
			if path.Base(r.URL.Path) == "complete" && completions.Add(1) == 1 {
				time.Sleep(2 * time.Second)
				return respond(http.StatusInternalServerError, `{"type":"LedgerClosed"}`)
			}
			return engine.RoundTrip(r)
		}).option()))
		time.Sleep(5 * time.Minute)
		assert.EqualValues(t, 1, completions.Load())
		time.Sleep(3 * time.Second)
		assert.True(t, engine.task("0").completed)
	})
}

func TestAGatewaysRefusalsDiscardNoResult(t *testing.T) {
	onEngines(t, "", func(r *rig) {
		var closed atomic.Bool
		r.intercept(func(x *exchange) {
			if x.action == "complete" {
				closed.Store(x.n <= 4)
			}
			if closed.Load() {
				x.reply(http.StatusForbidden, "<html>")
			} else {
				x.pass()
			}
		})
		handler := failing()
		r.serve(handler.handle)
		r.endsAt(camundatest.Done, r.start(nil))
		assert.EqualValues(r, 1, handler.runs.Load())
	})
}

func TestAResultOutlastsAGatewayThatRefusesOnlyReports(t *testing.T) {
	for refusal, lateness := range map[time.Duration]time.Duration{3 * time.Second: 4 * time.Second, time.Hour: 5 * time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			engine, began := newVirtualEngine(0), time.Now()
			engine.add("t", 1)
			handler := failing()
			run(t, subscribed(nowhere, handler.handle, stub(func(r *http.Request) (*http.Response, error) {
				if action := path.Base(r.URL.Path); action == "retries" || action == "complete" && time.Since(began) < refusal {
					return respond(http.StatusForbidden, "")
				}
				return engine.RoundTrip(r)
			}).option()))
			time.Sleep(refusal + lateness)
			assert.True(t, engine.task("0").completed, refusal)
			assert.EqualValues(t, 1, handler.runs.Load())
		})
	}
}

// The proxy plays an engine on MySQL, whose schema holds no character above U+FFFF.
func TestAnEmojiThatTheDatabaseRefusesCostsNoRetry(t *testing.T) {
	onEngines(t, retryConfig("R1/PT0S"), func(r *rig) {
		r.intercept(func(x *exchange) {
			if strings.Contains(x.body.ErrorMessage, "💳") {
				x.databaseFault()
			} else {
				x.pass()
			}
		})
		r.serve(failing(errors.New("💳 busy"), camunda.BusinessError("E", "💳 empty")).handle)
		id := r.start(nil)
		r.endsAt(camundatest.Caught, id)
		assert.Equal(r, "\uFFFD empty", r.variables(id)["errorMessage"].Value)
	})
}

func TestVariablesBesideAnErrorAreSet(t *testing.T) {
	onEngines(t, retryConfig("attempts=2 max-elapsed=1h delay=0s"), func(r *rig) {
		r.serve(func(_ context.Context, task *camunda.Task) (camunda.Variables, error) {
			if task.Attempt == 1 {
				return camunda.Variables{"cursor": camunda.Local(7)}, errBusy
			}
			return camunda.Variables{"reached": must(camunda.Var[int](task, "cursor"))}, retry.Permanent(errFraud)
		})
		id := r.start(nil)
		assert.Equal(r, "fraud", r.incident(id).Message)
		assert.EqualValues(r, "7", r.variables(id)["reached"].Value)
		assert.Len(r, r.variables(id), 1)
	})
}

func TestBadVariablesBesideAnErrorCostNoRetry(t *testing.T) {
	onEngines(t, retryConfig("R2/PT0S"), func(r *rig) {
		r.serve(func(_ context.Context, task *camunda.Task) (camunda.Variables, error) {
			switch task.Attempt {
			case 1:
				return camunda.Variables{"essay": strings.Repeat("x", 4001)}, errBusy
			case 2:
				return camunda.Variables{"pipe": make(chan int)}, errBusy
			}
			return nil, nil
		})
		r.endsAt(camundatest.Done, r.start(nil))
		assert.Regexp(r, `(?s)without its variables.*essay.*without its variables.*pipe`, r.logs.String())
	})
}

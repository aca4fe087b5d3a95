package camunda_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/camunda"
	"github.com/retry/retry/internal/camundatest"
	"github.com/retry/retry/rules"
)

var (
	errBusy  = errors.New("the bank is busy")
	errFraud = errors.New("fraud")
)

// byCase does what the variable "case" says.
func byCase(ctx context.Context, task *camunda.Task) (camunda.Variables, error) {
	attempt := camunda.Variables{"attempt": task.Attempt}
	switch name := must(camunda.Var[string](task, "case")); {
	case name == "business":
		return attempt, fmt.Errorf("charging: %w", camunda.BusinessError("DECLINED", "no funds", camunda.Variables{"short": 12.5}))
	case name == "bare business":
		return attempt, errors.Join(errBusy, &camunda.BPMNError{Code: "BARE"})
	case name == "permanent":
		return nil, retry.Permanent(fmt.Errorf("attempt %d: %w", task.Attempt, errBusy))
	case name == "rejected":
		return nil, fmt.Errorf("attempt %d: %w", task.Attempt, errFraud)
	case name == "exhausted", name == "recovers" && task.Attempt < 3:
		return nil, fmt.Errorf("attempt %d: GET https://bob:hunter2@bank.example/pay?key=hunter2: %w", task.Attempt, errBusy)
	case name == "slow" && task.Attempt == 1:
		<-ctx.Done()
		return nil, ctx.Err()
	}
	return attempt, nil
}

func TestOutcomes(t *testing.T) {
	subscriptions := map[string]func(*camunda.Worker, string) error{
		"sync": func(w *camunda.Worker, topic string) error { return w.Subscribe(topic, byCase) },
		"async": func(w *camunda.Worker, topic string) error {
			return w.SubscribeAsync(topic, func(ctx context.Context, task *camunda.Task) <-chan retry.Result[camunda.Variables] {
				answer := make(chan retry.Result[camunda.Variables])
				go func() {
					variables, err := byCase(ctx, task)
					answer <- retry.Result[camunda.Variables]{Value: variables, Err: err}
				}()
				return answer
			})
		},
	}
	t.Parallel()
	for name, subscribe := range subscriptions {
		t.Run(name, func(t *testing.T) {
			onEngines(t, "", func(r *rig) {
				worker := r.worker(camunda.WithPolicy(policy("attempts=3 delay=20ms attempt-timeout=1s").StopOn(rules.ErrorIn(errFraud))))
				require.NoError(r, subscribe(worker, r.name))
				run(r, worker)
				start := func(name string) string { return r.start(map[string]any{"case": name}) }

				for name, attempt := range map[string]string{"fine": "1", "recovers": "3", "slow": "2"} {
					id := start(name)
					r.endsAt(camundatest.Done, id)
					assert.EqualValues(r, attempt, r.variables(id)["attempt"].Value, name)
				}

				id := start("business")
				r.endsAt(camundatest.Caught, id)
				for name, want := range map[string]string{"errorCode": "DECLINED", "errorMessage": "no funds", "short": "12.5", "attempt": "1"} {
					assert.EqualValues(r, want, r.variables(id)[name].Value, name)
				}
				id = start("bare business")
				r.endsAt(camundatest.Caught, id)
				assert.EqualValues(r, "1", r.variables(id)["attempt"].Value)

				assert.Equal(r, "attempt 1: the bank is busy", r.incident(start("permanent")).Message)
				assert.Equal(r, "attempt 1: fraud", r.incident(start("rejected")).Message)
				incident := r.incident(start("exhausted"))
				assert.Equal(r, "attempt 3: GET https://bank.example/pay: the bank is busy", incident.Message)
				assert.Contains(r, incident.Details, "gave up after 3 attempts")
				assert.Contains(r, incident.Details, "*errors.errorString: the bank is busy")
				assert.NotContains(r, incident.Details, "hunter2")
				assert.NotContains(r, r.logs.String(), "WARN")
			})
		})
	}
}

func TestAPanicIsAFailureWithItsStack(t *testing.T) {
	onEngines(t, retryConfig("R1/PT0S"), func(r *rig) {
		r.serve(func(_ context.Context, task *camunda.Task) (camunda.Variables, error) {
			if task.Attempt == 1 {
				runtime.Goexit()
			}
			panic(fmt.Sprint("attempt ", task.Attempt))
		})
		incident := r.incident(r.start(nil))
		assert.Equal(r, "panic: attempt 2", incident.Message)
		assert.Contains(r, incident.Details, "outcome_test.go")
	})
}

func TestAChannelWithNoAnswerIsAFailure(t *testing.T) {
	onEngines(t, retryConfig("attempts=3 delay=0s attempt-timeout=50ms"), func(r *rig) {
		worker := r.worker()
		require.NoError(r, worker.SubscribeAsync(r.name, func(_ context.Context, task *camunda.Task) <-chan retry.Result[camunda.Variables] {
			answer := make(chan retry.Result[camunda.Variables])
			switch task.Attempt {
			case 1:
				return nil
			case 3:
				close(answer)
			}
			return answer
		}))
		run(r, worker)
		incident := r.incident(r.start(nil))
		assert.Contains(r, incident.Message, "closed without a result")
		assert.Contains(r, incident.Details, "after 3 attempts")
	})
}

func TestAnyErrorTextCanBeReported(t *testing.T) {
	onEngines(t, "", func(r *rig) {
		r.serve(failing(retry.Permanent(errors.New("a\x00b\xff" + strings.Repeat("😀", 1<<18)))).handle)
		incident := r.incident(r.start(nil))
		assert.True(r, strings.HasPrefix(incident.Message, "a\uFFFDb"), incident.Message)
		assert.Less(r, len(incident.Details), 70_000)
	})
}

func TestAModelCanTurnAFailureIntoABPMNError(t *testing.T) {
	onEngines(t, "", func(r *rig) {
		r.deployMapping(`${externalTask.getErrorMessage() == 'the bank is busy'}`, "")
		r.serve(failing(errBusy).handle, camunda.WithPolicy(policy("attempts=1")))
		r.endsAt(camundatest.Caught, r.start(nil))
	})
}

type explosive struct{}

func (explosive) MarshalJSON() ([]byte, error) { panic("boom") }

func TestARefusedResultIsAnIncidentThatNamesTheCause(t *testing.T) {
	const mapping = `<camunda:inputOutput><camunda:outputParameter name="out">${missing}</camunda:outputParameter></camunda:inputOutput>`
	long := strings.Repeat("😀", 2001)
	cases := map[string]struct {
		extensions, want string
		handler          func() *script
	}{
		"oversized": {want: `variable "essay" (4002 characters)`, handler: func() *script {
			return returning(camunda.Variables{"fine": "x", "essay": long, "unstored": camunda.Transient(long)})
		}},
		"oversized BPMN message": {want: "the BPMN error's message (4002 characters)", handler: func() *script { return failing(camunda.BusinessError("E", long)) }},
		"Xml":                    {want: `needs the Spin plugin and its data format for variable "doc" (Xml)`, handler: func() *script { return returning(camunda.Variables{"doc": camunda.XML("<a/>")}) }},
		"mapping":                {extensions: mapping, want: "output mapping or a later step: Unknown property used in expression: ${missing}", handler: func() *script { return failing() }},
		"mapping on error":       {extensions: mapping, want: "output mapping or a later step: ENGINE-13033", handler: func() *script { return failing(camunda.BusinessError("E", "")) }},
		"no code":                {want: "a BPMN error needs a code", handler: func() *script { return failing(camunda.BusinessError("", "")) }},
		"channel":                {want: `variable "c": the engine has no type for a chan int`, handler: func() *script { return returning(camunda.Variables{"c": make(chan int)}) }},
		"marshaler":              {want: "panic: boom", handler: func() *script { return returning(camunda.Variables{"x": explosive{}}) }},
		"local on error": {want: `variable "x": a BPMN error cannot set a Local variable`, handler: func() *script {
			return failing(camunda.BusinessError("E", "", camunda.Variables{"x": camunda.Local(1)}))
		}},
	}
	t.Parallel()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			onEngines(t, retryConfig("R5/PT0S")+c.extensions, func(r *rig) { r.refuses(c.handler(), c.want) })
		})
	}
}

func (r *rig) refuses(handler *script, cause string) {
	r.Helper()
	r.serve(handler.handle)
	message := r.incident(r.start(nil)).Message
	assert.Contains(r, message, "The handler's work is done")
	assert.Contains(r, message, cause)
	assert.NotContains(r, message, "unstored")
	assert.EqualValues(r, 1, handler.runs.Load())
	r.logs.await(r, "a result was refused")
}

func TestAStructNeedsSpin(t *testing.T) {
	t.Parallel()
	r := newRig(t, camundatest.Shared(t, camundatest.Config{Kind: camundatest.Operaton}))
	r.deploy(camundatest.Model(r.name, ""))
	r.refuses(returning(camunda.Variables{"order": order{}}), `needs the Spin plugin and its data format for variable "order" (Json)`)
}

func TestALaterStepThatLacksItsDecisionIsAnIncident(t *testing.T) {
	onEngines(t, "", func(r *rig) {
		r.deploy(strings.Replace(camundatest.Model(r.name, retryConfig("R1/PT0S")), `<endEvent id="done"/>`, `<businessRuleTask id="done" camunda:decisionRef="absent"/>`, 1))
		r.refuses(failing(), "no decision definition deployed with key 'absent'")
	})
}

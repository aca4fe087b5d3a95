package camunda_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/camunda"
	"github.com/retry/retry/internal/camundatest"
)

func (r *rig) client(options ...camunda.Option) *camunda.Client {
	return must(camunda.NewClient(r.url, options...))
}

// waiting returns a process that waits for a "message" or a "signal". The process and that event have the given name.
func waiting(event, name string) string {
	return camundatest.Definitions(fmt.Sprintf(`
<%[1]s id="event" name="%[2]s"/>
<process id="%[2]s" isExecutable="true">
  <startEvent id="start"/>
  <sequenceFlow id="toWait" sourceRef="start" targetRef="wait"/>
  <intermediateCatchEvent id="wait"><%[1]sEventDefinition %[1]sRef="event"/></intermediateCatchEvent>
  <sequenceFlow id="toDone" sourceRef="wait" targetRef="done"/>
  <endEvent id="done"/>
</process>`, event, name))
}

func (r *rig) running() int { return r.count("/process-instance", "processDefinitionKey="+r.name) }

func TestAMessageReachesTheInstanceThatMatches(t *testing.T) {
	onEngines(t, "", func(r *rig) {
		r.deploy(waiting("message", r.name))
		ctx, client := r.Context(), r.client()
		var ids []string
		for i := range 5 {
			ids = append(ids, must(client.StartProcess(ctx, camunda.Process{Key: r.name, BusinessKey: fmt.Sprint("order ", i), Variables: camunda.Variables{"n": i}})))
		}

		err := client.Correlate(ctx, camunda.Message{Name: r.name})
		assert.ErrorContains(r, err, "5 executions match")
		assert.NotErrorIs(r, err, camunda.ErrNoReceiver)
		for _, miss := range []camunda.Message{
			{Name: r.name, BusinessKey: "order 9"},
			{Name: r.name, Keys: camunda.Variables{"n": int32(1)}},
			{Name: r.name, BusinessKey: "order 1", TenantID: "other"},
		} {
			err = client.Correlate(ctx, miss)
			assert.ErrorIs(r, err, camunda.ErrNoReceiver)
			assert.False(r, retry.IsPermanent(err))
		}

		for i, message := range []camunda.Message{{BusinessKey: "order 0"}, {Keys: camunda.Variables{"n": 1}}, {ProcessInstanceID: ids[2]}} {
			message.Name, message.Variables = r.name, camunda.Variables{"paid": dueDate, "prices": []float64{20}, "note": camunda.Local("n")}
			require.NoError(r, client.Correlate(ctx, message))
			r.endsAt(camundatest.Done, ids[i])
			assert.Equal(r, "Date", r.variables(ids[i])["paid"].Type)
			assert.Len(r, must(r.engine.History(ctx, ids[i])), 4)
			assert.NotContains(r, r.variables(ids[i]), "note")
		}
		assert.Equal(r, 2, r.running())
		require.NoError(r, client.Correlate(ctx, camunda.Message{Name: r.name, All: true}))
		assert.Zero(r, r.running())
	})
}

func TestASignalReachesAllThatWaitInItsTenant(t *testing.T) {
	onEngines(t, "", func(r *rig) {
		ctx, client := r.Context(), r.client()
		ids := map[string]string{}
		for _, tenant := range []string{"east", "west"} {
			require.NoError(r, r.engine.DeployFor(ctx, tenant, waiting("signal", r.name)))
			ids[tenant] = must(client.StartProcess(ctx, camunda.Process{Key: r.name, TenantID: tenant}))
		}
		require.NoError(r, client.Signal(ctx, camunda.Signal{Name: r.name, TenantID: "east", Variables: camunda.Variables{"ids": []int{1}}}))
		r.endsAt(camundatest.Done, ids["east"])
		assert.Contains(r, r.variables(ids["east"]), "ids")
		assert.Equal(r, 1, r.running())
		require.NoError(r, client.Signal(ctx, camunda.Signal{Name: r.name}))
		r.endsAt(camundatest.Done, ids["west"])
	})
}

func TestAHandlerSetsVariablesBeforeItEnds(t *testing.T) {
	onEngines(t, "", func(r *rig) {
		worker := r.worker()
		require.NoError(r, worker.Subscribe(r.name, func(ctx context.Context, task *camunda.Task) (camunda.Variables, error) {
			assert.NoError(r, worker.Client().SetVariables(ctx, task.ProcessInstanceID, camunda.Variables{"progress": 0.5, "seen": []string{"a"}}))
			assert.Equal(r, "Double", r.variables(task.ProcessInstanceID)["progress"].Type)
			return nil, nil
		}))
		run(r, worker)
		id := r.start(nil)
		r.endsAt(camundatest.Done, id)
		err := worker.Client().SetVariables(r.Context(), id, camunda.Variables{"late": 1})
		assert.ErrorContains(r, err, id)
		assert.NotErrorIs(r, err, camunda.ErrUnsafeToResend)
	})
}

func TestAStartWhoseAnswerIsLostIsNotRepeatedByAnyPolicy(t *testing.T) {
	onEngines(t, "", func(r *rig) {
		r.spoil("start", 1, (*exchange).loseAnswer)
		client := r.client()
		err := policy("attempts=3 delay=1ms").Do(r.Context(), func(ctx context.Context) error {
			_, err := client.StartProcess(ctx, camunda.Process{Key: r.name})
			return err
		})
		assert.ErrorIs(r, err, camunda.ErrUnsafeToResend)
		assert.Equal(r, 1, r.running())
	})
}

// clientCalls has each request that a Client makes.
var clientCalls = map[string]func(context.Context, *camunda.Client, string, camunda.Variables) error{
	"Correlate": func(ctx context.Context, c *camunda.Client, name string, v camunda.Variables) error {
		return c.Correlate(ctx, camunda.Message{Name: name, Variables: v})
	},
	"Signal": func(ctx context.Context, c *camunda.Client, name string, v camunda.Variables) error {
		return c.Signal(ctx, camunda.Signal{Name: name, Variables: v})
	},
	"StartProcess": func(ctx context.Context, c *camunda.Client, name string, v camunda.Variables) error {
		_, err := c.StartProcess(ctx, camunda.Process{Key: name, Variables: v})
		return err
	},
	"SetVariables": func(ctx context.Context, c *camunda.Client, name string, v camunda.Variables) error {
		return c.SetVariables(ctx, name, v)
	},
}

func TestAClientResendsOnlyWhatTheEngineCannotHaveActedOn(t *testing.T) {
	answering := func(status int, body string) stub {
		return func(*http.Request) (*http.Response, error) { return respond(status, body) }
	}
	breaking := func(op string, errno syscall.Errno) stub {
		return func(*http.Request) (*http.Response, error) { return nil, &net.OpError{Op: op, Err: errno} }
	}
	for fault, c := range map[string]struct {
		stub
		resent, unsafe bool
	}{
		"refused connection": {stub: breaking("dial", syscall.ECONNREFUSED), resent: true},
		"rate limit":         {stub: answering(429, ""), resent: true},
		"conflict":           {stub: answering(500, `{"type":"OptimisticLockingException","code":1}`), resent: true},
		"wrong password":     {stub: answering(401, "")},
		"failed step":        {stub: answering(500, `{"type":"ProcessEngineException","message":"no"}`)},
		"reset connection":   {stub: breaking("read", syscall.ECONNRESET), unsafe: true},
		"gateway's 503":      {stub: answering(503, ""), unsafe: true},
		"gateway's 504":      {stub: answering(504, ""), unsafe: true},
		"strange success":    {stub: answering(200, "{}"), unsafe: true},
		"failed commit":      {stub: answering(500, `{"type":"TransactionSystemException"}`), unsafe: true},
		"silence": {unsafe: true, stub: func(r *http.Request) (*http.Response, error) {
			<-r.Context().Done()
			return nil, r.Context().Err()
		}},
	} {
		for name, call := range clientCalls {
			t.Run(fault+"/"+name, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					sent, began := 0, time.Now()
					client := must(camunda.NewClient(nowhere, camunda.WithBearerToken("token"), stub(func(r *http.Request) (*http.Response, error) {
						sent++
						assert.Equal(t, "Bearer token", r.Header.Get("Authorization"))
						return c.stub(r)
					}).option()))
					err := call(t.Context(), client, "x", nil)
					require.Error(t, err)
					assert.Equal(t, c.resent, sent > 1)
					assert.Equal(t, c.unsafe, retry.IsPermanent(err))
					assert.LessOrEqual(t, time.Since(began), 30*time.Second)
				})
			})
		}
	}
}

func TestAClientSendsNothingThatIsWrong(t *testing.T) {
	client := must(camunda.NewClient(nowhere, stub(func(*http.Request) (*http.Response, error) {
		t.Error("a request was sent")
		return respond(204, "")
	}).option()))
	for name, call := range clientCalls {
		assert.ErrorContains(t, call(t.Context(), client, " ", nil), "is empty")
		assert.ErrorContains(t, call(t.Context(), client, "x", camunda.Variables{"v": 1i}), `variable "v"`)
		if name != "Correlate" {
			assert.ErrorContains(t, call(t.Context(), client, "x", camunda.Variables{"v": camunda.Local(1)}), "Local")
		}
	}
	_, err := camunda.NewClient(nowhere, camunda.WithDateFormat("yyyy-MM-dd", nil))
	assert.ErrorContains(t, err, `the date format "yyyy-MM-dd": it lacks HH`)
}

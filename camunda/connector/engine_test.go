package connector_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry/camunda"
	"github.com/retry/retry/camunda/connector"
	"github.com/retry/retry/internal/camundatest"
)

var quiet = camunda.WithLogger(slog.New(slog.DiscardHandler))

func TestMain(m *testing.M) {
	defer camundatest.StopShared()
	m.Run()
}

// A stage is one process of a single connector task, on a real engine.
type stage struct {
	*testing.T
	engine *camundatest.Engine
	key    string
	worker *camunda.Worker
}

var stages atomic.Int64

// onStages runs test on both engines, beside other tests.
func onStages(t *testing.T, test func(*stage)) {
	t.Helper()
	t.Parallel()
	camundatest.OnEach(t, func(t *testing.T, engine *camundatest.Engine) {
		t.Helper()
		t.Parallel()
		worker := must(camunda.NewWorker(engine.URL, quiet, camunda.WithGracePeriod(time.Millisecond)))
		test(&stage{t, engine, fmt.Sprint("process", stages.Add(1)), worker})
	})
}

func input(name, value string) string {
	return fmt.Sprintf("<camunda:inputParameter name=%q>%s</camunda:inputParameter>", name, value)
}

// mapped sets variable to a connector's output, with rest as the end of the expression.
func mapped(variable, output, rest string) string {
	return fmt.Sprintf("<camunda:outputParameter name=%q>${execution.getVariable('%s')%s}</camunda:outputParameter>", variable, output, rest)
}

func (s *stage) deploy(topic, retryConfig string, mappings ...string) {
	s.Helper()
	model := camundatest.Model(s.key, camundatest.Property("RETRY_CONFIG", retryConfig)+
		"<camunda:inputOutput>"+strings.Join(mappings, "")+"</camunda:inputOutput>")
	require.NoError(s, s.engine.Deploy(s.Context(), strings.Replace(model, `topic="`+s.key, `topic="`+topic, 1)))
}

// serveHTTP deploys a call of service, and starts the worker.
func (s *stage) serveHTTP(service *service, method string, mappings []string, options ...connector.HTTPOption) (stop func()) {
	s.Helper()
	s.deploy("http-connector", "R2/PT0.1S", append([]string{input("url", service.URL+"/path?key=QUERY"), input("method", method)}, mappings...)...)
	require.NoError(s, connector.RegisterHTTP(s.worker, append(options,
		connector.AllowOrigins(service.URL), connector.WithTopicOptions(camunda.ForProcessKeys(s.key)))...))
	return s.run()
}

func (s *stage) run() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(s, s.worker.Run(ctx)) })
	stop = func() {
		cancel()
		running.Wait()
	}
	s.Cleanup(stop)
	return stop
}

func (s *stage) start(variables map[string]any) string {
	return must(s.engine.StartInstance(s.Context(), s.key, variables))
}

func (s *stage) await(instance string) camundatest.Ending {
	ctx, cancel := context.WithTimeout(s.Context(), 90*time.Second)
	defer cancel()
	return must(s.engine.Await(ctx, instance))
}

// result waits for the instance to reach endEvent, and returns its variables as text.
func (s *stage) result(instance, endEvent string) map[string]string {
	s.Helper()
	require.Equal(s, camundatest.Ending{EndEvent: endEvent}, s.await(instance))
	texts := map[string]string{}
	for name, variable := range must(s.engine.Variables(s.Context(), instance)) {
		texts[name] = fmt.Sprint(variable.Value)
	}
	return texts
}

func (s *stage) incident(instance string) string {
	s.Helper()
	incident := s.await(instance).Incident
	require.NotNil(s, incident)
	assert.NotContains(s, incident.Message+string(incident.Details), "QUERY")
	return incident.Message
}

func TestCustomConnectorOnAnEngine(t *testing.T) {
	type in struct {
		Amount float64 `json:"amount"`
		Factor int     `json:"factor"`
		Counts []int   `json:"counts"`
		Note   *string `json:"note"`
	}
	type out struct {
		Amount float64        `json:"amount"`
		Detail map[string]any `json:"detail"`
	}
	onStages(t, func(s *stage) {
		var failed atomic.Bool
		require.NoError(s, connector.Register(s.worker, s.key, func(_ context.Context, in in) (out, error) {
			switch {
			case in.Amount < 0:
				return out{}, camunda.BusinessError("NEGATIVE", "below zero")
			case !failed.Swap(true):
				return out{}, errors.New("try again")
			}
			return out{in.Amount * float64(in.Factor*in.Counts[1]), map[string]any{"hasNote": in.Note != nil}}, nil
		}))
		s.deploy(s.key, "R1/PT0.1S", input("amount", "${given}"), input("factor", "100"),
			input("counts", "<camunda:list><camunda:value>1</camunda:value><camunda:value>2</camunda:value></camunda:list>"),
			mapped("total", "amount", ""), mapped("hasNote", "detail", "['hasNote']"))
		s.run()

		assert.Equal(s, map[string]string{"given": "1.5", "note": "not an input", "total": "300.0", "hasNote": "false"},
			s.result(s.start(map[string]any{"given": 1.5, "note": "not an input"}), camundatest.Done))
		assert.Equal(s, "NEGATIVE", s.result(s.start(map[string]any{"given": -1}), camundatest.Caught)["errorCode"])
		assert.Contains(s, s.incident(s.start(map[string]any{"given": "lots"})), `input parameter "amount": "lots" is not a number`)
	})
}

func TestHTTPConnectorOnAnEngine(t *testing.T) {
	onStages(t, func(s *stage) {
		service := newService(s.T, answer(404, "none", "X-Id: 7", "Set-Cookie: session=SECRET"))
		s.serveHTTP(service, "post", []string{
			input("headers", `<camunda:map><camunda:entry key="X-Order">${order}</camunda:entry></camunda:map>`),
			mapped("status", "statusCode", ""), mapped("text", "response", ""), mapped("id", "headers", "['X-Id']"), mapped("all", "headers", ".toString()"),
		}, connector.WithBearerToken(service.URL, "SECRET-token"))

		instance := s.start(map[string]any{"order": 12, "payload": "not an input"})
		got := s.result(instance, camundatest.Done)
		assert.Equal(s, []string{"404", "none", "7"}, []string{got["status"], got["text"], got["id"]})
		sent := service.seen()[0]
		assert.Equal(s, []string{"12", "Bearer SECRET-token", ""}, []string{sent.header.Get("X-Order"), sent.header.Get("Authorization"), sent.body})
		assert.Contains(s, got["all"], "X-Id=7")
		assert.NotContains(s, fmt.Sprint(must(s.engine.History(s.Context(), instance))), "SECRET")
	})
}

func TestMappingPicksFromAResponseAtTheLimit(t *testing.T) {
	const size = 10 << 20
	onStages(t, func(s *stage) {
		body := strings.Repeat("x", size-3) + "end"
		service := newService(s.T, answer(200, body, "X-Id: 7"), answer(200, body+"!"))
		s.serveHTTP(service, "GET", []string{mapped("tail", "response", fmt.Sprintf(".substring(%d)", size-3)), mapped("id", "headers", "['X-Id']")})

		instance := s.start(nil)
		assert.Equal(s, map[string]string{"tail": "end", "id": "7"}, s.result(instance, camundatest.Done))
		for _, variable := range must(s.engine.History(s.Context(), instance)) {
			assert.NotEqual(s, "response", variable.Name)
		}
		assert.Contains(s, s.incident(s.start(nil)), "over the limit of 10485760 bytes")
	})
}

func TestEngineWaitsAsRetryAfterSaysAndTheKeyStays(t *testing.T) {
	onStages(t, func(s *stage) {
		service := newService(s.T, answer(503, "", "Retry-After: 2"), abort, answer(201, ""))
		s.serveHTTP(service, "POST", []string{input("useIdempotencyKey", "true"), mapped("status", "statusCode", "")})
		assert.Equal(s, "201", s.result(s.start(nil), camundatest.Done)["status"])

		calls := service.seen()
		require.Len(s, calls, 3)
		assert.GreaterOrEqual(s, calls[1].at.Sub(calls[0].at), 2*time.Second)
		key := calls[0].header.Get("Idempotency-Key")
		assert.NotEmpty(s, key)
		assert.Equal(s, []string{key, key}, []string{calls[1].header.Get("Idempotency-Key"), calls[2].header.Get("Idempotency-Key")})

		s.result(s.start(nil), camundatest.Done)
		assert.NotEqual(s, key, service.seen()[3].header.Get("Idempotency-Key"))
	})
}

func TestHTTPIncidentsSayWhy(t *testing.T) {
	onStages(t, func(s *stage) {
		other := newService(s.T, answer(200, ""))
		service := newService(s.T, answer(502, ""), answer(429, "", "Retry-After: 172800"), answer(307, "", "Location: "+other.URL))
		s.serveHTTP(service, "POST", nil)
		assert.Contains(s, s.incident(s.start(nil)), "502 Bad Gateway (not safe to resend: the POST may have been applied")
		assert.Contains(s, s.incident(s.start(nil)), "a Retry-After of 2d, which is over a day")
		assert.Contains(s, s.incident(s.start(nil)), "the origin "+other.URL+" is not allowed")
		assert.Len(s, service.seen(), 3)
		assert.Empty(s, other.seen())
	})
}

func TestShutdownIsAnIncidentOnlyForWhatIsUnsafeToResend(t *testing.T) {
	onStages(t, func(s *stage) {
		arrived := make(chan struct{}, 2)
		service := newService(s.T, func(w http.ResponseWriter, r *http.Request) {
			arrived <- struct{}{}
			hang(w, r)
		})
		stop := s.serveHTTP(service, "${verb}", nil)
		get, post := s.start(map[string]any{"verb": "GET"}), s.start(map[string]any{"verb": "POST"})
		<-arrived
		<-arrived
		stop()

		assert.Contains(s, s.incident(post), "the POST may have been applied")
		released := must(s.engine.Tasks(s.Context(), get))[0]
		assert.Nil(s, released.Retries)
		assert.Empty(s, released.LockExpirationTime)
	})
}

func TestAPostWhoseWorkerLostItsTaskIsNotSentAgain(t *testing.T) {
	onStages(t, func(s *stage) {
		arrived := make(chan struct{}, 2)
		service := newService(s.T, func(w http.ResponseWriter, r *http.Request) {
			arrived <- struct{}{}
			hang(w, r)
		})
		s.worker = must(camunda.NewWorker(s.engine.URL, quiet, camunda.WithGracePeriod(0), camunda.WithConcurrency(1), camunda.WithLockDuration(time.Hour)))
		s.serveHTTP(service, "POST", nil)
		instance := s.start(nil)
		<-arrived

		// To the next worker, this is how a task looks whose first one died.
		task := must(s.engine.Tasks(s.Context(), instance))[0]
		require.NoError(s, s.engine.Call(s.Context(), http.MethodPost, "/external-task/"+task.ID+"/lock", map[string]any{"workerId": task.WorkerID, "lockDuration": 1}, nil))
		s.worker = must(camunda.NewWorker(s.engine.URL, quiet))
		require.NoError(s, connector.RegisterHTTP(s.worker, connector.AllowOrigins(service.URL), connector.WithTopicOptions(camunda.ForProcessKeys(s.key))))
		s.run()

		assert.Contains(s, s.incident(instance), "never reported")
		assert.Len(s, service.seen(), 1)
	})
}

func TestALongTextInputFailsInTheEngineAndOtherTypesDoNot(t *testing.T) {
	onStages(t, func(s *stage) {
		s.deploy(s.key, "R0/PT1S", input("payload", "${body}"))
		start := func(value camundatest.Value) error {
			value.Info = map[string]any{"transient": true} // so that only the input is stored
			_, err := s.engine.StartInstance(s.Context(), s.key, map[string]any{"body": value})
			return err
		}
		long := strings.Repeat("x", 4004)
		assert.NoError(s, start(camundatest.Value{Type: "String", Value: long[:4000]}))
		assert.Error(s, start(camundatest.Value{Type: "String", Value: long}))
		assert.NoError(s, start(camundatest.Value{Type: "Bytes", Value: []byte(long)}))
		assert.NoError(s, start(camundatest.Value{Value: map[string]string{"text": long}}))
	})
}

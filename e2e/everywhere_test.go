package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/attempt"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/camunda"
	"github.com/retry/retry/feign"
	"github.com/retry/retry/internal/camundatest"
	"github.com/retry/retry/listeners"
	"github.com/retry/retry/retrytest"
	"github.com/retry/retry/rules"
	"github.com/retry/retry/tasks"
)

// errorOf is the error that stands for a status. A 429 asks for a second's wait.
func errorOf(status int) error {
	switch status {
	case http.StatusOK:
		return nil
	case http.StatusTooManyRequests:
		return retry.After(&feign.StatusError{StatusCode: status}, time.Second)
	}
	return &feign.StatusError{StatusCode: status}
}

// A flakyService answers with each of its statuses in turn, as an operation or
// over HTTP, and notes when.
type flakyService struct {
	statuses []int

	mu    sync.Mutex
	calls []time.Time
}

func (s *flakyService) next() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls = append(s.calls, time.Now())
	return s.statuses[min(len(s.calls), len(s.statuses))-1]
}

func (s *flakyService) op(context.Context) error { return errorOf(s.next()) }

func (s *flakyService) serve(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		status := s.next()
		if hint := retry.Hint(errorOf(status)); hint > 0 {
			w.Header().Set("Retry-After", strconv.Itoa(int(hint.Seconds())))
		}
		w.WriteHeader(status)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// A driver calls the service under a policy, and reports whether its own way of
// telling results showed a success.
type driver func(t *testing.T, policy *retry.Policy, s *flakyService) (succeeded bool)

func TestOnePolicyBehavesAlikeEverywhere(t *testing.T) {
	drivers := map[string]func(*testing.T) driver{
		"Do": always(func(t *testing.T, p *retry.Policy, s *flakyService) bool { return p.Do(t.Context(), s.op) == nil }),
		"DoAsync": always(func(t *testing.T, p *retry.Policy, s *flakyService) bool {
			return <-p.DoAsync(t.Context(), s.op) == nil
		}),
		"transport":   always(throughTransport),
		"declarative": always(throughDeclarativeClient),
	}
	for _, kind := range []camundatest.Kind{camundatest.Operaton, camundatest.Camunda} {
		drivers[string(kind)] = func(t *testing.T) driver { return throughWorker(camundatest.Shared(t, camundatest.Config{Kind: kind})) }
	}
	for name, open := range engines {
		drivers[name] = func(t *testing.T) driver { return throughScheduler(open(t)) }
	}

	const ms = time.Millisecond
	transient := rules.MaxAttempts(5).And(feign.StatusIn(429, 503))
	policies := map[string]*retry.Policy{
		"countdown": retry.New(transient, backoff.Exponential(20*ms, 100*ms).EqualJitter()),
		"stateful":  retry.New(transient.And(rules.MaxTimeElapsed(time.Hour)), backoff.Decorrelated(10*ms, 200*ms).Plus(backoff.Random(0, 5*ms))),
	}
	scripts := map[string][]int{"recovers": {503, 429, 503, 200}, "exhausts": {503}, "rejected": {503, 503, 500}}

	for name, newDriver := range drivers {
		t.Run(name, func(t *testing.T) {
			drive := newDriver(t)
			for policyName, policy := range policies {
				for scriptName, statuses := range scripts {
					t.Run(policyName+"-"+scriptName, func(t *testing.T) { compareWithModel(t, drive, policy.WithSeed(42), statuses) })
				}
			}
		})
	}
}

// A step is what must be alike in an attempt. Elapsed time cannot be.
type step struct {
	Number, Status int
	Delay          time.Duration
	Outcome        attempt.Outcome
}

func recordSteps(policy *retry.Policy) (*retry.Policy, func() []step) {
	var mu sync.Mutex
	var steps []step
	return policy.WithListener(func(_ context.Context, e listeners.Event) {
			failure := &feign.StatusError{}
			errors.As(e.Err, &failure)
			mu.Lock()
			defer mu.Unlock()
			steps = append(steps, step{e.Number, failure.StatusCode, e.Delay, e.Outcome})
		}), func() []step {
			mu.Lock()
			defer mu.Unlock()
			return slices.Clone(steps)
		}
}

func compareWithModel(t *testing.T, drive driver, policy *retry.Policy, statuses []int) {
	modelled, want := recordSteps(policy)
	model := &flakyService{statuses: statuses}
	trace := retrytest.Run(modelled, func(int) retrytest.Reply { return retrytest.Reply{Err: errorOf(model.next())} })

	driven, got := recordSteps(policy)
	service := &flakyService{statuses: statuses}
	assert.Equal(t, trace.Err == nil, drive(t, driven, service))
	require.Equal(t, want(), got())

	service.mu.Lock()
	defer service.mu.Unlock()
	require.Len(t, service.calls, trace.Attempts)
	for i, wait := range trace.Delays {
		// Engines keep time in whole milliseconds.
		assert.GreaterOrEqual(t, service.calls[i+1].Sub(service.calls[i]), wait-2*time.Millisecond, "wait %d is really waited", i+1)
	}
}

func always(d driver) func(*testing.T) driver { return func(*testing.T) driver { return d } }

func throughTransport(t *testing.T, policy *retry.Policy, s *flakyService) bool {
	client := &http.Client{Transport: &feign.Transport{Policy: policy}}
	resp, err := client.Get(s.serve(t))
	require.NoError(t, err)
	defer resp.Body.Close()
	return resp.StatusCode == http.StatusOK
}

func throughDeclarativeClient(t *testing.T, policy *retry.Policy, s *flakyService) bool {
	client, err := feign.New[struct {
		Ping func(context.Context) error `feign:"GET /ping"`
	}](s.serve(t), feign.WithPolicy(policy))
	require.NoError(t, err)
	return client.Ping(t.Context()) == nil
}

func throughWorker(engine *camundatest.Engine) driver {
	return func(t *testing.T, policy *retry.Policy, s *flakyService) bool {
		topic := fmt.Sprint("call", time.Now().UnixNano())
		require.NoError(t, engine.Deploy(t.Context(), camundatest.Model(topic, "")))
		instance, err := engine.StartInstance(t.Context(), topic, nil)
		require.NoError(t, err)

		worker, err := camunda.NewWorker(engine.URL, camunda.WithPolicy(policy))
		require.NoError(t, err)
		require.NoError(t, worker.Subscribe(topic, func(ctx context.Context, _ *camunda.Task) (camunda.Variables, error) { return nil, s.op(ctx) }))
		background(t, worker.Run)

		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		ending, err := engine.Await(ctx, instance)
		require.NoError(t, err)
		return ending.EndEvent == camundatest.Done
	}
}

func throughScheduler(engine tasks.Engine) driver {
	return func(t *testing.T, policy *retry.Policy, s *flakyService) bool {
		sched := tasks.New(engine)
		calls := tasks.Register(sched, "call", func(ctx context.Context, _ int) error { return s.op(ctx) }, tasks.WithPolicy(policy))
		info, err := calls.Enqueue(t.Context(), 1)
		require.NoError(t, err)
		background(t, sched.Run)

		require.EventuallyWithT(t, func(c *assert.CollectT) {
			now, err := sched.Get(t.Context(), info.ID)
			require.NoError(c, err)
			require.True(c, now.State.IsFinished())
			info = now
		}, time.Minute, 10*time.Millisecond)
		return info.State == tasks.Succeeded
	}
}

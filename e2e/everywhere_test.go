package e2e

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/retry/retry"
	"github.com/retry/retry/attempt"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/camunda"
	"github.com/retry/retry/feign"
	"github.com/retry/retry/grpcretry"
	"github.com/retry/retry/internal/camundatest"
	"github.com/retry/retry/listeners"
	"github.com/retry/retry/retrytest"
	"github.com/retry/retry/rules"
	"github.com/retry/retry/tasks"
)

// A caller calls the service under a policy, and waits in this process.
type caller func(ctx context.Context, t *testing.T, policy *retry.Policy, s *flakyService) error

var callers = map[string]caller{
	"Do": func(ctx context.Context, _ *testing.T, p *retry.Policy, s *flakyService) error {
		return p.Do(ctx, s.op)
	},
	"DoAsync": func(ctx context.Context, _ *testing.T, p *retry.Policy, s *flakyService) error {
		return <-p.DoAsync(ctx, s.op)
	},
	"transport": throughTransport,
	"declarative": func(ctx context.Context, t *testing.T, p *retry.Policy, s *flakyService) error {
		return declare(t, p, s).Ping(ctx)
	},
	"declarative channel": func(ctx context.Context, t *testing.T, p *retry.Policy, s *flakyService) error {
		return <-declare(t, p, s).PingLater(ctx)
	},
	"gRPC": throughGRPC,
}

// A driver calls the service under a policy, and reports whether its own way of
// telling results showed a success.
type driver func(t *testing.T, policy *retry.Policy, s *flakyService) (succeeded bool)

func TestOnePolicyBehavesAlikeEverywhere(t *testing.T) {
	drivers := map[string]func(*testing.T) driver{}
	for name, call := range callers {
		drivers[name] = func(*testing.T) driver {
			return func(t *testing.T, p *retry.Policy, s *flakyService) bool { return call(t.Context(), t, p, s) == nil }
		}
	}
	for _, kind := range []camundatest.Kind{camundatest.Operaton, camundatest.Camunda} {
		drivers[string(kind)] = func(t *testing.T) driver { return throughWorker(camundatest.Shared(t, camundatest.Config{Kind: kind})) }
	}
	for name, open := range engines {
		drivers[name] = func(t *testing.T) driver { return throughScheduler(open(t)) }
	}

	const ms = time.Millisecond
	transient := rules.MaxAttempts(5).And(busy.rule().Or(throttled.rule()).Or(hangs.rule()))
	countdown := retry.New(transient, backoff.Exponential(20*ms, 100*ms).EqualJitter())
	stateful := retry.New(transient.And(rules.MaxTimeElapsed(time.Hour)), backoff.Decorrelated(10*ms, 200*ms).Plus(backoff.Random(0, 5*ms)))
	cases := map[string]struct {
		policy  *retry.Policy
		answers []answer
	}{
		"a countdown recovers":        {countdown, []answer{busy, throttled, busy, ok}},
		"a countdown is exhausted":    {countdown, []answer{busy}},
		"a countdown rejects":         {countdown, []answer{busy, busy, broken}},
		"a stateful policy recovers":  {stateful, []answer{busy, throttled, busy, ok}},
		"a stateful one is exhausted": {stateful, []answer{busy}},
		"a hint passes a time limit":  {countdown.Only(rules.MaxTimeElapsed(900 * ms)), []answer{throttled}},
		"an attempt times out":        {countdown.WithAttemptTimeout(2 * time.Second), []answer{hangs, busy, ok}},
		"one kind is counted":         {countdown.Only(rules.MaxAttemptsOn(busy.rule(), 2)), []answer{throttled, busy, throttled, busy, ok}},
	}

	for name, newDriver := range drivers {
		t.Run(name, func(t *testing.T) {
			drive := newDriver(t)
			for name, c := range cases {
				t.Run(name, func(t *testing.T) { compareWithModel(t, drive, c.policy.WithSeed(42), c.answers) })
			}
		})
	}
}

func TestADeadlineEndsEveryCallAlike(t *testing.T) {
	for name, call := range callers {
		t.Run(name, func(t *testing.T) {
			policy, steps := recordSteps(retry.New(rules.MaxAttempts(5), backoff.Sequence(time.Millisecond, time.Hour)))
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			assert.Equal(t, busy, answerOf(call(ctx, t, policy, &flakyService{answers: []answer{busy}})))
			assert.Equal(t, []step{{1, busy, time.Millisecond, attempt.Retrying}, {2, busy, 0, attempt.Exhausted}}, steps())
			assert.NoError(t, ctx.Err())
		})
	}
}

func TestADependencyThatIsDownHoldsEveryCallAlike(t *testing.T) {
	for name, call := range callers {
		t.Run(name, func(t *testing.T) {
			clock, service := retrytest.NewClock(), &flakyService{answers: append(slices.Repeat([]answer{busy}, 20), ok)}
			policy := retry.New(rules.MaxAttempts(2), backoff.None()).WithClock(clock).WithDependency(retry.NewDependency("service"))
			for range 10 {
				assert.Equal(t, busy, answerOf(call(t.Context(), t, policy, service)))
			}
			assert.ErrorIs(t, call(t.Context(), t, policy, service), retry.ErrHeld)
			clock.Sleep(time.Second)
			assert.NoError(t, call(t.Context(), t, policy, service))
			assert.Len(t, service.calls, 21)
		})
	}
}

// A step is what must be alike in an attempt. Elapsed time cannot be.
type step struct {
	Number  int
	Answer  answer
	Delay   time.Duration
	Outcome attempt.Outcome
}

func recordSteps(policy *retry.Policy) (*retry.Policy, func() []step) {
	var mu sync.Mutex
	var steps []step
	return policy.WithListener(func(_ context.Context, e listeners.Event) {
			mu.Lock()
			defer mu.Unlock()
			steps = append(steps, step{e.Number, answerOf(e.Err), e.Delay, e.Outcome})
		}), func() []step {
			mu.Lock()
			defer mu.Unlock()
			return slices.Clone(steps)
		}
}

func compareWithModel(t *testing.T, drive driver, policy *retry.Policy, answers []answer) {
	modelled, want := recordSteps(policy)
	model := &flakyService{answers: answers}
	trace := retrytest.Run(modelled, func(int) retrytest.Reply { return retrytest.Reply{Err: model.next().err()} })

	dependency, service := retry.NewDependency("service"), &flakyService{answers: answers}
	driven, got := recordSteps(policy.WithDependency(dependency))
	assert.Equal(t, trace.Err == nil, drive(t, driven, service))
	// A Camunda worker tells listeners only once the engine has answered its report.
	require.EventuallyWithT(t, func(c *assert.CollectT) { assert.Equal(c, want(), got()) }, 10*time.Second, time.Millisecond)
	assert.EqualValues(t, trace.Attempts, dependency.Status().Sent)

	service.mu.Lock()
	defer service.mu.Unlock()
	require.Len(t, service.calls, trace.Attempts)
	for i, wait := range trace.Delays {
		// Engines keep time in whole milliseconds.
		assert.GreaterOrEqual(t, service.calls[i+1].Sub(service.calls[i]), wait-2*time.Millisecond, "wait %d is really waited", i+1)
	}
}

func throughTransport(ctx context.Context, t *testing.T, policy *retry.Policy, s *flakyService) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, s.serveHTTP(t), nil)
	require.NoError(t, err)
	resp, err := (&http.Client{Transport: &feign.Transport{Policy: policy}}).Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	return answer(resp.StatusCode).err()
}

type pinger struct {
	Ping      func(context.Context) error        `feign:"GET /ping"`
	PingLater func(context.Context) <-chan error `feign:"GET /ping"`
}

func declare(t *testing.T, policy *retry.Policy, s *flakyService) *pinger {
	client, err := feign.New[pinger](s.serveHTTP(t), feign.WithPolicy(policy))
	require.NoError(t, err)
	return client
}

func throughGRPC(ctx context.Context, t *testing.T, policy *retry.Policy, s *flakyService) error {
	conn, err := grpc.NewClient(s.serveGRPC(t),
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithChainUnaryInterceptor(grpcretry.UnaryClientInterceptor(policy)))
	require.NoError(t, err)
	defer conn.Close()
	_, err = grpc_health_v1.NewHealthClient(conn).Check(ctx, new(grpc_health_v1.HealthCheckRequest), grpcretry.AllowResend())
	return err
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

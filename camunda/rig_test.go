package camunda_test

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/camunda"
	"github.com/retry/retry/internal/camundatest"
)

// maxWait bounds every wait. It is long, so that a busy machine fails no test.
const maxWait = 90 * time.Second

func TestMain(m *testing.M) {
	if url := os.Getenv(victimURL); url != "" {
		runVictim(url)
	}
	_ = flag.Set("test.parallel", "10") // these tests mostly wait
	defer camundatest.StopShared()
	m.Run()
}

// rig is a test's own process and topic on a real engine.
type rig struct {
	*testing.T
	engine *camundatest.Engine
	name   string
	// url is where workers connect: the engine, or a proxy in front of it.
	url  string
	logs *logBook
}

var rigs atomic.Int64

func newRig(t *testing.T, engine *camundatest.Engine) *rig {
	t.Helper()
	r := &rig{T: t, engine: engine, name: fmt.Sprint("p", rigs.Add(1)), url: engine.URL, logs: &logBook{}}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the workers' log:\n%.4000s", r.logs)
		}
	})
	return r
}

// onEngines runs test on both engines, beside other tests. The process has the given extensions.
func onEngines(t *testing.T, extensions string, test func(*rig)) {
	t.Helper()
	t.Parallel()
	camundatest.OnEach(t, func(t *testing.T, engine *camundatest.Engine) {
		t.Helper()
		t.Parallel()
		r := newRig(t, engine)
		r.deploy(camundatest.Model(r.name, extensions))
		test(r)
	})
}

func retryConfig(text string) string { return camundatest.Property("RETRY_CONFIG", text) }

// must returns the value of a call that has to succeed.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (r *rig) deploy(bpmn string) { require.NoError(r, r.engine.Deploy(r.Context(), bpmn)) }

func (r *rig) call(method, path string, in any) {
	r.Helper()
	require.NoError(r, r.engine.Call(r.Context(), method, path, in, nil))
}

func (r *rig) start(variables map[string]any) string {
	r.Helper()
	id, err := r.engine.StartInstance(r.Context(), r.name, variables)
	require.NoError(r, err)
	return id
}

func (r *rig) await(instance string) camundatest.Ending {
	r.Helper()
	ctx, cancel := context.WithTimeout(r.Context(), maxWait)
	defer cancel()
	ending, err := r.engine.Await(ctx, instance)
	require.NoError(r, err)
	return ending
}

func (r *rig) endsAt(endEvent, instance string) {
	r.Helper()
	require.Equal(r, camundatest.Ending{EndEvent: endEvent}, r.await(instance))
}

func (r *rig) incident(instance string) *camundatest.Incident {
	r.Helper()
	incident := r.await(instance).Incident
	require.NotNil(r, incident, "the instance ended with no incident")
	return incident
}

func (r *rig) variables(instance string) map[string]camundatest.Value {
	r.Helper()
	variables, err := r.engine.Variables(r.Context(), instance)
	require.NoError(r, err)
	return variables
}

func (r *rig) task(instance string) camundatest.Task {
	r.Helper()
	tasks, err := r.engine.Tasks(r.Context(), instance)
	require.NoError(r, err)
	require.Len(r, tasks, 1)
	return tasks[0]
}

func (r *rig) count(collection, query string) int {
	r.Helper()
	n, err := r.engine.Count(r.Context(), collection, query)
	require.NoError(r, err)
	return n
}

func (r *rig) locked() int { return r.count("/external-task", "locked=true&topicName="+r.name) }

func (r *rig) worker(options ...camunda.Option) *camunda.Worker {
	r.Helper()
	worker, err := camunda.NewWorker(r.url, append(options, r.logs.option())...)
	require.NoError(r, err)
	return worker
}

// serve runs a worker for the rig's topic.
func (r *rig) serve(handler camunda.Handler, options ...camunda.Option) (stop func() error) {
	r.Helper()
	worker := r.worker(options...)
	require.NoError(r, worker.Subscribe(r.name, handler))
	return run(r, worker)
}

// run runs a worker until stop is called, or else until the test ends, when it must stop cleanly.
func run(tb testing.TB, worker *camunda.Worker) (stop func() error) {
	tb.Helper()
	ctx, cancel := context.WithCancel(context.WithoutCancel(tb.Context()))
	done := make(chan error, 1)
	go func() { done <- worker.Run(ctx) }()
	var stopped atomic.Bool
	stop = sync.OnceValue(func() error {
		stopped.Store(true)
		cancel()
		return <-done
	})
	tb.Cleanup(func() {
		if !stopped.Load() {
			require.NoError(tb, stop())
		}
	})
	return stop
}

func eventually(tb testing.TB, what string, holds func() bool) {
	tb.Helper()
	for end := time.Now().Add(maxWait); !holds(); time.Sleep(20 * time.Millisecond) {
		require.True(tb, time.Now().Before(end), "gave up waiting until %s", what)
	}
}

func receive[T any](tb testing.TB, c <-chan T) T {
	tb.Helper()
	select {
	case value := <-c:
		return value
	case <-time.After(maxWait):
		require.FailNow(tb, "gave up waiting on a channel")
		panic("unreachable")
	}
}

func policy(text string) *retry.Policy { return must(retry.Parse(text)) }

// script is a handler that counts its runs, and gives the errors in turn. After those, it succeeds.
type script struct {
	errs      []error
	variables camunda.Variables
	runs      atomic.Int32
}

func failing(errs ...error) *script { return &script{errs: errs} }

func returning(variables camunda.Variables) *script { return &script{variables: variables} }

func (s *script) handle(context.Context, *camunda.Task) (camunda.Variables, error) {
	if n := int(s.runs.Add(1)); n <= len(s.errs) {
		return s.variables, s.errs[n-1]
	}
	return s.variables, nil
}

// blocker is a handler that runs until it is released, and then succeeds, or until its context ends.
type blocker struct {
	began   chan *camunda.Task
	release chan struct{}
	causes  chan error
}

func newBlocker() *blocker {
	return &blocker{began: make(chan *camunda.Task, 100), release: make(chan struct{}), causes: make(chan error, 100)}
}

func (b *blocker) handle(ctx context.Context, task *camunda.Task) (camunda.Variables, error) {
	b.began <- task
	select {
	case <-b.release:
		return nil, nil
	case <-ctx.Done():
		b.causes <- context.Cause(ctx)
		return nil, ctx.Err()
	}
}

type logBook struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *logBook) option() camunda.Option {
	return camunda.WithLogger(slog.New(slog.NewTextHandler(l, nil)))
}

func (l *logBook) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logBook) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func (l *logBook) await(tb testing.TB, fragment string) {
	tb.Helper()
	eventually(tb, "the log says "+fragment, func() bool { return strings.Contains(l.String(), fragment) })
}

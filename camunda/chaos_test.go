package camunda_test

import (
	"context"
	"log/slog"
	"math"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/camunda"
	"github.com/retry/retry/internal/camundatest"
	"github.com/retry/retry/internal/soak"
	"github.com/retry/retry/listeners"
)

// chaos spoils about one request in twelve.
func (r *rig) chaos() {
	var mu sync.Mutex
	dice := rand.New(rand.NewPCG(1, 2))
	r.intercept(func(x *exchange) {
		mu.Lock()
		roll := dice.IntN(48)
		mu.Unlock()
		switch roll {
		case 0:
			x.cut()
		case 1:
			x.loseAnswer()
		case 2:
			x.conflict()
		case 3:
			x.reply(http.StatusServiceUnavailable, "")
		default:
			x.pass()
		}
	})
}

// The fates of the instances, which the variable "n" picks in turn.
const (
	fateDone = iota
	fateRecovers
	fatePanicsOnce
	fateBusiness
	fatePermanent
	fateExhausted
	fates
)

func byFate(_ context.Context, task *camunda.Task) (camunda.Variables, error) {
	time.Sleep(rand.N(5 * time.Millisecond))
	switch fate := must(camunda.Var[int](task, "n")) % fates; {
	case fate == fateRecovers && task.Attempt < 3, fate == fateExhausted:
		return nil, errBusy
	case fate == fatePanicsOnce && task.Attempt == 1:
		panic(errBusy)
	case fate == fateBusiness:
		return nil, camunda.BusinessError("E", "")
	case fate == fatePermanent:
		return nil, retry.Permanent(errFraud)
	}
	return nil, nil
}

// startMany returns the instances in the order of their "n".
func (r *rig) startMany(n int) []string {
	ids := make([]string, n)
	var next atomic.Int32
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
				var err error
				ids[i], err = r.engine.StartInstance(r.Context(), r.name, map[string]any{"n": i})
				assert.NoError(r, err)
			}
		})
	}
	group.Wait()
	return ids
}

// awaitRest waits until no task has retries left, for as long as their number keeps falling.
func (r *rig) awaitRest() {
	for left := math.MaxInt; left > 0; {
		before := left
		eventually(r, "fewer tasks have retries left", func() bool {
			time.Sleep(100 * time.Millisecond)
			left = r.count("/external-task", "withRetriesLeft=true&topicName="+r.name)
			return left < before
		})
	}
}

func TestFourWorkersUnderFaultsEndEveryInstanceWhereItShould(t *testing.T) {
	camundatest.OnEach(t, func(t *testing.T, engine *camundatest.Engine) {
		t.Helper()
		r := newRig(t, engine)
		r.deploy(camundatest.Model(r.name, retryConfig("attempts=3 max-elapsed=1h delay=50ms jitter=full")))
		ids := r.startMany(2000)
		r.chaos()

		var mu sync.Mutex
		runs, running := map[string]int{}, map[string]bool{}
		handler := func(ctx context.Context, task *camunda.Task) (camunda.Variables, error) {
			mu.Lock()
			assert.False(r, running[task.ID], "a task runs twice at once")
			running[task.ID] = true
			runs[task.ProcessInstanceID]++
			mu.Unlock()
			defer func() {
				mu.Lock()
				defer mu.Unlock()
				delete(running, task.ID)
			}()
			return byFate(ctx, task)
		}
		options := []camunda.Option{camunda.WithConcurrency(16), camunda.WithLockDuration(10 * time.Second)}
		stops := []func() error{r.serve(handler, options...), r.serve(handler, options...), r.serve(handler, options...), r.serve(handler, options...)}
		for i := range stops { // a rolling restart
			time.Sleep(time.Second)
			require.NoError(r, stops[i]())
			stops[i] = r.serve(handler, options...)
		}
		r.awaitRest()
		for _, stop := range stops {
			require.NoError(r, stop())
		}

		got := r.endings(ids[0])
		for n, id := range ids {
			want := []struct {
				end  string
				runs int
			}{{camundatest.Done, 1}, {camundatest.Done, 3}, {camundatest.Done, 2}, {camundatest.Caught, 1}, {errFraud.Error(), 1}, {errBusy.Error(), 3}}[n%fates]
			require.Equal(r, want.end, got[id], "instance %d", n)
			require.Equal(r, want.runs, runs[id], "instance %d", n)
		}
	})
}

// endings returns the end event or the incident's message of each instance of the same definition as sample.
func (r *rig) endings(sample string) map[string]string {
	var instance struct{ ProcessDefinitionID string }
	require.NoError(r, r.engine.Call(r.Context(), http.MethodGet, "/history/process-instance/"+sample, nil, &instance))
	endings := map[string]string{}
	for _, query := range []string{"/history/activity-instance?activityType=noneEndEvent&", "/incident?"} {
		var rows []struct{ ProcessInstanceID, ActivityID, IncidentMessage string }
		require.NoError(r, r.engine.Call(r.Context(), http.MethodGet, query+"processDefinitionId="+instance.ProcessDefinitionID, nil, &rows))
		for _, row := range rows {
			if row.IncidentMessage != "" {
				row.ActivityID = row.IncidentMessage
			}
			endings[row.ProcessInstanceID] += row.ActivityID
		}
	}
	return endings
}

func TestSoakWorker(t *testing.T) {
	r := newRig(t, camundatest.Shared(t, camundatest.Config{Kind: camundatest.Operaton}))
	r.deploy(camundatest.Model(r.name, retryConfig("attempts=3 max-elapsed=1h delay=10ms jitter=full")))
	r.chaos()
	// The log is dropped, as it would grow.
	worker := must(camunda.NewWorker(r.url, camunda.WithConcurrency(4), camunda.WithLockDuration(time.Second), camunda.WithLogger(slog.New(slog.DiscardHandler)),
		camunda.WithPolicy(retry.Default().WithDependency(retry.NewDependency("bank"))), camunda.WithListener(func(context.Context, listeners.Event) {})))
	require.NoError(t, worker.Subscribe(r.name, byFate))
	searched := newRig(t, r.engine)
	searched.deploy(camundatest.Model(searched.name, retryConfig("R2/PT0S")))
	require.NoError(t, worker.Subscribe(searched.name, byFate, camunda.ForVariable("n", 1), camunda.WithTopicConcurrency(2)))
	run(t, worker)
	soak.Run(t, func() {
		searched.start(map[string]any{"n": 1})
		r.startMany(60)
		r.awaitRest()
		searched.awaitRest()
		assert.Positive(t, worker.Status().Topics[searched.name].Retried)
	})
}

package camunda_test

import (
	"context"
	"fmt"
	"net/http"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry/camunda"
	"github.com/retry/retry/internal/camundatest"
)

func hang(ctx context.Context, _ *camunda.Task) (camunda.Variables, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

// gauge finds the most handlers that ran at once.
type gauge struct {
	mu        sync.Mutex
	now, peak int
}

func (g *gauge) add(n int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.now += n
	g.peak = max(g.peak, g.now)
}

func (g *gauge) around(next camunda.Handler) camunda.Handler {
	return func(ctx context.Context, task *camunda.Task) (camunda.Variables, error) {
		g.add(1)
		defer g.add(-1)
		return next(ctx, task)
	}
}

func taking(d time.Duration) camunda.Handler {
	return func(context.Context, *camunda.Task) (camunda.Variables, error) {
		time.Sleep(d)
		return nil, nil
	}
}

func TestAHungTopicLeavesTheOthersRunning(t *testing.T) {
	onEngines(t, "", func(r *rig) {
		hung := newRig(r.T, r.engine)
		hung.deploy(camundatest.Model(hung.name, ""))
		hung.startMany(70)
		worker := r.worker(noGrace)
		require.NoError(r, worker.Subscribe(hung.name, hang))
		require.NoError(r, worker.Subscribe(r.name, failing().handle))
		run(r, worker)
		eventually(r, "the hung topic has all that it may take", func() bool { return worker.Status().InUse >= 56 })
		r.endsAt(camundatest.Done, r.start(nil))
		assert.Equal(r, 56, hung.locked())
	})
}

func TestManyHungTopicsStarveNoOther(t *testing.T) {
	for _, c := range []struct{ slots, hung int }{{2, 1}, {4, 3}, {64, 1}, {64, 7}, {64, 48}} {
		synctest.Test(t, func(t *testing.T) {
			var all gauge
			engine := newVirtualEngine(4 * time.Millisecond)
			worker := engine.worker(camunda.WithConcurrency(c.slots), camunda.WithMiddleware(all.around), noGrace)
			for i := range c.hung {
				engine.add(fmt.Sprint(i), 100)
				require.NoError(t, worker.Subscribe(fmt.Sprint(i), hang))
			}
			require.NoError(t, worker.Subscribe("well", taking(10*time.Millisecond)))
			stop := run(t, worker)
			time.Sleep(5 * time.Second)
			engine.add("well", 20)
			time.Sleep(2 * time.Second)
			assert.Equal(t, 20, engine.count("well", (*virtualTask).isCompleted), c)
			require.NoError(t, stop())
			assert.LessOrEqual(t, all.peak, c.slots)
		})
	}
}

func TestBacklogsTakeTurns(t *testing.T) {
	for _, slots := range []int{1, 64} {
		synctest.Test(t, func(t *testing.T) {
			engine := newVirtualEngine(4 * time.Millisecond)
			worker := engine.worker(camunda.WithConcurrency(slots))
			for _, topic := range []string{"first", "second"} {
				engine.add(topic, 30*slots)
				require.NoError(t, worker.Subscribe(topic, taking(100*time.Millisecond)))
			}
			run(t, worker)
			time.Sleep(3 * time.Second)
			for _, topic := range []string{"first", "second"} {
				// The split varies with the order of goroutines. A topic's reserve alone would complete under 4*slots.
				assert.Greater(t, engine.count(topic, (*virtualTask).isCompleted), 4*slots, topic)
			}
		})
	}
}

func TestATopicKeepsToItsConcurrencyAndSlowsNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var narrow gauge
		engine := newVirtualEngine(4 * time.Millisecond)
		engine.add("narrow", 100)
		engine.add("wide", 400)
		worker := engine.worker()
		require.NoError(t, worker.Subscribe("narrow", narrow.around(taking(time.Second)), camunda.WithTopicConcurrency(2)))
		require.NoError(t, worker.Subscribe("wide", taking(time.Second)))
		stop := run(t, worker)
		time.Sleep(7900 * time.Millisecond)
		assert.Equal(t, 400, engine.count("wide", (*virtualTask).isCompleted))
		assert.Equal(t, 14, engine.count("narrow", (*virtualTask).isCompleted))
		assert.Equal(t, 2, engine.count("narrow", (*virtualTask).isLocked))
		require.NoError(t, stop())
		assert.Equal(t, 2, narrow.peak)
	})
}

func TestAFullTopicDoesNotMakeTheWorkerSpin(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		engine := newVirtualEngine(0)
		engine.add("full", 2)
		worker := engine.worker(noGrace)
		require.NoError(t, worker.Subscribe("full", hang, camunda.WithTopicConcurrency(1)))
		require.NoError(t, worker.Subscribe("idle", hang))
		run(t, worker)
		time.Sleep(time.Minute)
		assert.InDelta(t, 5*60, engine.seen("fetchAndLock"), 10)
	})
}

func TestSlotsStayBusyAndNoTaskWaitsLong(t *testing.T) {
	const slots = 128
	for work, longest := range map[time.Duration]time.Duration{200 * time.Millisecond: 250 * time.Millisecond, 2 * time.Second: 20 * time.Millisecond} {
		synctest.Test(t, func(t *testing.T) {
			var running gauge
			engine := newVirtualEngine(30 * time.Millisecond)
			engine.add("t", 25*slots)
			worker := engine.worker(camunda.WithConcurrency(slots), camunda.WithMiddleware(running.around))
			require.NoError(t, worker.Subscribe("t", func(ctx context.Context, task *camunda.Task) (camunda.Variables, error) {
				assert.Less(t, time.Since(engine.task(task.ID).fetched), longest)
				return taking(work)(ctx, task)
			}))
			stop := run(t, worker)
			time.Sleep(25 * work * 105 / 100)
			assert.Equal(t, 25*slots, engine.count("t", (*virtualTask).isCompleted), work)
			require.NoError(t, stop())
			assert.Equal(t, slots, running.peak)
		})
	}
}

func TestTasksFetchedAheadGoBackWhenNoSlotComes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var runs atomic.Int32
		engine := newVirtualEngine(4 * time.Millisecond)
		engine.add("t", 500)
		worker := engine.worker(noGrace)
		require.NoError(t, worker.Subscribe("t", func(ctx context.Context, task *camunda.Task) (camunda.Variables, error) {
			if runs.Add(1) > 200 {
				return hang(ctx, task)
			}
			return taking(50*time.Millisecond)(ctx, task)
		}))
		run(t, worker)
		time.Sleep(2 * time.Second)
		assert.Equal(t, 64, engine.count("t", (*virtualTask).isLocked))
		unlocked := engine.seen("unlock")
		assert.Positive(t, unlocked)
		time.Sleep(time.Minute)
		assert.Equal(t, unlocked, engine.seen("unlock"), "and no more are fetched")
	})
}

func TestResultsDoNotPileUpBeforeASlowEngine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		engine := newVirtualEngine(4 * time.Millisecond)
		engine.add("t", 500)
		run(t, subscribed(nowhere, taking(0), stub(func(r *http.Request) (*http.Response, error) {
			if path.Base(r.URL.Path) == "complete" {
				time.Sleep(5 * time.Second)
			}
			return engine.RoundTrip(r)
		}).option()))
		time.Sleep(4 * time.Second)
		assert.Equal(t, 2*64-1, engine.count("t", (*virtualTask).isLocked))
	})
}

func TestAHandlerThatRunsUnusuallyLongIsLogged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		logs, engine := new(logBook), newVirtualEngine(0)
		engine.add("t", 1)
		worker := engine.worker(logs.option())
		require.NoError(t, worker.Subscribe("t", taking(5*time.Minute)))
		run(t, worker)
		time.Sleep(59 * time.Second)
		assert.Empty(t, logs.String())
		assert.Equal(t, "0", worker.Status().Topics["t"].OldestTask)
		assert.Equal(t, 59*time.Second, time.Since(worker.Status().Topics["t"].OldestSince))
		time.Sleep(5 * time.Minute)
		assert.Contains(t, logs.String(), `running unusually long" topic=t task=0`)
		assert.Equal(t, 3, strings.Count(logs.String(), "unusually long"), "after 1, 2 and 4 minutes")

		engine.add("t", 1)
		time.Sleep(6 * time.Minute)
		assert.Equal(t, 3, strings.Count(logs.String(), "unusually long"), "it is usual by now")
	})
}

func TestAHandlerThatIgnoresItsTimeoutIsAbandoned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		logs, engine := new(logBook), newVirtualEngine(0)
		engine.add("late", 1)
		engine.add("stuck", 1)
		worker := engine.worker(logs.option(), camunda.WithPolicy(policy("attempts=2 delay=1h attempt-timeout=1s")))
		require.NoError(t, worker.Subscribe("late", taking(20*time.Second)))
		require.NoError(t, worker.Subscribe("stuck", taking(time.Minute)))
		run(t, worker)
		time.Sleep(24 * time.Second)
		assert.True(t, engine.task("0").completed, "work that ends within the grace period counts")
		assert.Equal(t, "camunda: the handler gave no result: context deadline exceeded", engine.task("1").message)
		assert.Equal(t, camunda.TopicStatus{Slots: 64, Retried: 1, Abandoned: 1}, worker.Status().Topics["stuck"])
		assert.Contains(t, logs.String(), `is abandoned" topic=stuck`)
		time.Sleep(time.Minute)
		assert.False(t, engine.task("1").completed, "the late result is dropped")
	})
}

func TestATopicHasItsOwnLockDuration(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		engine := newVirtualEngine(0)
		engine.add("usual", 1)
		engine.add("long", 1)
		worker := engine.worker(noGrace)
		require.NoError(t, worker.Subscribe("usual", hang))
		require.NoError(t, worker.Subscribe("long", hang, camunda.WithTopicLockDuration(time.Hour)))
		run(t, worker)
		for _, after := range []time.Duration{time.Second, 20 * time.Minute} { // as fetched, and as renewed
			time.Sleep(after)
			assert.Equal(t, 29*time.Second, time.Until(engine.task("0").lockUntil))
			assert.Equal(t, time.Hour-time.Second, time.Until(engine.task("1").lockUntil))
		}
	})
}

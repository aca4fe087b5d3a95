package tasks_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/benbjohnson/clock"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/listeners"
	"github.com/retry/retry/rules"
	"github.com/retry/retry/tasks"
	"github.com/retry/retry/tasks/engine"
)

// gauge tracks how many handlers run at once.
type gauge struct {
	mu        sync.Mutex
	now, peak int
}

func (g *gauge) during(d time.Duration) {
	g.add(1)
	defer g.add(-1)
	time.Sleep(d)
}

func (g *gauge) add(n int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.now += n
	g.peak = max(g.peak, g.now)
}

// takePeak returns the peak since the last call.
func (g *gauge) takePeak() int {
	g.mu.Lock()
	defer g.mu.Unlock()
	peak := g.peak
	g.peak = g.now
	return peak
}

func enqueue(t *testing.T, kind *tasks.Task[int], n int) {
	t.Helper()
	reqs := make([]int, n)
	for i := range reqs {
		reqs[i] = i
	}
	_, err := kind.EnqueueMany(t.Context(), reqs)
	require.NoError(t, err)
}

func count(t *testing.T, sched *tasks.Scheduler, filter tasks.Filter) int {
	t.Helper()
	synctest.Wait()
	n, err := sched.Count(t.Context(), filter)
	require.NoError(t, err)
	return int(n)
}

func TestKindsTakeTurnsAtScarceWorkers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sched := tasks.New(tasks.Memory(), tasks.WithWorkers(1))
		var order string
		for name, n := range map[string]int{"a": 5, "b": 2, "c": 1} {
			enqueue(t, tasks.Register(sched, name, func(context.Context, int) error { order += name; return nil }), n)
		}
		require.NoError(t, sched.RunDue(t.Context()))
		require.Equal(t, "abcabaaa", order)
	})
}

func TestAKindMayUseAllOfAnExplicitNumberOfWorkers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var running gauge
		sched := tasks.New(tasks.Memory(), tasks.WithWorkers(300))
		enqueue(t, tasks.Register(sched, "n", func(context.Context, int) error { running.during(time.Second); return nil }), 700)
		require.NoError(t, sched.RunDue(t.Context()))
		require.Equal(t, 300, running.takePeak())
	})
}

func TestABacklogSurvivesAnOutageOfItsDependency(t *testing.T) {
	for _, kinds := range []int{1, 10} {
		t.Run(fmt.Sprint(kinds, " kinds"), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				const total, outage = 10_000, 10 * time.Minute
				policy, err := retry.Parse("R3/PT1M")
				require.NoError(t, err)
				policy = policy.WithDependency(retry.NewDependency("mail"))

				var (
					running      gauge
					wasted, held atomic.Int32
				)
				policy = policy.WithListener(func(_ context.Context, e listeners.Event) {
					if e.Held {
						held.Add(1)
					}
				})
				store, log, over := tasks.Memory(), newLog(), time.Now().Add(outage)
				sched := tasks.New(store, log.option())
				for i := range kinds {
					enqueue(t, tasks.Register(sched, fmt.Sprint("mail", i), func(context.Context, int) error {
						if running.during(20 * time.Millisecond); time.Now().Before(over) {
							wasted.Add(1)
							return errBusy
						}
						return nil
					}, tasks.WithPolicy(policy)), total/kinds)
				}
				start(t, sched)

				time.Sleep(time.Until(over) - time.Minute)
				running.takePeak()
				time.Sleep(time.Minute)
				require.Equal(t, 1, running.takePeak(), "only probes run")
				require.Equal(t, kinds, log.count("dependency is down"))

				for count(t, sched, tasks.Filter{State: tasks.Succeeded}) < 10 {
					require.Less(t, time.Since(over), 10*time.Second, "work has not resumed")
					time.Sleep(10 * time.Millisecond)
				}
				resumed, firstWave := time.Since(over), running.takePeak()
				require.Less(t, firstWave, 30, "a stampede")

				time.Sleep(2 * time.Minute)
				failed := count(t, sched, tasks.Filter{State: tasks.Failed})
				t.Logf("%d failed, %d calls wasted, %d held; resumed after %v with %d at once", failed, wasted.Load(), held.Load(), resumed, firstWave)
				require.LessOrEqual(t, failed, total/100)
				require.Equal(t, total-failed, count(t, sched, tasks.Filter{State: tasks.Succeeded}))
				require.Less(t, int(held.Load()), 100*kinds, "tasks were claimed only to be put back")
				require.Equal(t, kinds, log.count("dependency is back"))
				infos, err := tasks.New(store).Kinds(t.Context())
				require.NoError(t, err)
				require.Zero(t, infos[0].DownSince)
			})
		})
	}
}

func TestSnoozesNeitherHideAnOutageNorDelayItsEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const total = 2000
		var successes atomic.Int32
		policy := retry.New(rules.MaxAttempts(3), backoff.Fixed(time.Minute)).WithDependency(retry.NewDependency("mail")).
			WithListener(func(_ context.Context, e listeners.Event) {
				if e.Err == nil {
					successes.Add(1)
				}
			})
		sched, over := tasks.New(tasks.Memory(), newLog().option()), time.Now().Add(10*time.Minute)
		enqueue(t, tasks.Register(sched, "mail", func(_ context.Context, n int) error {
			time.Sleep(time.Millisecond)
			switch {
			case n%10 != 0:
				return tasks.Snooze(5 * time.Minute)
			case time.Now().Before(over):
				return errBusy
			default:
				return nil
			}
		}, tasks.WithPolicy(policy), tasks.WithConcurrency(10)), total)
		start(t, sched)

		time.Sleep(time.Until(over) - time.Second)
		require.Zero(t, count(t, sched, tasks.Filter{State: tasks.Failed}))
		require.Zero(t, successes.Load())
		time.Sleep(11 * time.Second)
		require.Positive(t, count(t, sched, tasks.Filter{State: tasks.Succeeded}), "snoozes used up the probes")
		time.Sleep(time.Minute)
		require.Equal(t, total/10, count(t, sched, tasks.Filter{State: tasks.Succeeded}))
	})
}

func TestAProbeSparesTasksOnTheirLastAttemptWhileThereAreOthers(t *testing.T) {
	for name, others := range map[string]int{"with others": 200, "alone": 0} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				const first = 15 // their second attempts show that the dependency is down
				sched, over := tasks.New(tasks.Memory(), newLog().option()), time.Now().Add(3*time.Minute)
				if others == 0 {
					over = time.Now().Add(3 * time.Second)
				}
				mails := tasks.Register(sched, "mail", func(context.Context, int) error {
					if time.Sleep(time.Millisecond); time.Now().Before(over) {
						return errBusy
					}
					return nil
				}, tasks.WithPolicy(retry.New(rules.MaxAttempts(3), backoff.Fixed(2*time.Second)).WithDependency(retry.NewDependency("mail"))))
				enqueue(t, mails, first)
				start(t, sched)
				time.Sleep(2100 * time.Millisecond)
				enqueue(t, mails, min(others, 20))
				time.Sleep(2 * time.Second) // the first tasks are due again, ahead of the rest
				enqueue(t, mails, max(others-20, 0))
				time.Sleep(time.Until(over) + 10*time.Second)
				require.Equal(t, first+others, count(t, sched, tasks.Filter{State: tasks.Succeeded}))
			})
		})
	}
}

func TestAHeldAttemptIsNotCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var pace refuseOnce
		policy := retry.New(rules.MaxAttempts(1), backoff.None()).WithDependency(retry.NewDependency("mail", retry.PacedBy(&pace)))
		sched := tasks.New(tasks.Memory())
		task, err := tasks.Register(sched, "n", func(context.Context, int) error { return nil }, tasks.WithPolicy(policy)).Enqueue(t.Context(), 1)
		require.NoError(t, err)
		start(t, sched)
		time.Sleep(time.Minute)
		task = get(t, sched, task.ID)
		require.Equal(t, []any{tasks.Succeeded, 1, 0, 2}, []any{task.State, task.Attempts, len(task.Errors), pace.calls})
	})
}

func TestAShutdownStartsNoTaskThatWasWaitingForItsDependency(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int32
		sched := tasks.New(tasks.Memory())
		enqueue(t, tasks.Register(sched, "n", func(ctx context.Context, _ int) error {
			calls.Add(1)
			time.Sleep(3 * time.Second)
			return ctx.Err()
		}, tasks.WithPolicy(attempts(1).WithDependency(retry.NewDependency("bank", retry.MaxInFlight(2))))), 50)
		stop, began := start(t, sched), time.Now()
		stop()
		require.Equal(t, 3*time.Second, time.Since(began))
		require.EqualValues(t, 2, calls.Load())
		require.Equal(t, 48, count(t, sched, tasks.Filter{State: tasks.Waiting}))
	})
}

type refuseOnce struct{ calls int }

func (r *refuseOnce) Wait(context.Context) error {
	if r.calls++; r.calls == 1 {
		return errBusy
	}
	return nil
}

// crash plays a node that claims every due task of some kinds, and dies.
func crash(t *testing.T, store tasks.Engine, kinds ...string) {
	t.Helper()
	keep := engine.Retention{Age: time.Hour, Count: 1000}
	session, err := store.Join(t.Context(), engine.Node{
		Kinds: kinds, Context: t.Context(), Alert: func(engine.Queue, time.Time) {},
		Retention: map[tasks.State]engine.Retention{tasks.Succeeded: keep, tasks.Failed: keep},
	})
	require.NoError(t, err)
	defer session.Close(t.Context())
	for _, kind := range kinds {
		_, err := session.Claim(t.Context(), []engine.Want{
			{Queue: engine.Queue{Kind: kind}, Limit: 1000}, {Queue: engine.Queue{Kind: kind, Suspect: true}, Limit: 1000},
		})
		require.NoError(t, err)
	}
}

func TestAfterACrashSuspectsRunApartAndOthersGoOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var suspects, others gauge
		store := tasks.Memory()
		sched := tasks.New(store, newLog().option())
		for _, name := range []string{"a", "b"} {
			enqueue(t, tasks.Register(sched, name, func(ctx context.Context, _ int) error {
				if tasks.Attempt(ctx) == 2 {
					suspects.during(time.Second)
					return errBusy // which clears it
				}
				others.during(time.Minute)
				return nil
			}, tasks.WithPolicy(retry.New(rules.MaxAttempts(3), backoff.None()))), 25)
		}
		crash(t, store, "a", "b")
		require.NoError(t, sched.RunDue(t.Context()))
		require.Equal(t, 50, count(t, sched, tasks.Filter{State: tasks.Succeeded}))
		require.Equal(t, []int{1, 50}, []int{suspects.takePeak(), others.takePeak()})
	})
}

func TestALongSuspectDoesNotHoldUpTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := tasks.Memory()
		sched := tasks.New(store, newLog().option())
		enqueue(t, tasks.Register(sched, "n", func(context.Context, int) error { time.Sleep(time.Hour); return nil },
			tasks.WithPolicy(attempts(3))), 3)
		crash(t, store, "n")
		began := time.Now()
		require.NoError(t, sched.RunDue(t.Context()))
		require.Equal(t, time.Hour+2*30*time.Second, time.Since(began))
	})
}

func TestASuspectThatCrashesLateTakesNoOtherWithIt(t *testing.T) {
	for name, test := range map[string]struct{ crashes, attempts int }{
		"on the last attempt": {1, 2},
		"after two crashes":   {2, 25},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var running gauge
				store := tasks.Memory()
				sched := tasks.New(store, newLog().option())
				enqueue(t, tasks.Register(sched, "n", func(context.Context, int) error { running.during(10 * time.Minute); return nil },
					tasks.WithPolicy(retry.New(rules.MaxAttempts(test.attempts), backoff.Fixed(time.Second)))), 3)
				for range test.crashes {
					crash(t, store, "n")
					require.NoError(t, sched.RunDue(t.Context())) // counts the crash
					time.Sleep(time.Second)
				}
				require.NoError(t, sched.RunDue(t.Context()))
				require.Equal(t, []int{3, 1}, []int{count(t, sched, tasks.Filter{State: tasks.Succeeded}), running.takePeak()})
			})
		})
	}
}

func TestASuspectCountsAgainstItsKindsConcurrency(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var running gauge
		store := tasks.Memory()
		sched := tasks.New(store)
		numbers := tasks.Register(sched, "n", func(context.Context, int) error { running.during(time.Second); return nil },
			tasks.WithPolicy(attempts(2)), tasks.WithConcurrency(1))
		enqueue(t, numbers, 1)
		crash(t, store, "n")
		enqueue(t, numbers, 3)
		require.NoError(t, sched.RunDue(t.Context()))
		require.Equal(t, []int{4, 1}, []int{count(t, sched, tasks.Filter{State: tasks.Succeeded}), running.takePeak()})
	})
}

// lagging is an engine whose database has a clock that is a second behind.
type lagging struct{ *database }

func (lagging) Clock() clock.Clock { return skewed{clock.New(), time.Second} }

func TestANodeDoesNotSpinOnADatabaseWhoseClockIsBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := &database{Engine: tasks.Memory()}
		sched := tasks.New(lagging{db})
		enqueue(t, tasks.Register(sched, "n", func(context.Context, int) error { return nil }), 1)
		start(t, sched)
		time.Sleep(time.Second)
		require.Equal(t, 1, count(t, sched, tasks.Filter{State: tasks.Succeeded}))
		require.Less(t, db.queries.Load(), int32(250))
	})
}

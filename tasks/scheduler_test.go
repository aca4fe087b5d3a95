package tasks_test

import (
	"context"
	"errors"
	"math"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/benbjohnson/clock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/rules"
	"github.com/retry/retry/tasks"
)

var errBusy = errors.New("busy")

type order struct {
	Ref   string
	Total float64
}

func (o *order) Key() string { return o.Ref }

// start runs a scheduler inside a synctest bubble.
func start(t *testing.T, sched *tasks.Scheduler) (stop func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		assert.NoError(t, sched.Run(ctx))
	}()
	synctest.Wait()
	stop = func() {
		cancel()
		<-done
	}
	t.Cleanup(stop)
	return stop
}

func get(t *testing.T, sched *tasks.Scheduler, id int64) tasks.Info {
	t.Helper()
	synctest.Wait()
	task, err := sched.Get(t.Context(), id)
	require.NoError(t, err)
	return task
}

func TestTheDefaultPolicyTriesForAboutADay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sched := tasks.New(tasks.Memory())
		task, err := tasks.Register(sched, "order", func(context.Context, order) error { return errBusy }).Enqueue(t.Context(), order{})
		require.NoError(t, err)
		start(t, sched)
		time.Sleep(30 * time.Hour)

		task = get(t, sched, task.ID)
		require.Equal(t, tasks.Failed, task.State)
		require.Equal(t, 25, task.Attempts)
		require.InDelta(t, 24, task.FinishedAt.Sub(task.EnqueuedAt).Hours(), 5)
	})
}

func TestAFakeClockDrivesTasksAndPolicies(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		clk := clock.NewMock()
		sched := tasks.New(tasks.Memory(tasks.WithClock(clk)))
		orders := tasks.Register(sched, "order", func(context.Context, order) error { return errBusy },
			tasks.WithPolicy(retry.New(rules.MaxTimeElapsed(90*time.Minute), backoff.Fixed(time.Hour))))
		start(t, sched)
		task, err := orders.EnqueueAfter(t.Context(), order{}, time.Hour)
		require.NoError(t, err)

		for attempts := range 2 {
			clk.Add(time.Hour - 1)
			require.Equal(t, attempts, get(t, sched, task.ID).Attempts)
			clk.Add(1)
			require.Equal(t, attempts+1, get(t, sched, task.ID).Attempts)
		}
		require.Equal(t, tasks.Failed, get(t, sched, task.ID).State)
	})
}

func TestAHandlerThatExitsItsGoroutineHasPanicked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sched := tasks.New(tasks.Memory(), tasks.WithWorkers(1))
		task, err := tasks.Register(sched, "order", func(context.Context, order) error { runtime.Goexit(); return nil },
			tasks.WithPolicy(retry.New(rules.MaxAttempts(3), backoff.None()))).Enqueue(t.Context(), order{})
		require.NoError(t, err)
		start(t, sched)
		task = get(t, sched, task.ID)
		require.Equal(t, []any{tasks.Failed, 3, "panic: runtime.Goexit was called"}, []any{task.State, task.Attempts, task.Errors[2].Message})
	})
}

func TestARequestWithAFieldThatANodeLacksWaitsForANewerOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		engine := tasks.Memory()
		older, newer := tasks.New(engine), tasks.New(engine)
		tasks.Register(older, "order", func(context.Context, struct{ Ref string }) error { return nil })
		task, err := tasks.Register(newer, "order", func(context.Context, order) error { return nil }).Enqueue(t.Context(), order{Total: 5})
		require.NoError(t, err)

		start(t, older)()
		require.Contains(t, get(t, older, task.ID).Errors[0].Message, `unknown field "Total"`)
		start(t, newer)
		time.Sleep(time.Minute)
		require.Equal(t, tasks.Succeeded, get(t, newer, task.ID).State)
	})
}

func TestASchedulerWithoutWorkersOrHandlersRunsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		engine := tasks.Memory()
		idle, declaring := tasks.New(engine, tasks.WithWorkers(0)), tasks.New(engine)
		tasks.Register(idle, "order", func(context.Context, order) error { return nil })
		task, err := tasks.Register[order](declaring, "order", nil).Enqueue(t.Context(), order{})
		require.NoError(t, err)
		start(t, idle)
		start(t, declaring)
		require.Equal(t, task, get(t, idle, task.ID))
	})
}

func TestEachKindThatNobodyRunsIsWarnedOfOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := newLog()
		sched := tasks.New(tasks.Memory(), log.option())
		tasks.Register(sched, "known", func(context.Context, int) error { return nil })
		for _, name := range []string{"first", "second", "paused"} {
			enqueue(t, tasks.Register[int](sched, name, nil), 2)
		}
		require.NoError(t, sched.Pause(t.Context(), "paused"))
		start(t, sched)
		time.Sleep(time.Hour)
		require.Equal(t, []int{2, 1, 1}, []int{log.count("no handler"), log.count("kind=first"), log.count("kind=second")})
	})
}

func TestASnoozePassesThroughAPolicyInsideTheHandler(t *testing.T) {
	calls := 0
	wait, ok := tasks.Snoozed(attempts(3).Do(t.Context(), func(context.Context) error { calls++; return tasks.Snooze(time.Hour) }))
	require.Equal(t, []any{time.Hour, true, 1}, []any{wait, ok, calls})
}

func TestMemoryIDsDifferAfterARestart(t *testing.T) {
	first := func() int64 {
		task, err := tasks.Register[int](tasks.New(tasks.Memory()), "n", nil).Enqueue(t.Context(), 1)
		require.NoError(t, err)
		require.Less(t, task.ID, int64(1<<53))
		return task.ID
	}
	before, after := first(), first()
	require.NotEqual(t, before, after)
}

func TestAResultThatCannotBeStoredDoesNotRepeatTheWork(t *testing.T) {
	var task tasks.Info
	ctx := tasks.NewContext(t.Context(), &task)
	for want, err := range map[string]error{
		"context of a handler": tasks.SetResult(t.Context(), 1),
		"does not encode":      tasks.SetResult(ctx, math.NaN()),
		"the result is":        tasks.SetResult(ctx, strings.Repeat("x", tasks.MaxPayload)),
	} {
		require.ErrorIs(t, err, tasks.ErrInvalid, want)
		require.ErrorContains(t, err, want)
		require.True(t, retry.IsPermanent(err), want)
	}
	require.Nil(t, task.Result)
}

func TestARunningSchedulerIsFixed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sched := tasks.New(tasks.Memory())
		stop := start(t, sched)
		require.ErrorContains(t, sched.Run(t.Context()), "running already")
		require.PanicsWithValue(t, `tasks: kind "late": register it before calling Run`, func() { tasks.Register[int](sched, "late", nil) })
		stop()
		tasks.Register[int](sched, "late", nil)
	})
}

func TestSenselessDeclarationsPanic(t *testing.T) {
	sched := tasks.New(tasks.Memory())
	tasks.Register[int](sched, "taken", nil)
	for want, declare := range map[string]func(){
		"registered already":  func() { tasks.Register[int](sched, "taken", nil) },
		"a name is":           func() { tasks.Register[int](sched, "send mail", nil) },
		"request.amount":      func() { tasks.Register[struct{ amount int }](sched, "lossy", nil) },
		"schedule":            func() { tasks.Periodic(sched, "p", nil, func(context.Context) error { return nil }) },
		"handler":             func() { tasks.Periodic(sched, "p", tasks.Every(time.Hour), nil) },
		"tasks.Every":         func() { tasks.Every(0) },
		"engine":              func() { tasks.New(nil) },
		"WithWorkers":         func() { tasks.WithWorkers(-1) },
		"WithGracePeriod":     func() { tasks.WithGracePeriod(-1) },
		"count":               func() { tasks.WithRetention(time.Hour, 0) },
		"WithConcurrency":     func() { tasks.WithConcurrency(0) },
		"WithFailedRetention": func() { tasks.WithFailedRetention(0, 1) },
		"WithPolicy":          func() { tasks.WithPolicy(nil) },
	} {
		require.ErrorContains(t, retry.Catch(t.Context(), func(context.Context) error { declare(); return nil }), want)
	}
}

func TestBadInputIsRefusedByName(t *testing.T) {
	ctx, sched := t.Context(), tasks.New(tasks.Memory())
	orders, pointers := tasks.Register[order](sched, "order", nil), tasks.Register[*order](sched, "pointer", nil)
	tasks.Periodic(sched, "report", tasks.Every(time.Hour), func(context.Context) error { return nil })
	failure := func(_ any, err error) error { return err }

	for want, err := range map[string]error{
		"1025 bytes long":  failure(orders.Enqueue(ctx, order{Ref: strings.Repeat("k", tasks.MaxKey+1)})),
		"NUL":              failure(orders.Enqueue(ctx, order{Ref: "a\x00"})),
		"not UTF-8":        failure(orders.Enqueue(ctx, order{Ref: "\xff"})),
		"reserved":         failure(orders.Enqueue(ctx, order{Ref: "@periodic"})),
		"NaN":              failure(orders.Enqueue(ctx, order{Total: math.NaN()})),
		"is nil":           failure(pointers.Enqueue(ctx, nil)),
		"after 9999":       failure(orders.EnqueueAt(ctx, order{}, time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC))),
		"(request 1)":      failure(orders.EnqueueMany(ctx, []order{{}, {Total: math.Inf(1)}})),
		"needs a key":      failure(orders.Replace(ctx, order{}, time.Now())),
		"key is empty":     orders.Cancel(ctx, ""),
		"no Limit":         failure(sched.RetryAll(ctx, tasks.Filter{Limit: 10})),
		`not "succeeded"`:  failure(sched.RetryAll(ctx, tasks.Filter{State: tasks.Succeeded})),
		"CancelAll needs":  failure(sched.CancelAll(ctx, tasks.Filter{State: tasks.Failed})),
		"DeleteAll needs":  failure(sched.DeleteAll(ctx, tasks.Filter{Kind: "order"})),
		"part of an error": failure(sched.Count(ctx, tasks.Filter{ErrorContains: "\xff"})),
		"from the year 1":  failure(sched.Count(ctx, tasks.Filter{Until: time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC)})),
		"a name is":        sched.Pause(ctx, "send mail"),
		"limit 1001":       failure(sched.List(ctx, tasks.Filter{Limit: 1001})),
		`state "done"`:     failure(sched.List(ctx, tasks.Filter{State: "done"})),
		`cursor "2"`:       failure(sched.List(ctx, tasks.Filter{After: "2"})),
		`"Total" must be`:  failure(sched.EnqueueJSON(ctx, "order", []byte(`{"Total": "5"}`))),
		"over the limit o": failure(sched.EnqueueJSON(ctx, "order", make([]byte, tasks.MaxPayload+1))),
		"is periodic":      failure(sched.EnqueueJSON(ctx, "report", []byte(`{}`))),
	} {
		require.ErrorIs(t, err, tasks.ErrInvalid, want)
		require.ErrorContains(t, err, want)
	}
	require.ErrorIs(t, failure(sched.EnqueueJSON(ctx, "other", []byte(`{}`))), tasks.ErrNotFound)

	page, err := sched.List(ctx, tasks.Filter{State: " Waiting "})
	require.NoError(t, err)
	require.Empty(t, page.Tasks)
}

func TestAKeyIsFoundOnValuesPointersAndJSON(t *testing.T) {
	ctx, sched := t.Context(), tasks.New(tasks.Memory())
	byValue, err := tasks.Register[order](sched, "value", nil).Enqueue(ctx, order{Ref: "A"})
	require.NoError(t, err)
	byPointer, err := tasks.Register[*order](sched, "pointer", nil).Enqueue(ctx, &order{Ref: "A"})
	require.NoError(t, err)
	fromJSON, err := sched.EnqueueJSON(ctx, "value", []byte(`{"ref": "A"}`))
	require.NoError(t, err)
	require.Equal(t, []any{"A", "A", true}, []any{byValue.Key, byPointer.Key, fromJSON.Duplicate})
}

func FuzzCursor(f *testing.F) {
	for _, seed := range []string{"20270102T030405.5_2", "00010101T000000_9", "_", "99991231T235959_-1"} {
		f.Add(seed)
	}
	sched := tasks.New(tasks.Memory())
	_, err := tasks.Register[int](sched, "n", nil).EnqueueMany(f.Context(), []int{1, 2, 3})
	require.NoError(f, err)
	f.Fuzz(func(t *testing.T, cursor string) {
		for _, state := range []tasks.State{"", tasks.Waiting, tasks.Finished} {
			if _, err := sched.List(t.Context(), tasks.Filter{State: state, After: cursor}); err != nil {
				require.ErrorIs(t, err, tasks.ErrInvalid)
			}
		}
	})
}

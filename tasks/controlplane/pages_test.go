package controlplane_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/internal/soak"
	"github.com/retry/retry/rules"
	"github.com/retry/retry/tasks"
	"github.com/retry/retry/tasks/controlplane"
	"github.com/retry/retry/tasks/engine"
)

func TestTheOverviewShowsWhatIsFailingNow(t *testing.T) {
	var mail, unworked *tasks.Task[int]
	inBubble(t, func(sched *tasks.Scheduler) {
		mail = tasks.Register(sched, "mail", func(_ context.Context, n int) error { return fmt.Errorf("message %d bounced", n) })
		unworked = tasks.Register[int](sched, "unworked", nil)
		tasks.Register[int](sched, "archive", nil)
	}, func(s *site) {
		assert.Contains(s, s.get(""), "Nothing is failing now")
		s.outage.Store(true)
		s.enqueue(1006, "B-", "")
		_, err := unworked.Enqueue(s.Context(), 1)
		require.NoError(s, err)
		time.Sleep(2 * time.Minute)
		s.outage.Store(false)
		s.enqueue(10, "C-", "")
		_, err = mail.EnqueueMany(s.Context(), []int{1, 2, 3, 4, 5, 6})
		require.NoError(s, err)
		letTasksRun()

		type kind struct {
			Name, Health string
			Tasks        map[string]int
		}
		assert.Equal(s, []kind{
			{"archive", "idle", nil},
			{"invoice", "ok", map[string]int{"failed": 1006, "succeeded": 10, "waiting": 1}},
			{"mail", "failing", map[string]int{"waiting": 6}},
			{"unworked", "late", map[string]int{"waiting": 1}},
		}, getJSON[[]kind](s, "api/kinds"))

		page := s.get("")
		assert.Contains(s, page, "2 kinds need attention")
		assert.Regexp(s, `(?s)kind-mail.*kind-unworked.*2m late.*kind-archive.*kind-invoice.*message # bounced.*charge #: no answer`, page)
		assert.Contains(s, s.get(s.control(page, "1,006")), "<h1>1,006 failed tasks</h1>")
		assert.Contains(s, s.get(s.control(page, "message # bounced")), "<h1>6 waiting tasks</h1>")
		assert.JSONEq(s, `[{"group": "charge #: no answer", "count": 1006}]`, s.get("api/errors"))
	})
}

func TestHealthFollowsAnOutageWithinOneMinute(t *testing.T) {
	inBubble(t, nil, func(s *site) {
		for i, step := range []struct {
			outage bool
			tasks  int
			health string
		}{{false, 100, "ok"}, {true, 2, "ok"}, {true, 30, "failing"}, {true, 500, "failing"}, {false, 2, "failing"}, {false, 30, "ok"}} {
			s.outage.Store(step.outage)
			s.enqueue(step.tasks, fmt.Sprint("B-", i, "-"), "")
			assert.Equal(s, step.health, getJSON[[]struct{ Health string }](s, "api/kinds")[0].Health, "step %d", i)
		}
	})
}

func TestATasksPageTellsTheWholeStory(t *testing.T) {
	var flaky *tasks.Task[int]
	inBubble(t, func(sched *tasks.Scheduler) {
		flaky = tasks.Register(sched, "flaky", func(context.Context, int) error { return errors.New("no") },
			tasks.WithPolicy(retry.New(rules.MaxAttempts(15), backoff.Fixed(time.Second))))
	}, func(s *site) {
		info, err := flaky.Enqueue(s.Context(), 1)
		require.NoError(s, err)
		time.Sleep(time.Minute)
		assert.Regexp(s, `(?s)Attempt 7<.*Attempts 2 to 6 are not kept.*Attempt 1<`, s.get(fmt.Sprint("task?id=", info.ID)))

		assert.Contains(s, s.get("task?id=ID"), "<dt>Due")
		s.post("api/cancel?id=ID", "")
		assert.NotContains(s, s.get("task?id=ID"), "<dt>Due")

		s.post("api/retry?id=ID", "")
		assert.Contains(s, s.get("task?id=ID"), "receipt-secret")
		s.client.Transport = handlerTransport{http.StripPrefix("/ops", controlplane.New(s.sched))}
		for _, path := range views {
			assert.NotContains(s, s.get(path), "secret", "a result is hidden with the payload")
		}
	})
}

// A faultyEngine is a database that fails, hangs, or counts slowly.
type faultyEngine struct {
	engine.Engine
	fault     func(context.Context) error
	countTime time.Duration
	counts    atomic.Int64
}

func newFaultyEngine() *faultyEngine {
	return &faultyEngine{Engine: tasks.Memory(), fault: func(context.Context) error { return nil }}
}

func (e *faultyEngine) List(ctx context.Context, q engine.Query) ([]engine.Record, error) {
	if err := e.fault(ctx); err != nil {
		return nil, err
	}
	return e.Engine.List(ctx, q)
}

func (e *faultyEngine) Kinds(ctx context.Context) (map[string]engine.Kind, error) {
	if err := e.fault(ctx); err != nil {
		return nil, err
	}
	return e.Engine.Kinds(ctx)
}

func (e *faultyEngine) Count(ctx context.Context, q engine.Query, by engine.Grouping) (map[string]int64, error) {
	e.counts.Add(1)
	counts, err := e.Engine.Count(ctx, q, by)
	if e.countTime == 0 {
		return counts, err
	}
	select {
	case <-time.After(e.countTime):
		return counts, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Apply changes the task with the key B-0, and then fails.
func (e *faultyEngine) Apply(ctx context.Context, action engine.Action, q engine.Query) (int64, error) {
	q.Key = "B-0"
	n, _ := e.Engine.Apply(ctx, action, q)
	return n, errors.New("connection reset")
}

func TestADatabaseErrorIsLoggedAndNotShown(t *testing.T) {
	for want, fault := range map[string]func(context.Context) error{
		"cannot be reached": func(context.Context) error { return errors.New("connect to user=app at db.internal:5432: refused") },
		"did not answer in time": func(ctx context.Context) error {
			<-ctx.Done()
			return errors.New("db.internal:5432: interrupted")
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			var log strings.Builder
			store := newFaultyEngine()
			s := bubbleSite(t, store, controlplane.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))
			store.fault = fault
			for _, c := range []struct{ method, path string }{
				{"GET", "?live=1"}, {"GET", "api/tasks"}, {"GET", "task?id=ID"}, {"POST", "cancel?id=ID"}, {"POST", "enqueue?kind=invoice"},
				{"GET", "tasks?error=x"}, {"GET", "retry-all?state=failed"},
			} {
				began := time.Now()
				status, text, _ := s.send(c.method, c.path, "request={}")
				assert.Equal(t, http.StatusServiceUnavailable, status)
				assert.Contains(t, text, want)
				assert.NotContains(t, text, "db.internal")
				assert.Equal(t, c.method == "POST", strings.Contains(text, "may or may not"))
				assert.Equal(t, c.path == "?live=1", strings.Contains(text, `http-equiv="refresh"`), "Live goes on")
				assert.LessOrEqual(t, time.Since(began), 5*time.Second)
			}
			assert.Equal(t, 7, strings.Count(log.String(), "db.internal"))
		})
	}
}

func TestABulkActionThatBreaksOffSaysHowFarItGot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := bubbleSite(t, newFaultyEngine(), controlplane.WithLogger(slog.New(slog.DiscardHandler)))
		s.enqueue(3, "B-", "")
		assert.JSONEq(t, `{"matched": 4, "changed": 1, "unfinished": true}`, s.post("api/cancel-all?state=waiting&count=4&until=0s", ""))
		s.enqueue(1, "B-", "")
		assert.Contains(t, s.notice(s.post("cancel-all?state=waiting&count=4&until=0s", "")), "Only 1 of 4")
	})
}

func TestSlowCountsHoldUpNoPageAndSpareTheDatabase(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := newFaultyEngine()
		store.countTime = 2 * time.Second
		s := bubbleSite(t, store)
		s.enqueue(60, "B-", "")
		timed := func(path string, limit time.Duration) string {
			began := time.Now()
			page := s.get(path)
			assert.LessOrEqual(t, time.Since(began), limit)
			return page
		}
		waiting := func(page string) string { return s.find(page, `state=waiting">([^<]*)`) }
		assert.Equal(t, "…", waiting(timed("", time.Second)))
		_, list, _ := s.send(http.MethodGet, "tasks?state=waiting", "", "Accept", "text/html")
		assert.Regexp(t, "(?s)data-live.*Many waiting tasks", list)
		assert.Contains(t, s.get("tasks?state=waiting"), "61 waiting tasks", "the script waits for the total")

		time.Sleep(10 * time.Second)
		s.get("")
		time.Sleep(10 * time.Second)
		store.counts.Store(0)
		began := time.Now()
		for range 100 {
			assert.Equal(t, "61", waiting(timed("", time.Second/2)))
			time.Sleep(2 * time.Second)
		}
		assert.Less(t, time.Duration(store.counts.Load())*store.countTime, time.Since(began)/2, "the time spent on counting")

		s.post("api/cancel?id=ID", "")
		page := s.get("")
		assert.Contains(t, page, "before the last change")
		for strings.Contains(page, "data-live") { // as the script does
			time.Sleep(2 * time.Second)
			page = s.get("")
		}
		assert.Equal(t, "60", waiting(page))
		time.Sleep(time.Minute)
	})
}

func TestSoakPagesAndChanges(t *testing.T) {
	s := newSite(t, allowingAll)
	soak.Run(t, func() {
		for _, path := range views {
			s.get(path)
		}
		s.send(http.MethodPost, "pause?kind=invoice", "")
	})
}

func FuzzAQueryGetsAPageOrItsMistake(f *testing.F) {
	for _, seed := range []string{"search=%2312&since=1h", "state=failed&until=9999-12-31T23:59:59Z&group=%00", "back=./tasks%3Fa&notice=due+1+2", "limit=-1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, query string) {
		values, _ := url.ParseQuery(query)
		s := bubbleSite(t, tasks.Memory())
		for _, path := range []string{"", "tasks", "task", "retry-all", "api/errors"} {
			status, text, _ := s.send(http.MethodGet, path+"?"+values.Encode(), "")
			require.Contains(t, []int{http.StatusOK, http.StatusBadRequest, http.StatusNotFound}, status, text)
		}
	})
}

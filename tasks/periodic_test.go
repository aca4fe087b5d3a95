package tasks_test

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/benbjohnson/clock"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/rules"
	"github.com/retry/retry/tasks"
	"github.com/retry/retry/tasks/engine"
)

// cluster notes when the ticks on one engine start. Time in a bubble begins at
// midnight UTC.
type cluster struct {
	engine tasks.Engine
	began  time.Time
	work   func(context.Context) error

	mu     sync.Mutex
	starts []time.Duration
}

func newCluster() *cluster {
	return &cluster{engine: tasks.Memory(), began: time.Now(), work: func(context.Context) error { return nil }}
}

func (c *cluster) node(schedule tasks.Schedule, opts ...tasks.KindOption) *tasks.Scheduler {
	sched := tasks.New(c.engine)
	tasks.Periodic(sched, "report", schedule, func(ctx context.Context) error {
		c.mu.Lock()
		if tasks.Attempt(ctx) == 1 {
			c.starts = append(c.starts, time.Since(c.began))
		}
		c.mu.Unlock()
		return c.work(ctx)
	}, opts...)
	return sched
}

// expect sleeps until a minute, and checks the minutes at which ticks have started.
func (c *cluster) expect(t *testing.T, until int, minutes ...float64) {
	t.Helper()
	time.Sleep(time.Duration(until)*time.Minute - time.Since(c.began))
	synctest.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	var got []float64
	for _, start := range c.starts {
		got = append(got, start.Minutes())
	}
	require.Equal(t, minutes, got)
}

func oldest(t *testing.T, sched *tasks.Scheduler) tasks.Info {
	t.Helper()
	page, err := sched.List(t.Context(), tasks.Filter{})
	require.NoError(t, err)
	return page.Tasks[len(page.Tasks)-1]
}

func TestAPeriodCountsFromThePreviousStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster()
		takes := []time.Duration{4 * time.Minute, 35 * time.Minute, 0, 0}
		c.work = func(context.Context) error {
			time.Sleep(takes[0])
			takes = takes[1:]
			return nil
		}
		start(t, c.node(tasks.Every(10*time.Minute)))
		c.expect(t, 70, 10, 20, 55, 65)
	})
}

func TestRetriesDoNotShiftAPeriod(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster()
		c.work = func(context.Context) error { return errBusy }
		start(t, c.node(tasks.Every(10*time.Minute), tasks.WithPolicy(retry.New(rules.MaxAttempts(3), backoff.Fixed(time.Minute)))))
		c.expect(t, 35, 10, 20, 30)
	})
}

func TestByDefaultAFailingTickGivesWayToTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster()
		c.work = func(context.Context) error { return errBusy }
		sched := c.node(cron(t, "*/10 * * * *"))
		start(t, sched)
		c.expect(t, 35, 10, 20, 30)
		require.Greater(t, oldest(t, sched).Attempts, 5)
	})
}

func TestCronTicksMissedWhileDownCollapse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster()
		start(t, c.node(cron(t, "*/10 * * * *")))()
		time.Sleep(45 * time.Minute)
		start(t, c.node(cron(t, "*/10 * * * *")))
		c.expect(t, 61, 45, 50, 60)
	})
}

func TestANewScheduleDoesNotFireForThePast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster()
		start(t, c.node(cron(t, "50 * * * *")))()
		time.Sleep(30 * time.Minute)
		start(t, c.node(cron(t, "10 * * * *")))
		c.expect(t, 120, 70)
	})
}

func TestInARollingDeployTheNewScheduleWinsWithoutChurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster()
		start(t, c.node(cron(t, "*/10 * * * *")))
		time.Sleep(15 * time.Minute)
		newer := c.node(cron(t, "0 * * * *"))
		start(t, newer)
		c.expect(t, 185, 10, 60, 120, 180)

		page, err := newer.List(t.Context(), tasks.Filter{State: tasks.Canceled})
		require.NoError(t, err)
		require.LessOrEqual(t, len(page.Tasks), 4, "one replacement for each tick at most")
	})
}

func TestAScheduleRemovedInARollingDeployLeavesNoTick(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster()
		stopOld := start(t, c.node(tasks.Every(10*time.Minute)))
		newer := tasks.New(c.engine)
		tasks.Register(newer, "other", func(context.Context, int) error { return nil })
		start(t, newer)
		c.expect(t, 15, 10) // the old node still has the schedule
		stopOld()
		c.expect(t, 25, 10)

		page, err := newer.List(t.Context(), tasks.Filter{State: tasks.Waiting})
		require.NoError(t, err)
		require.Empty(t, page.Tasks)
	})
}

func TestAKindThatChangesItsNatureNeverGetsTheWrongTask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster()
		typed := tasks.New(c.engine)
		reports := tasks.Register(typed, "report", func(context.Context, order) error { t.Error("ran a tick"); return nil })
		task, err := reports.Enqueue(t.Context(), order{})
		require.NoError(t, err)
		stop := start(t, c.node(tasks.Every(time.Minute)))
		require.Contains(t, get(t, typed, task.ID).Errors[0].Message, "now periodic")

		start(t, typed)
		time.Sleep(30 * time.Second) // the periodic node has put its tick back
		stop()
		c.expect(t, 5)
	})
}

func TestATickCanceledFromAnotherProcessIsSkipped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster()
		start(t, c.node(cron(t, "*/10 * * * *")))
		operator := tasks.New(c.engine)
		require.NoError(t, operator.Cancel(t.Context(), oldest(t, operator).ID))
		c.expect(t, 35, 20, 30)
	})
}

func TestPausedTicksCollapseAndAnotherServiceLeavesThemAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster()
		other := tasks.New(c.engine)
		tasks.Register(other, "other", func(context.Context, int) error { return nil })
		start(t, other)
		start(t, c.node(cron(t, "*/10 * * * *")))
		require.NoError(t, other.Pause(t.Context(), "report"))
		c.expect(t, 45)
		require.Zero(t, count(t, other, tasks.Filter{State: tasks.Canceled}))
		require.NoError(t, other.Resume(t.Context(), "report"))
		c.expect(t, 55, 45, 50)
	})
}

func TestAnotherServiceLeavesTheRetriesOfATickAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster()
		c.work = func(context.Context) error { return errBusy }
		start(t, c.node(tasks.Every(time.Hour), tasks.WithPolicy(retry.New(rules.MaxAttempts(2), backoff.Fixed(10*time.Minute)))))
		c.expect(t, 65, 60)

		other := tasks.New(c.engine)
		tasks.Register(other, "other", func(context.Context, int) error { return nil })
		start(t, other)
		c.expect(t, 75, 60)
		require.Equal(t, 2, oldest(t, other).Attempts)
	})
}

// ahead is an engine whose database has a clock that is a second ahead.
type ahead struct{ tasks.Engine }

func (ahead) Clock() clock.Clock { return skewed{clock.New(), -time.Second} }

func (a ahead) Join(ctx context.Context, node engine.Node) (engine.Session, error) {
	alert := node.Alert
	node.Alert = func(queue engine.Queue, due time.Time) { alert(queue, due.Add(-time.Second)) }
	return a.Engine.Join(ctx, node)
}

type skewed struct {
	clock.Clock

	by time.Duration
}

func (s skewed) Now() time.Time { return time.Now().Add(s.by) }

func TestATickThatStartsEarlyIsNotPlannedTwice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster()
		c.engine = ahead{c.engine}
		c.work = func(ctx context.Context) error {
			if tasks.Attempt(ctx) == 1 && len(c.starts) == 2 {
				return errBusy
			}
			return nil
		}
		time.Sleep(time.Minute)
		start(t, c.node(cron(t, "*/10 * * * *")))
		c.expect(t, 35, 10, 20, 30)
	})
}

type twice []time.Time

func (twice) String() string { return "twice" }

func (s twice) Next(t time.Time) time.Time {
	if i := slices.IndexFunc(s, t.Before); i >= 0 {
		return s[i]
	}
	return time.Time{}
}

func TestAScheduleOfOnesOwnMayEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster()
		start(t, c.node(twice{c.began.Add(time.Minute), c.began.Add(3 * time.Minute)}))
		c.expect(t, 60, 1, 3)
	})
}

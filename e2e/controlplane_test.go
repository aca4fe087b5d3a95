package e2e

import (
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry/internal/pgtest"
	"github.com/retry/retry/tasks"
	"github.com/retry/retry/tasks/engine"
	"github.com/retry/retry/tasks/postgres"
	"github.com/retry/retry/tasks/sqlite"
)

func inOneMemory() func() engine.Engine {
	store := tasks.Memory()
	return func() engine.Engine { return store }
}

func inOneFile(t *testing.T) func() engine.Engine {
	path := filepath.Join(t.TempDir(), "tasks.db")
	return func() engine.Engine {
		store, err := sqlite.Open(t.Context(), path)
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, store.Close()) })
		return store
	}
}

func inOnePostgres(t *testing.T, dsn string) func() engine.Engine {
	return func() engine.Engine {
		pool, err := pgxpool.New(t.Context(), dsn)
		require.NoError(t, err)
		t.Cleanup(pool.Close)
		store, err := postgres.Open(t.Context(), pool)
		require.NoError(t, err)
		return store
	}
}

// The tests in this file each take ten seconds or so, as they start Chromium and
// wait for Live in real time.

func TestBrowserRecoversFromAnOutage(t *testing.T) {
	b := newBrowser(t)
	t.Run("postgres", func(t *testing.T) { recoverFromOutage(newCluster(browser{t, b.tab}, inOnePostgres(t, pgtest.DSN(t)))) })
	t.Run("sqlite without scripts", func(t *testing.T) {
		b.allowScripts(false)
		recoverFromOutage(newCluster(browser{t, b.tab}, inOneFile(t)))
	})
}

func recoverFromOutage(c *cluster) {
	c.outage.Store(true)
	orders := make([]order, 500)
	for i := range orders {
		orders[i].Number = fmt.Sprint("NIGHT-", i)
	}
	_, err := c.orders.EnqueueMany(c.Context(), orders)
	require.NoError(c, err)
	long := markup + strings.Repeat("x", 300)
	c.enqueue(order{long, markup}, 0)
	c.enqueue(order{"stuck", "hang"}, 0)
	c.awaitCount(501, "", tasks.Failed)
	c.awaitCount(1, "stuck", tasks.Running)

	c.Log("a guest sees what is failing and why, and no button")
	c.logIn("Guest")
	c.awaitOutage()
	assert.Contains(c, c.text("#errors"), "order #: the warehouse does not answer")
	assert.Zero(c, eval[int](c.browser, `document.querySelectorAll("button, .button").length`))

	c.Log("an operator pauses the kind, retries the group and resumes")
	c.logIn("Operator")
	c.press(`//*[@id="kind-order"]`, "Pause")
	assert.Contains(c, c.text("#kind-order"), "paused")
	c.awaitOutage()
	c.look("overview")
	c.press(`//*[@id="errors"]`, "order #")
	assert.Regexp(c, "^(500|Many) failed tasks", c.text("h1")) // a loaded machine may not count in time
	assert.Contains(c, c.text(".conditions"), "up to 25 attempts")
	c.look("list")
	c.press("//main", "Next page")
	c.press("//main", "Retry all")
	assert.Equal(c, "Retry 500 failed tasks?", c.text("h1"))
	c.look("question")
	c.outage.Store(false)
	c.press("//main", "Retry 500")
	assert.Equal(c, "Sent for a retry: 500.", c.text("#notice"))
	assert.Contains(c, c.text(".conditions"), "the warehouse does not answer", "it returns to its list")
	c.awaitCount(500, "NIGHT", tasks.Waiting)
	c.press("//main", "Resume")
	c.awaitCount(500, "NIGHT", tasks.Succeeded)
	for _, o := range orders {
		require.Equal(c, 2, c.runsOf(o))
	}

	c.Log("cancelling a running task, and running a periodic one")
	c.press("//nav", "Overview")
	c.press(row("stuck"), "Cancel")
	c.awaitCount(1, "stuck", tasks.Canceled)
	c.press(`//*[@id="kind-report"]`, "Run now")
	require.Eventually(c, func() bool { return c.reports.Load() == 1 }, time.Minute, 10*time.Millisecond)

	c.Log("finding a task by part of its key, and reading markup as text")
	c.press("//nav", "Tasks")
	c.fill("[name=search]", strings.ToUpper(markup))
	c.press("//main", "Filter")
	assert.Equal(c, strings.ToUpper(markup), value(c.browser, chromedp.Value(chromedp.CSS("[name=search]"))))
	c.press("//tbody", "order")
	assert.Contains(c, c.text("dl"), markup)
	assert.Contains(c, c.text("#errors"), markup)
	assert.Zero(c, eval[int](c.browser, `document.querySelectorAll("img, b").length`))
	c.look("task")
	c.press("//main", "Dismiss")
	c.press("//main", "Dismiss")
	assert.Equal(c, "0 failed tasks", c.text("h1"))

	c.Log("typing a request wrongly, and then one that has run")
	c.press("//nav", "Overview")
	c.press(`//*[@id="kind-order"]`, "Run with")
	c.press("//main", "Enqueue")
	assert.Contains(c, c.text("[role=alert]"), "Nothing was filled in")
	c.fill("textarea", "{\n  \"number\": 7\n}")
	c.press("//main", "Enqueue")
	assert.Equal(c, `line 2, column 13: "number" must be text in double quotes, not a number`, c.text("[role=alert]"))
	c.fill("textarea", `{"number": "NIGHT-7"}`)
	c.press("//main", "Enqueue")
	assert.Contains(c, c.text("[role=alert]"), "succeeded")
	c.look("enqueue")
	c.press("//main", "Run it again")
	c.awaitCount(501, "NIGHT", tasks.Succeeded)
	c.visit("tasks?state=succeeded&limit=5")
	c.look("succeeded")
}

// awaitOutage reloads the overview until it shows the outage. A node saves its
// totals, and renews slow counts, only now and then.
func (c *cluster) awaitOutage() {
	require.Eventually(c, func() bool {
		c.visit("")
		return strings.Contains(c.text("#kind-order"), "failing") && strings.Contains(c.text("#errors"), "500")
	}, time.Minute, 100*time.Millisecond)
}

func TestBrowserActsOnceOnADoubleClick(t *testing.T) {
	c := newCluster(newBrowser(t), inOnePostgres(t, pgtest.DSN(t)))
	c.setAnimationSpeed(0) // however slow this machine is, the second click follows the next page at once
	for _, scripts := range []bool{true, false} {
		c.allowScripts(scripts)
		prefix := fmt.Sprint(scripts, "-")
		id := c.enqueue(order{Number: prefix + "0"}, time.Hour)
		for i := range 4 {
			c.enqueue(order{Number: fmt.Sprint(prefix, i+1)}, time.Hour)
		}

		c.Log("the second click comes after the next page, where another button has taken the place")
		for i, path := range []string{fmt.Sprint("task?id=", id), "tasks?state=waiting&search=" + prefix} {
			c.visit(path)
			c.posts.Store(0)
			button := c.aim("//main", "Cancel")
			if i == 1 {
				button = c.aim("//tbody", "Cancel")
			}
			c.leadOn(button.click())
			c.do(button.click())
			assert.False(c, eval[bool](c.browser, `document.elementFromPoint(%f, %f).matches("button:enabled")`, button.X, button.Y))
			assert.EqualValues(c, 1, c.posts.Load())
			c.awaitCount(i+1, prefix, tasks.Canceled)
		}

		c.Log("both clicks come before the next page")
		button := c.aim("//tbody", "Cancel")
		c.leadOn(button.click(), button.click())
		c.awaitText("#notice", "was canceled")
		c.visit("enqueue?kind=order")
		c.fill("textarea", fmt.Sprintf(`{"note": %q}`, prefix))
		button = c.aim("//main", "Enqueue")
		c.leadOn(button.click(), button.click())
		c.awaitText("dl", "typed-")
		assert.Equal(c, 3, c.count(tasks.Filter{KeyContains: prefix, State: tasks.Canceled}))
		assert.Equal(c, 2, c.count(tasks.Filter{KeyContains: prefix, State: tasks.Waiting}))
	}
	assert.Equal(c, 2, c.count(tasks.Filter{KeyContains: "typed-"}))
}

func TestBrowserLiveMovesNothingThatIsInUse(t *testing.T) {
	c := newCluster(newBrowser(t), inOneMemory())
	first := c.enqueue(order{Number: "first"}, time.Hour)
	c.enqueue(order{Number: "meant"}, 2*time.Hour)
	c.enqueue(order{Number: "other"}, 3*time.Hour)
	c.visit("tasks?kind=order&state=waiting")
	c.press("//nav", "Live")

	c.Log("typing goes on while rows arrive")
	c.do(chromedp.SendKeys(chromedp.CSS("[name=search]"), "half a wo"))
	c.enqueue(order{Number: "last"}, 4*time.Hour)
	c.awaitText("tbody", "last")
	c.do(chromedp.KeyEvent("rd"))
	assert.Equal(c, "half a word", eval[string](c.browser, `document.activeElement.value`))

	c.Log("rows stay under the pointer")
	button := c.aim(row("meant"), "Cancel")
	require.NoError(c, c.sched.Cancel(c.Context(), first))
	c.awaitText("tr.gone", "first")
	c.leadOn(button.click())
	c.awaitCount(1, "meant", tasks.Canceled)
	assert.Equal(c, 2, c.count(tasks.Filter{State: tasks.Waiting}))
	assert.Contains(c, c.text("nav"), "Stop Live")

	c.Log("with no pointer on them rows move, and then take no tap for a moment")
	c.moveTo(point{})
	eval[bool](c.browser, `document.getAnimations().forEach((a) => a.finish()), true`)
	c.setAnimationSpeed(0)
	require.NoError(c, c.sched.Pause(c.Context(), "order"))
	c.awaitText(".conditions", "is paused")
	assert.Equal(c, "none", eval[string](c.browser, `getComputedStyle(document.querySelector("tbody button")).pointerEvents`))

	c.Log("a task's page follows its task, and drops the notice")
	c.visit(fmt.Sprint("task?id=", first))
	c.press("//main", "Retry")
	assert.Contains(c, c.text("#notice"), "retry")
	require.NoError(c, c.sched.Resume(c.Context(), "order"))
	c.awaitText("#state", "succeeded")
	assert.Empty(c, c.text("#notice"))
	assert.Contains(c, c.text("#result"), "Result")

	c.Log("without scripts Live reloads, and so offers no button")
	c.allowScripts(false)
	c.visit("tasks?state=waiting&live=1")
	c.enqueue(order{Number: "later"}, time.Hour)
	c.awaitText("tbody", "later")
	c.await(`[...document.querySelectorAll("button")].every((b) => !b.offsetParent)`)
}

// This takes a while: a locked table has to use up a page's five seconds.
func TestBrowserLiveRidesOutTrouble(t *testing.T) {
	server := pgtest.StartPrivate(t)
	dsn := server.NewDatabase(t)
	c := newCluster(newBrowser(t), inOnePostgres(t, dsn))
	c.visit("tasks?live=1")
	recovered := func() { c.await(`document.querySelector("#trouble").innerText == ""`) }

	c.Log("the database stops")
	server.Stop(t)
	c.awaitText("#trouble", "The database cannot be reached")
	c.look("trouble")
	c.do(chromedp.Reload())
	address, err := url.Parse(dsn)
	require.NoError(t, err)
	for _, detail := range []string{address.Hostname(), address.Port(), address.User.Username()} {
		assert.NotContains(t, c.text("body"), detail)
	}
	server.Resume(t)
	c.awaitText("main", "report")

	c.Log("the login ends")
	c.loggedOut.Store(true)
	c.awaitText("#trouble", "log in again")
	c.loggedOut.Store(false)
	recovered()

	c.Log("a table is locked")
	pool, err := pgxpool.New(t.Context(), dsn)
	require.NoError(t, err)
	defer pool.Close()
	tx, err := pool.Begin(t.Context())
	require.NoError(t, err)
	defer tx.Rollback(t.Context()) //nolint:errcheck // it only holds the lock
	_, err = tx.Exec(t.Context(), "LOCK TABLE retry_tasks.river_job")
	require.NoError(t, err)
	c.visit("")
	assert.Contains(t, c.text("#problem"), "a table may be locked")
}

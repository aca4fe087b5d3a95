package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/tasks"
	"github.com/retry/retry/tasks/controlplane"
)

type order struct {
	Number string `json:"number"`
	Note   string `json:"note"`
}

func (o order) Key() string { return o.Number }

const markup = `"><img src=x onerror="document.title='ran'"></textarea><b>&amp;`

func serveControlPlane(t *testing.T, sched *tasks.Scheduler, options ...controlplane.Option) string {
	mux := http.NewServeMux()
	mux.Handle("/admin/ops/", http.StripPrefix("/admin/ops", controlplane.New(sched, options...)))
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL + "/admin/ops/"
}

func TestAnOperatorAtABrowser(t *testing.T) {
	b := newBrowser(t)
	b.do(chromedp.Navigate(serveControlPlane(t, tasks.New(tasks.Memory()))))
	assert.Contains(t, b.text("main"), "No tasks are registered")
	assert.Contains(t, b.text("nav"), "read-only")
	b.look("empty")

	for name, open := range engines {
		t.Run(name, func(t *testing.T) { operate(browser{t, b.tab}, tasks.New(open(t))) })
	}
}

func operate(b browser, sched *tasks.Scheduler) {
	t, ctx := b.T, b.Context()
	var mended atomic.Bool
	var reports atomic.Int64
	orders := tasks.Register(sched, "order", func(ctx context.Context, o order) error {
		switch {
		case o.Note == "hang":
			<-ctx.Done()
			return context.Cause(ctx)
		case o.Note == markup && !mended.Load():
			return retry.Permanent(errors.New(markup))
		}
		return nil
	})
	tasks.Periodic(sched, "report", tasks.Every(24*time.Hour), func(context.Context) error { reports.Add(1); return nil })
	background(t, sched.Run)
	url := serveControlPlane(t, sched, controlplane.WithAuthorizer(func(*http.Request, controlplane.Action) bool { return true }))

	await := func(key string, want tasks.State) {
		t.Helper()
		require.Eventually(t, func() bool {
			info, err := orders.Find(ctx, key)
			return err == nil && info.State == want
		}, time.Minute, 10*time.Millisecond, "%s becomes %s", key, want)
	}
	row := func(text string) string { return fmt.Sprintf("//tr[contains(., %q)]", text) }
	enqueue := func(o order, after time.Duration) {
		_, err := orders.EnqueueAfter(ctx, o, after)
		require.NoError(t, err)
	}
	long := markup + strings.Repeat("x", 300)
	enqueue(order{long, markup}, 0)
	enqueue(order{"stuck", "hang"}, 0)
	enqueue(order{Number: "soon"}, time.Minute)
	enqueue(order{Number: "unwanted"}, 2*time.Minute)
	for i := range 60 {
		enqueue(order{Number: fmt.Sprint("later-", i)}, 48*time.Hour)
	}
	await(long, tasks.Failed)
	await("stuck", tasks.Running)

	b.do(chromedp.Navigate(url))
	assert.Contains(t, b.text("#kinds"), "up to 25 attempts")
	assert.Contains(t, b.text("#running"), "stuck")
	b.look("full")

	t.Log("running a waiting task now, and cancelling a waiting and a running one")
	for _, step := range []struct {
		key, button string
		want        tasks.State
	}{{"soon", "Run now", tasks.Succeeded}, {"unwanted", "Cancel", tasks.Canceled}, {"stuck", "Cancel", tasks.Canceled}} {
		b.press(row(step.key), step.button)
		assert.NotEmpty(t, b.text("[role=status]"))
		await(step.key, step.want)
		b.press("//nav", "Overview")
	}

	t.Log("running a periodic task now")
	b.press(`//*[@id="kinds"]`+row("report"), "Run now")
	require.Eventually(t, func() bool { return reports.Load() == 1 }, time.Minute, 10*time.Millisecond)

	t.Log("typing a request, wrongly and then rightly")
	b.press("//nav", "Overview")
	b.press(row("order"), "Run with")
	assert.JSONEq(t, `{"number": "", "note": ""}`, value(b, chromedp.Value(chromedp.CSS("textarea"))))
	b.do(chromedp.Clear(chromedp.CSS("textarea")), chromedp.SendKeys(chromedp.CSS("textarea"), `{"number": "typed"`))
	b.press("//main", "Enqueue")
	assert.Contains(t, b.text("[role=alert]"), "invalid")
	b.look("enqueue")
	b.do(chromedp.SetValue(chromedp.CSS("textarea"), value(b, chromedp.Value(chromedp.CSS("textarea")))+"}"))
	b.press("//main", "Enqueue")
	await("typed", tasks.Succeeded)

	t.Log("filtering and paging")
	b.press("//nav", "Tasks")
	b.do(chromedp.SetValue(chromedp.CSS("[name=kind]"), "order"), chromedp.SetValue(chromedp.CSS("[name=state]"), "waiting"))
	b.press("//main", "Filter")
	assert.Equal(t, 50, strings.Count(b.text("tbody"), "later-"))
	b.press("//main", "Next page")
	assert.Equal(t, 10, strings.Count(b.text("tbody"), "later-"))
	b.look("list")
	b.do(chromedp.SetValue(chromedp.CSS("[name=state]"), "failed"), chromedp.SetValue(chromedp.CSS("[name=key]"), long))
	b.press("//main", "Filter")
	assert.Equal(t, long, value(b, chromedp.Value(chromedp.CSS("[name=key]"))))
	assert.Contains(t, b.text("tbody"), markup)

	t.Log("reading markup as text, and retrying")
	b.press("//tbody", "order")
	assert.Contains(t, b.text("dl"), markup)
	assert.Contains(t, b.text("#errors"), markup)
	assert.Contains(t, b.text("#payload"), "onerror")
	assert.Zero(t, value(b, chromedp.Evaluate[int](`document.querySelectorAll("img, b").length`)))
	b.look("task")
	mended.Store(true)
	b.press("//main", "Retry")
	await(long, tasks.Succeeded)

	b.press("//nav", "Live")
	assert.Contains(t, b.text("nav"), "Pause")
	b.do(chromedp.Navigate("about:blank"))
}

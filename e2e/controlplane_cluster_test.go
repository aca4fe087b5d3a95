package e2e

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/tasks"
	"github.com/retry/retry/tasks/controlplane"
	"github.com/retry/retry/tasks/engine"
)

type order struct {
	Number string `json:"number"`
	Note   string `json:"note"`
}

func (o order) Key() string { return o.Number }

const markup = `"><img src=x onerror="document.title='ran'"></textarea><b>&amp;`

// A cluster is two nodes on one database, and a browser that reaches them in
// turn through a reverse proxy with a login.
type cluster struct {
	browser
	url    string
	sched  *tasks.Scheduler // of the second node
	orders *tasks.Task[order]

	outage    atomic.Bool // makes each order fail for good
	loggedOut atomic.Bool // makes the proxy forget every login
	posts     atomic.Int64
	reports   atomic.Int64

	mu   sync.Mutex
	runs map[order]int
}

// newCluster logs the browser in as an operator. open is called for each node.
func newCluster(b browser, open func() engine.Engine) *cluster {
	c := &cluster{browser: b, runs: map[order]int{}}
	nodes := []*url.URL{c.startNode(open()), c.startNode(open())}

	var turn atomic.Int64
	proxy := http.StripPrefix("/admin", &httputil.ReverseProxy{ErrorLog: slog.NewLogLogger(slog.DiscardHandler, 0), Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(nodes[turn.Add(1)%2])
		login, _ := r.In.Cookie("user")
		r.Out.Header.Set("X-User", login.Value)
	}})
	mux := http.NewServeMux()
	mux.HandleFunc("/admin/", func(w http.ResponseWriter, r *http.Request) {
		if _, err := r.Cookie("user"); err != nil || c.loggedOut.Load() {
			http.Redirect(w, r, "/login", http.StatusFound)
			return
		}
		if r.Method == http.MethodPost {
			c.posts.Add(1)
		}
		proxy.ServeHTTP(w, r)
	})
	mux.HandleFunc("GET /login", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `<!doctype html><main><form method="post"><button name="user" value="operator">Operator</button><button name="user" value="guest">Guest</button></form></main>`)
	})
	mux.HandleFunc("POST /login", func(w http.ResponseWriter, r *http.Request) {
		http.SetCookie(w, &http.Cookie{Name: "user", Value: r.FormValue("user")})
		http.Redirect(w, r, "/admin/ops", http.StatusSeeOther)
	})
	server := httptest.NewServer(mux)
	b.Cleanup(server.Close)
	b.Cleanup(func() { b.do(chromedp.Navigate("about:blank")) })
	c.url = server.URL + "/admin/ops/"
	c.logIn("Operator")
	return c
}

func (c *cluster) startNode(store engine.Engine) *url.URL {
	quiet := slog.New(slog.DiscardHandler)
	c.sched = tasks.New(store, tasks.WithLogger(quiet), tasks.WithGracePeriod(time.Millisecond))
	c.orders = tasks.Register(c.sched, "order", c.handle)
	yearly, err := tasks.Cron("CRON_TZ=Europe/Berlin 30 2 29 2 *")
	require.NoError(c, err)
	tasks.Periodic(c.sched, "report", yearly, func(context.Context) error { c.reports.Add(1); return nil })
	background(c.T, c.sched.Run)

	isOperator := func(r *http.Request, _ controlplane.Action) bool { return r.Header.Get("X-User") == "operator" }
	server := httptest.NewServer(http.StripPrefix("/ops", controlplane.New(c.sched, controlplane.WithAuthorizer(isOperator), controlplane.WithLogger(quiet))))
	c.Cleanup(server.Close)
	address, err := url.Parse(server.URL)
	require.NoError(c, err)
	return address
}

func (c *cluster) handle(ctx context.Context, o order) error {
	c.mu.Lock()
	c.runs[o]++
	c.mu.Unlock()
	switch {
	case o.Note == "hang":
		<-ctx.Done()
		return context.Cause(ctx)
	case !c.outage.Load():
		return tasks.SetResult(ctx, o.Note)
	case o.Note == markup:
		return retry.Permanent(errors.New(markup))
	default:
		return retry.Permanent(fmt.Errorf("order %s: the warehouse does not answer", o.Number))
	}
}

func (c *cluster) runsOf(o order) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.runs[o]
}

func (c *cluster) logIn(user string) {
	c.Helper()
	c.visit("../../login")
	c.press("//main", user)
}

func (c *cluster) visit(path string) {
	c.Helper()
	c.do(chromedp.Navigate(c.url + path))
}

func (c *cluster) enqueue(o order, after time.Duration) int64 {
	c.Helper()
	info, err := c.orders.EnqueueAfter(c.Context(), o, after)
	require.NoError(c, err)
	return info.ID
}

func (c *cluster) count(filter tasks.Filter) int {
	filter.Kind = "order"
	n, err := c.sched.Count(c.Context(), filter)
	if err != nil {
		return -1
	}
	return int(n)
}

// awaitCount waits until n orders are in a state, of those whose key contains some text.
func (c *cluster) awaitCount(n int, key string, state tasks.State) {
	c.Helper()
	require.Eventually(c, func() bool { return c.count(tasks.Filter{KeyContains: key, State: state}) == n },
		time.Minute, 10*time.Millisecond, "%d of %q become %s", n, key, state)
}

// row is the XPath of the rows that contain some text.
func row(text string) string { return fmt.Sprintf("//tr[contains(., %q)]", text) }

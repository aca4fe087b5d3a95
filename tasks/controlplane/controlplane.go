// Package controlplane shows a scheduler's tasks to operators, as pages and as
// JSON, and lets those whom the host program authorizes change them.
//
//	mux.Handle("/ops/", http.StripPrefix("/ops", controlplane.New(sched)))
//
// The handler authenticates nobody. Whoever can reach it sees kinds, keys and
// errors, so mount it behind your own login.
package controlplane

import (
	"context"
	"log/slog"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/retry/retry/internal/argument"
	"github.com/retry/retry/tasks"
)

// An Action is something that needs the authorizer's consent.
type Action string

// The actions. One on all tasks that match a filter also needs consent to the
// same action on one task.
const (
	ViewPayloads Action = "view-payloads" // see the requests and results of tasks
	RunNow       Action = "run-now"       // make a waiting task due
	Enqueue      Action = "enqueue"       // add a task with a typed-in request
	Retry        Action = "retry"         // run a failed or canceled task again
	Cancel       Action = "cancel"        // cancel a waiting or running task
	Dismiss      Action = "dismiss"       // delete a finished task
	RetryAll     Action = "retry-all"     // retry all tasks that match a filter
	CancelAll    Action = "cancel-all"    // cancel all tasks that match a filter
	DismissAll   Action = "dismiss-all"   // delete all tasks that match a filter
	Pause        Action = "pause"         // stop starting the tasks of a kind
	Resume       Action = "resume"        // start them again
)

var actions = []Action{ViewPayloads, RunNow, Enqueue, Retry, Cancel, Dismiss, RetryAll, CancelAll, DismissAll, Pause, Resume}

const (
	// timeout is how long a request waits for the database.
	timeout = 5 * time.Second
	// longTimeout is for a request that reads or changes every task that matches
	// a filter. It is shorter than proxies wait for an answer.
	longTimeout = 25 * time.Second
)

// An Option adjusts [New].
type Option func(*plane)

// WithAuthorizer permits the actions for which allow returns true. It is also
// asked, for each page, which buttons to show.
func WithAuthorizer(allow func(*http.Request, Action) bool) Option {
	argument.Given("controlplane.WithAuthorizer", "allow", allow != nil)
	return func(p *plane) { p.allow = allow }
}

// WithLogger sets where the errors of the database go, which visitors are not
// shown. The default is [slog.Default].
func WithLogger(logger *slog.Logger) Option {
	argument.Given("controlplane.WithLogger", "logger", logger != nil)
	return func(p *plane) { p.logger = logger }
}

type plane struct {
	sched  *tasks.Scheduler
	allow  func(*http.Request, Action) bool
	logger *slog.Logger
	counts *cache[counts]
	groups *cache[[]errorGroup]
	routes http.Handler
}

// New returns the control plane of sched. Its links are relative, so it works
// under any prefix that [http.StripPrefix] removes. Without [WithAuthorizer] it
// is read-only and hides payloads. Changes are POSTs, and are refused from other
// origins.
func New(sched *tasks.Scheduler, options ...Option) http.Handler {
	argument.Given("controlplane.New", "sched", sched != nil)
	p := &plane{sched: sched, allow: func(*http.Request, Action) bool { return false }, logger: slog.Default()}
	p.counts, p.groups = newCache(sched.Counts), newCache(p.commonErrors)
	for _, option := range options {
		option(p)
	}

	p.routes = http.NewCrossOriginProtection().Handler(p.newMux())
	return p
}

func (p *plane) newMux() *http.ServeMux {
	mux := http.NewServeMux()
	for _, name := range []string{"style.css", "live.js"} {
		mux.HandleFunc("GET /"+name, func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, files, "static/"+name) })
	}
	get := func(path string, h http.Handler) { mux.Handle("GET /"+path, withTimeout(timeout, h)) }
	get("{$}", page(p, "overview", p.overview))
	get("tasks", page(p, "tasks", p.listPage))
	get("task", page(p, "task", p.taskPage))
	get("enqueue", page(p, "enqueue", authorized(p, Enqueue, p.newDraft)))
	get("dismiss", page(p, "dismiss", authorized(p, Dismiss, p.task)))
	get("api/kinds", api(p, p.countedKinds))
	get("api/tasks", api(p, p.totaledList))
	get("api/task", api(p, p.task))
	get("api/errors", api(p, p.errorGroups))

	post := func(action Action, limit time.Duration, form, api http.Handler) {
		mux.Handle("POST /"+string(action), withTimeout(limit, form))
		mux.Handle("POST /api/"+string(action), withTimeout(limit, api))
	}
	post(Enqueue, timeout, http.HandlerFunc(p.submitDraft), api(p, change(p, Enqueue, p.enqueue)))
	post(RunNow, timeout, form(p, RunNow, p.pressRunNow), api(p, change(p, RunNow, p.runNow)))
	post(Retry, timeout, form(p, Retry, p.pressRetry), api(p, change(p, Retry, p.byID(p.sched.Retry))))
	post(Cancel, timeout, form(p, Cancel, p.pressCancel), api(p, change(p, Cancel, p.byID(p.sched.Cancel))))
	post(Dismiss, timeout, form(p, Dismiss, p.pressDismiss), api(p, change(p, Dismiss, p.dismiss)))
	for action, do := range map[Action]func(context.Context, string) error{Pause: p.sched.Pause, Resume: p.sched.Resume} {
		post(action, timeout, form(p, action, p.pressKind(action, do)), api(p, change(p, action, p.byKind(do))))
	}
	for action := range bulkActions {
		ask := authorized(p, action, p.ask(action))
		mux.Handle("GET /"+string(action), withTimeout(longTimeout, page(p, "question", ask)))
		mux.Handle("GET /api/"+string(action), withTimeout(longTimeout, api(p, ask)))
		post(action, longTimeout, form(p, action, p.pressConfirm(action)), api(p, change(p, action, p.confirm(action))))
	}
	return mux
}

// withTimeout bounds the work for a request. A change goes on if its visitor leaves.
func withTimeout(limit time.Duration, h http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, limit := r.Context(), limit
		if searchesText(r.URL.Query()) {
			limit = longTimeout
		}
		if r.Method == http.MethodPost {
			ctx = context.WithoutCancel(ctx)
		}
		ctx, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		h.ServeHTTP(w, r.WithContext(ctx))
	}
}

func (p *plane) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h := w.Header()
	h.Set("Content-Security-Policy", "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; img-src data:; "+
		"form-action 'self'; frame-ancestors 'none'; base-uri 'none'")
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Cache-Control", "no-store")

	// Relative links need the start page to end in a slash, and no other to.
	typed, query, _ := strings.Cut(r.RequestURI, "?")
	clean := path.Clean("/" + r.URL.Path)
	if slashed := strings.HasSuffix(typed, "/"); typed != "" && r.Method == http.MethodGet && slashed != (clean == "/") {
		target := "./" + path.Base(typed) + "/"
		if slashed {
			target = "../" + path.Base(typed)
		}
		redirect(w, strings.TrimSuffix(target+"?"+query, "?"))
		return
	}

	// ServeMux would redirect any other path to a clean one without the prefix.
	r = r.Clone(r.Context())
	r.URL.Path, r.URL.RawPath = clean, ""
	r.Body = http.MaxBytesReader(w, r.Body, maxBody)
	p.routes.ServeHTTP(w, r)
}

// redirect keeps target relative, which [http.Redirect] does not.
func redirect(w http.ResponseWriter, target string) {
	w.Header().Set("Location", target)
	w.WriteHeader(http.StatusSeeOther)
}

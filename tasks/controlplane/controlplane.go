// Package controlplane shows a scheduler's tasks to operators, as pages and as
// JSON, and lets those whom the host program authorizes change them.
//
//	mux.Handle("/ops/", http.StripPrefix("/ops", controlplane.New(sched)))
//
// The handler authenticates nobody. Whoever can reach it sees kinds, keys and
// errors, so mount it behind your own login.
package controlplane

import (
	"net/http"
	"path"
	"strings"

	"github.com/retry/retry/internal/argument"
	"github.com/retry/retry/tasks"
)

// An Action is something that needs the authorizer's consent.
type Action string

// The actions.
const (
	ViewPayloads Action = "view-payloads" // see the requests of tasks
	RunNow       Action = "run-now"       // make a waiting task due
	Enqueue      Action = "enqueue"       // add a task with a typed-in request
	Retry        Action = "retry"         // run a failed or canceled task again
	Cancel       Action = "cancel"        // cancel a waiting or running task
)

// An Option adjusts [New].
type Option func(*plane)

// WithAuthorizer permits the actions for which allow returns true. It is also
// asked, for each page, which buttons to show.
func WithAuthorizer(allow func(*http.Request, Action) bool) Option {
	argument.Given("controlplane.WithAuthorizer", "allow", allow != nil)
	return func(p *plane) { p.allow = allow }
}

type plane struct {
	sched  *tasks.Scheduler
	allow  func(*http.Request, Action) bool
	routes http.Handler
}

// New returns the control plane of sched. Its links are relative, so it works
// under any prefix that [http.StripPrefix] removes. Without [WithAuthorizer] it
// is read-only and hides payloads. Changes are POSTs, and are refused from other
// origins.
func New(sched *tasks.Scheduler, options ...Option) http.Handler {
	argument.Given("controlplane.New", "sched", sched != nil)
	p := &plane{sched: sched, allow: func(*http.Request, Action) bool { return false }}
	for _, option := range options {
		option(p)
	}

	mux := http.NewServeMux()
	mux.Handle("GET /style.css", http.FileServerFS(static))
	mux.Handle("GET /{$}", page(p, "overview", p.overview))
	mux.Handle("GET /tasks", page(p, "tasks", p.search))
	mux.Handle("GET /task", page(p, "task", p.get))
	mux.Handle("GET /enqueue", page(p, "enqueue", authorized(p, Enqueue, p.enqueueForm)))
	mux.Handle("GET /api/kinds", api(p.kinds))
	mux.Handle("GET /api/tasks", api(p.list))
	mux.Handle("GET /api/task", api(p.get))
	for action, change := range p.changes() {
		mux.Handle("POST /"+string(action), p.form(action, change))
		mux.Handle("POST /api/"+string(action), api(change))
	}
	p.routes = http.NewCrossOriginProtection().Handler(mux)
	return p
}

func (p *plane) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h := w.Header()
	h.Set("Content-Security-Policy", "default-src 'none'; style-src 'self'; img-src data:; form-action 'self'; frame-ancestors 'none'; base-uri 'none'")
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

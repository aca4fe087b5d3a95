package controlplane

import (
	"maps"
	"net/url"

	"github.com/retry/retry/tasks"
)

// A visit is what templates know of the request for a page.
type visit struct {
	Page  string
	May   map[Action]bool
	query url.Values
}

// scoped is a template's argument.
type scoped[T any] struct {
	visit
	Data T
}

// Rows and Buttons scope data for the templates of those names.
func (v visit) Rows(l list) scoped[list]    { return scoped[list]{v, l} }
func (v visit) Buttons(t task) scoped[task] { return scoped[task]{v, t} }

// Can reports whether the visitor may take an action.
func (v visit) Can(action Action) bool { return v.May[action] }

// ReadOnly reports whether the visitor may change nothing.
func (v visit) ReadOnly() bool {
	return !v.May[RunNow] && !v.May[Enqueue] && !v.May[Retry] && !v.May[Cancel]
}

// Param returns a parameter of the page's query.
func (v visit) Param(name string) string { return v.query.Get(name) }

// With returns a link to this page with one parameter set, or left out if value
// is empty.
func (v visit) With(name, value string) string {
	query := maps.Clone(v.query)
	query.Set(name, value)
	maps.DeleteFunc(query, func(name string, values []string) bool { return values[0] == "" || name == "done" })
	return "?" + query.Encode()
}

// Notice says what the visitor has just done.
func (v visit) Notice() string {
	return map[Action]string{
		RunNow:      "The task was made due.",
		Enqueue:     "The task was enqueued.",
		Retry:       "The retry was scheduled.",
		Cancel:      "The task was told to cancel.",
		"duplicate": "Nothing was enqueued: this unfinished task already holds the request's key.",
	}[Action(v.Param("done"))]
}

// States lists the choices of the state filter.
func (visit) States() []tasks.State {
	return []tasks.State{tasks.Waiting, tasks.Running, tasks.Finished, tasks.Succeeded, tasks.Failed, tasks.Canceled}
}

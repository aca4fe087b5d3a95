package controlplane

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/retry/retry/tasks"
)

// pageData is a template's argument.
type pageData[T any] struct {
	pageInfo
	Data T
}

// pageInfo is what templates know of the request for a page.
type pageInfo struct {
	Page    string // the name of the template
	path    string // relative
	isGet   bool
	query   url.Values
	allowed map[Action]bool
}

func (p *plane) newPageInfo(r *http.Request, name string) pageInfo {
	info := pageInfo{Page: name, path: "." + r.URL.Path, isGet: r.Method != http.MethodPost, query: r.URL.Query(), allowed: map[Action]bool{}}
	for _, action := range actions {
		info.allowed[action] = p.allow(r, action)
	}
	return info
}

// List and Kind make arguments for the templates that show one.
func (v pageInfo) List(l list) pageData[list] { return pageData[list]{v, l} }
func (v pageInfo) Kind(k kind) pageData[kind] { return pageData[kind]{v, k} }

// Can reports whether the visitor may take an action.
func (v pageInfo) Can(action Action) bool { return v.allowed[action] }

// CanAll reports whether a bulk action applies to tasks in a state, and the visitor may take it.
func (v pageInfo) CanAll(action Action, state tasks.State) bool {
	return v.allowed[action] && v.allowed[bulkActions[action].each[state]]
}

// ReadOnly reports whether the visitor may change nothing.
func (v pageInfo) ReadOnly() bool {
	return !slices.ContainsFunc(actions, func(a Action) bool { return a != ViewPayloads && v.allowed[a] })
}

// CanBeLive reports whether this is a page that shows tasks, or an error in place of one.
func (v pageInfo) CanBeLive() bool { return v.isGet && slices.Contains(livePages, v.path) }

// IsLive reports whether the visitor has turned Live on.
func (v pageInfo) IsLive() bool { return v.CanBeLive() && v.query.Get("live") != "" }

// IsTask reports whether this is a task's page, which follows its task unasked.
func (v pageInfo) IsTask() bool { return v.isGet && v.path == "./task" }

// Param returns a parameter of the page's query.
func (v pageInfo) Param(name string) string { return v.query.Get(name) }

// Notice says what the visitor has just done.
func (v pageInfo) Notice() noticeText { return readNotice(v.Param("notice")) }

// With returns a link to this page with one parameter set, or left out if value
// is empty. A link that changes the filter leads to its first page.
func (v pageInfo) With(name, value string) string {
	query := maps.Clone(v.query)
	if name != "live" && name != "notice" {
		query.Del("after")
	}
	query.Del("notice")
	query.Set(name, value)
	return address(v.path, query)
}

// Here returns the address of this page, for a change to come back to.
func (v pageInfo) Here() string { return v.With("notice", "") }

// Ask returns the link to the question about a bulk action on the tasks of f.
// The answer leads back to the first page of this list.
func (v pageInfo) Ask(action Action, f filter) string {
	query := f.values()
	query.Set("back", v.With("after", ""))
	return address(string(action), query)
}

// Back returns the address of the page that led here.
func (v pageInfo) Back() string { return backFrom(v.query) }

// Onward returns a link with a query, which leads back to the same page as this one does.
func (v pageInfo) Onward(link string) string { return link + "&back=" + url.QueryEscape(v.Back()) }

var livePages = []string{"./", "./tasks", "./task"}

// backFrom returns the page that the parameter back names. It is always one of
// ours, and is the overview unless back names another.
func backFrom(query url.Values) string {
	path, rest, _ := strings.Cut(query.Get("back"), "?")
	values, err := url.ParseQuery(rest)
	if err != nil || !slices.Contains(livePages, path) {
		return "./"
	}
	return address(path, values)
}

// States lists the choices of the state filter.
func (pageInfo) States() []tasks.State {
	return []tasks.State{tasks.Waiting, tasks.Running, tasks.Finished, tasks.Succeeded, tasks.Failed, tasks.Canceled}
}

// Periods lists the choices of the time filter.
func (v pageInfo) Periods() []string {
	periods := []string{"15m", "1h", "6h", "24h"}
	if chosen := v.Param("since"); chosen != "" && !slices.Contains(periods, chosen) {
		return append(periods, chosen)
	}
	return periods
}

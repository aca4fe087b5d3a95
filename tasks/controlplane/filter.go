package controlplane

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/retry/retry/tasks"
)

// A filter is a [tasks.Filter] that can be read from and written to a query.
type filter tasks.Filter

func parseFilter(q url.Values) (filter, error) {
	trimmed := func(name string) string { return strings.TrimSpace(q.Get(name)) }
	limit, limitErr := number(q, "limit", "0")
	since, sinceErr := moment(q, "since")
	until, untilErr := moment(q, "until")
	return filter{
		Kind: trimmed("kind"), State: tasks.State(strings.ToLower(trimmed("state"))),
		Key: q.Get("key"), KeyContains: trimmed("search"), ErrorContains: trimmed("error"), ErrorGroup: q.Get("group"),
		Since: since, Until: until, Limit: int(limit), After: q.Get("after"),
	}, cmp.Or(limitErr, sinceErr, untilErr)
}

// searchesText reports whether a query has a condition that no index serves.
func searchesText(q url.Values) bool { return q.Get("search")+q.Get("error")+q.Get("group") != "" }

// whole selects the tasks of all pages.
func (f filter) whole() tasks.Filter {
	f.Limit, f.After = 0, ""
	return tasks.Filter(f)
}

// values returns the query that selects the tasks of all pages.
func (f filter) values() url.Values {
	q := url.Values{
		"kind": {f.Kind}, "state": {string(f.State)},
		"key": {f.Key}, "search": {f.KeyContains}, "error": {f.ErrorContains}, "group": {f.ErrorGroup},
	}
	for name, t := range map[string]time.Time{"since": f.Since, "until": f.Until} {
		if !t.IsZero() {
			q.Set(name, t.UTC().Format(time.RFC3339Nano))
		}
	}
	return q
}

// Link returns the address of a page for the same tasks.
func (f filter) Link(page string) string { return address(page, f.values()) }

// address returns a relative URL without the empty parameters of q.
func address(page string, q url.Values) string {
	q = maps.Clone(q)
	maps.DeleteFunc(q, func(_ string, values []string) bool { return values[0] == "" })
	return strings.TrimSuffix(page+"?"+q.Encode(), "?")
}

func number(q url.Values, name, absent string) (int64, error) {
	text := cmp.Or(strings.TrimSpace(q.Get(name)), absent)
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%w: %s is %.40q, and must be a whole number", tasks.ErrInvalid, name, text)
	}
	return n, nil
}

// moment reads a time, or how long ago one was. It is zero if absent.
func moment(q url.Values, name string) (time.Time, error) {
	text := strings.TrimSpace(q.Get(name))
	if text == "" {
		return time.Time{}, nil
	}
	if t, err := time.Parse(time.RFC3339, strings.ToUpper(text)); err == nil {
		return t, nil
	}
	if d, err := time.ParseDuration(strings.ToLower(text)); err == nil && d >= 0 {
		return time.Now().Add(-d), nil
	}
	return time.Time{}, fmt.Errorf("%w: %s is %.40q, and must be a time such as 2030-01-31T09:30:00Z, or how long ago, such as 90m", tasks.ErrInvalid, name, text)
}

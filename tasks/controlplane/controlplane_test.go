package controlplane_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry/tasks"
	"github.com/retry/retry/tasks/controlplane"
)

var views = []string{"", "tasks", "task?id=ID", "api/kinds", "api/tasks", "api/task?id=ID", "tasks?kind=invoice&state=waiting"}

func TestByDefaultItIsReadOnlyAndHidesPayloads(t *testing.T) {
	s := newSite(t)
	for _, path := range views {
		text := s.get(path)
		assert.Contains(t, text, "invoice")
		assert.NotContains(t, text, "secret")
		assert.NotContains(t, text, `method="post"`)
	}
	for _, path := range []string{
		"cancel?id=ID", "run-now?id=ID", "retry?id=ID", "dismiss?id=ID", "enqueue?kind=invoice", "pause?kind=invoice", "resume?kind=invoice",
		"retry-all?state=failed&count=1&until=0s", "cancel-all?state=waiting&count=1&until=0s", "dismiss-all?state=failed&count=1&until=0s",
	} {
		for _, prefix := range []string{"", "api/"} {
			status, _, _ := s.send(http.MethodPost, prefix+path, "{}")
			assert.Equal(t, http.StatusForbidden, status, prefix+path)
		}
	}
	assert.Equal(t, tasks.Waiting, s.state())
}

func TestEachActionIsAuthorizedByItself(t *testing.T) {
	assert.Contains(t, newSite(t, allowing(controlplane.ViewPayloads)).get("api/tasks"), "4111-secret")

	s := newSite(t, allowing(controlplane.Enqueue, controlplane.Cancel))
	assert.NotContains(t, s.get("task?id=ID"), "Run now")
	_, text, _ := s.send(http.MethodPost, "api/enqueue?kind=invoice", `{"number": "A-1"}`)
	assert.Contains(t, text, `"duplicate":true`)
	assert.NotContains(t, text, "secret", "a duplicate must not reveal the stored payload")

	status, _, _ := s.send(http.MethodPost, "api/run-now?id=ID", "")
	assert.Equal(t, http.StatusForbidden, status)
	_, text, _ = s.send(http.MethodPost, "api/cancel?id=ID", "")
	assert.Contains(t, text, `"state":"canceled"`)
}

func TestChangesNeedAPostFromTheSameOrigin(t *testing.T) {
	s := newSite(t, allowing(controlplane.Cancel))
	for _, path := range []string{"cancel?id=ID", "api/cancel?id=ID"} {
		status, _, _ := s.send(http.MethodGet, path, "")
		assert.Equal(t, http.StatusMethodNotAllowed, status)
		status, _, _ = s.send(http.MethodPost, path, "", "Sec-Fetch-Site", "cross-site")
		assert.Equal(t, http.StatusForbidden, status)
		status, _, _ = s.send(http.MethodPost, path, "", "Origin", "https://elsewhere.example")
		assert.Equal(t, http.StatusForbidden, status)
	}
	assert.Equal(t, tasks.Waiting, s.state())
}

func TestRedirectsStayUnderThePrefix(t *testing.T) {
	s := newSite(t, allowing(controlplane.Cancel))
	for back, want := range map[string]string{
		"./tasks?state=waiting&live=1": "/ops/tasks?live=1&state=waiting&notice=",
		"":                             "/ops/?notice=",
		"/other":                       "/ops/?notice=",
		"./../other":                   "/ops/?notice=",
	} {
		_, _, end := s.send(http.MethodPost, "cancel?id=ID&back="+url.QueryEscape(back), "")
		assert.True(t, strings.HasPrefix(end, want), "%q led to %s", back, end)
	}
	_, _, end := s.send(http.MethodGet, "tasks/?state=failed", "")
	assert.Equal(t, "/ops/tasks?state=failed", end)
	s.url = strings.TrimSuffix(s.url, "/")
	_, _, end = s.send(http.MethodGet, "?live=1", "")
	assert.Equal(t, "/ops/?live=1", end)

	server := httptest.NewServer(http.StripPrefix("/a/b/", controlplane.New(s.sched)))
	defer server.Close()
	s.url = server.URL + "/a/b/"
	for _, path := range append(views, "style.css", "live.js") {
		assert.NotEmpty(t, s.get(path))
	}
}

func TestMistakesGetTheirStatusAndCause(t *testing.T) {
	s := newSite(t, allowingAll)
	for _, c := range []struct {
		method, path, body string
		status             int
		cause              string
	}{
		{"GET", "api/task?id=x", "", 400, "whole number"},
		{"GET", "task?id=0", "", 404, "not found"},
		{"GET", "enqueue?kind=nothing", "", 404, "nothing"},
		{"GET", "api/tasks?state=asleep", "", 400, "asleep"},
		{"GET", "tasks?after=nonsense", "", 400, "invalid"},
		{"GET", "api/tasks?since=yesterday", "", 400, "how long ago"},
		{"GET", "api/retry-all?state=succeeded", "", 400, "[canceled failed waiting]"},
		{"GET", "dismiss-all", "", 400, "[canceled failed]"},
		{"POST", "api/cancel-all?state=waiting", "", 400, "GET this address first"},
		{"POST", "api/pause?kind=invoce", "", 404, "invoce"},
		{"POST", "api/run-now?kind=invoice", "", 404, "no periodic kind"},
		{"POST", "api/run-now", "", 400, "give the id"},
		{"POST", "api/dismiss?id=ID", "", 409, "conflict"},
		{"POST", "api/retry?id=ID", "", 409, "conflict"},
		{"POST", "api/enqueue?kind=nothing", "{}", 404, "nothing"},
		{"POST", "api/enqueue?kind=invoice", `{"numbr": "1"}`, 400, "numbr"},
		{"POST", "api/enqueue?kind=invoice", strings.Repeat(" ", 4<<20), 413, "too large"},
		{"POST", "enqueue?kind=invoice", "request=typed+in+vain", 400, "typed in vain</textarea>"},
	} {
		status, text, _ := s.send(c.method, c.path, c.body)
		assert.Equal(t, c.status, status, c.path)
		assert.Contains(t, text, c.cause)
	}
}

func TestListsFilterAndPage(t *testing.T) {
	s := newSite(t)
	for i := range 6 {
		_, err := s.invoices.Enqueue(t.Context(), invoice{Number: fmt.Sprintf("B %d ", i)})
		require.NoError(t, err)
	}
	require.NoError(t, s.invoices.Cancel(t.Context(), "B 0 "))
	keys := func(query string) (keys []string) {
		for after := ""; ; {
			var page struct {
				Tasks []struct{ Key string }
				Next  string
			}
			require.NoError(t, json.Unmarshal([]byte(s.get("api/tasks?limit=2&"+query+"&after="+url.QueryEscape(after))), &page))
			for _, task := range page.Tasks {
				keys = append(keys, task.Key)
			}
			if after = page.Next; after == "" {
				return keys
			}
		}
	}
	assert.Equal(t, []string{"B 1 ", "B 2 ", "B 3 ", "B 4 ", "B 5 ", "A-1"}, keys("kind=invoice&state=waiting"))
	assert.Equal(t, []string{"B 0 "}, keys("state=+Finished"))
	assert.Equal(t, []string{"B 3 "}, keys("key=B+3+"))
	assert.Equal(t, []string{"A-1"}, keys("key=+A-1%0D%0A"))
	assert.Equal(t, []string{"B 4 "}, keys("search=+b+4%0D%0A"))
	assert.Empty(t, keys("kind=other"))
	assert.Contains(t, s.get("api/tasks?limit=2&state=waiting"), `"total":6`)
	assert.Contains(t, s.get("tasks?limit=2&state=waiting"), "<h1>6 waiting tasks</h1>")
	for _, search := range []string{"ID", "%23ID", "+%23+ID+"} {
		assert.Contains(t, s.get("tasks?search="+search), "A-1", "a task is found by its number")
	}
}

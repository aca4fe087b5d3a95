package controlplane_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry/tasks"
	"github.com/retry/retry/tasks/controlplane"
)

type invoice struct {
	Number string `json:"number"`
	Card   string `json:"card"`
}

func (i invoice) Key() string { return i.Number }

// A site is a control plane under /ops/, with one task that waits.
type site struct {
	*testing.T
	url      string
	sched    *tasks.Scheduler
	invoices *tasks.Task[invoice]
	id       int64
}

func allowing(actions ...controlplane.Action) controlplane.Option {
	return controlplane.WithAuthorizer(func(_ *http.Request, asked controlplane.Action) bool {
		return slices.Contains(actions, asked)
	})
}

func newSite(t *testing.T, options ...controlplane.Option) *site {
	s := &site{T: t, sched: tasks.New(tasks.Memory())}
	s.invoices = tasks.Register(s.sched, "invoice", func(context.Context, invoice) error { return nil })
	info, err := s.invoices.EnqueueAfter(t.Context(), invoice{"A-1", "4111-secret"}, time.Hour)
	require.NoError(t, err)
	server := httptest.NewServer(http.StripPrefix("/ops", controlplane.New(s.sched, options...)))
	t.Cleanup(server.Close)
	s.url, s.id = server.URL+"/ops/", info.ID
	return s
}

// send follows redirects, and returns the status, the body and where it ended.
func (s *site) send(method, path, body string, header ...string) (status int, text, end string) {
	req, err := http.NewRequestWithContext(s.Context(), method, s.url+strings.ReplaceAll(path, "ID", fmt.Sprint(s.id)), strings.NewReader(body))
	require.NoError(s, err)
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if len(header) > 0 {
		req.Header.Set(header[0], header[1])
	}
	resp, err := http.DefaultClient.Do(req)
	require.NoError(s, err)
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	require.NoError(s, err)
	return resp.StatusCode, string(data), resp.Request.URL.RequestURI()
}

func (s *site) get(path string) string {
	status, text, _ := s.send(http.MethodGet, path, "")
	require.Equal(s, http.StatusOK, status, text)
	return text
}

func (s *site) state() tasks.State {
	info, err := s.sched.Get(s.Context(), s.id)
	require.NoError(s, err)
	return info.State
}

var views = []string{"", "tasks", "task?id=ID", "api/kinds", "api/tasks", "api/task?id=ID"}

func TestByDefaultItIsReadOnlyAndHidesPayloads(t *testing.T) {
	s := newSite(t)
	for _, path := range views {
		text := s.get(path)
		assert.Contains(t, text, "invoice")
		assert.NotContains(t, text, "secret")
		assert.NotContains(t, text, `method="post"`)
	}
	for _, path := range []string{"cancel?id=ID", "run-now?id=ID", "retry?id=ID", "enqueue?kind=invoice"} {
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
	_, _, end := s.send(http.MethodPost, "cancel?id=ID", "")
	assert.Equal(t, fmt.Sprintf("/ops/task?id=%d&done=cancel", s.id), end)
	_, _, end = s.send(http.MethodGet, "tasks/?state=failed", "")
	assert.Equal(t, "/ops/tasks?state=failed", end)
	s.url = strings.TrimSuffix(s.url, "/")
	_, _, end = s.send(http.MethodGet, "?live=1", "")
	assert.Equal(t, "/ops/?live=1", end)

	server := httptest.NewServer(http.StripPrefix("/a/b/", controlplane.New(s.sched)))
	defer server.Close()
	s.url = server.URL + "/a/b/"
	for _, path := range append(views, "style.css") {
		assert.NotEmpty(t, s.get(path))
	}
}

func TestMistakesGetTheirStatusAndCause(t *testing.T) {
	s := newSite(t, allowing(controlplane.Enqueue, controlplane.Retry))
	for _, c := range []struct {
		method, path, body string
		status             int
		cause              string
	}{
		{"GET", "api/task?id=x", "", 400, "whole number"},
		{"GET", "task?id=999", "", 404, "not found"},
		{"GET", "enqueue?kind=nothing", "", 404, "nothing"},
		{"GET", "api/tasks?state=asleep", "", 400, "asleep"},
		{"GET", "tasks?after=nonsense", "", 400, "invalid"},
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
	assert.Empty(t, keys("kind=other"))
}

func ExampleNew() {
	sched := tasks.New(tasks.Memory())
	isOperator := func(r *http.Request) bool { return r.Context().Value(operatorKey{}) != nil }

	mux := http.NewServeMux()
	mux.Handle("/ops/", http.StripPrefix("/ops", controlplane.New(sched,
		controlplane.WithAuthorizer(func(r *http.Request, action controlplane.Action) bool {
			return isOperator(r) && action != controlplane.ViewPayloads
		}),
	)))

	response := httptest.NewRecorder()
	mux.ServeHTTP(response, httptest.NewRequest(http.MethodPost, "/ops/api/cancel?id=1", nil))
	fmt.Print(response.Code, " ", response.Body)
	// Output: 403 {"error":"not authorized to cancel"}
}

// operatorKey is what a program's login would put in a request's context.
type operatorKey struct{}

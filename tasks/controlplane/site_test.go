package controlplane_test

import (
	"context"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/tasks"
	"github.com/retry/retry/tasks/controlplane"
	"github.com/retry/retry/tasks/engine"
)

type invoice struct {
	Number string `json:"number"`
	Card   string `json:"card"`
}

func (i invoice) Key() string { return i.Number }

// A site is a control plane under /ops/, with one task that waits for an hour.
type site struct {
	*testing.T
	client   *http.Client
	url      string
	sched    *tasks.Scheduler
	invoices *tasks.Task[invoice]
	id       int64

	outage atomic.Bool  // makes each invoice fail for good
	runs   atomic.Int64 // of invoices
}

func allowing(actions ...controlplane.Action) controlplane.Option {
	return controlplane.WithAuthorizer(func(_ *http.Request, asked controlplane.Action) bool {
		return slices.Contains(actions, asked)
	})
}

var allowingAll = controlplane.WithAuthorizer(func(*http.Request, controlplane.Action) bool { return true })

// newSite is served on loopback, and runs no task.
func newSite(t *testing.T, options ...controlplane.Option) *site {
	s := unservedSite(t, tasks.Memory())
	server := httptest.NewServer(http.StripPrefix("/ops", controlplane.New(s.sched, options...)))
	t.Cleanup(server.Close)
	s.client, s.url = server.Client(), server.URL+"/ops/"
	return s
}

// bubbleSite is for package synctest, and so has no socket. It allows everything unless options say otherwise.
func bubbleSite(t *testing.T, store engine.Engine, options ...controlplane.Option) *site {
	s := unservedSite(t, store)
	plane := controlplane.New(s.sched, append([]controlplane.Option{allowingAll}, options...)...)
	s.client, s.url = &http.Client{Transport: handlerTransport{http.StripPrefix("/ops", plane)}}, "http://localhost/ops/"
	return s
}

func unservedSite(t *testing.T, store engine.Engine) *site {
	s := &site{T: t, sched: tasks.New(store, tasks.WithLogger(slog.New(slog.DiscardHandler)))}
	s.invoices = tasks.Register(s.sched, "invoice", func(ctx context.Context, i invoice) error {
		s.runs.Add(1)
		if s.outage.Load() {
			return retry.Permanent(fmt.Errorf("charge %s: no answer%s", i.Number, i.Card))
		}
		return tasks.SetResult(ctx, "receipt-secret")
	})
	info, err := s.invoices.EnqueueAfter(t.Context(), invoice{"A-1", "4111-secret"}, time.Hour)
	require.NoError(t, err)
	s.id = info.ID
	return s
}

// inBubble runs a test on fake time, with a scheduler that runs. setup registers more kinds.
func inBubble(t *testing.T, setup func(*tasks.Scheduler), test func(*site)) {
	synctest.Test(t, func(t *testing.T) {
		s := bubbleSite(t, tasks.Memory())
		if setup != nil {
			setup(s.sched)
		}
		stopped := make(chan error)
		go func() { stopped <- s.sched.Run(t.Context()) }()
		t.Cleanup(func() { assert.NoError(t, <-stopped) })
		letTasksRun()
		test(s)
	})
}

// letTasksRun lets due tasks run, in less time than a double click takes.
func letTasksRun() { time.Sleep(100 * time.Millisecond) }

type handlerTransport struct{ http.Handler }

func (h handlerTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	served := httptest.NewRequestWithContext(req.Context(), req.Method, req.URL.RequestURI(), req.Body)
	served.Header = req.Header
	recorder := httptest.NewRecorder()
	h.ServeHTTP(recorder, served)
	resp := recorder.Result()
	resp.Request = req
	return resp, nil
}

// send follows redirects, and returns the status, the body and where it ended.
func (s *site) send(method, path, body string, header ...string) (status int, text, end string) {
	req, err := http.NewRequestWithContext(s.Context(), method, s.url+strings.ReplaceAll(path, "ID", fmt.Sprint(s.id)), strings.NewReader(body))
	require.NoError(s, err)
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if len(header) > 0 {
		req.Header.Set(header[0], header[1])
	}
	resp, err := s.client.Do(req)
	require.NoError(s, err)
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	require.NoError(s, err)
	return resp.StatusCode, string(data), resp.Request.URL.RequestURI()
}

func (s *site) get(path string) string {
	s.Helper()
	status, text, _ := s.send(http.MethodGet, path, "")
	require.Equal(s, http.StatusOK, status, text)
	return text
}

// post expects success, lets what is due run, and returns the page that followed.
func (s *site) post(path, body string) string {
	s.Helper()
	status, text, _ := s.send(http.MethodPost, path, body)
	require.Equal(s, http.StatusOK, status, text)
	letTasksRun()
	return text
}

func getJSON[T any](s *site, path string) (value T) {
	s.Helper()
	require.NoError(s, json.Unmarshal([]byte(s.get(path)), &value))
	return value
}

// find returns the first group of the first match of pattern in a page.
func (s *site) find(page, pattern string) string {
	s.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(page)
	require.NotNil(s, match, "no %s in\n%s", pattern, page)
	return html.UnescapeString(match[1])
}

// control returns where the first enabled button or link with a label leads.
func (s *site) control(page, label string) string {
	s.Helper()
	return s.find(page, `(?:action|href)="([^"]*)">(?:<button(?: class="[^"]*")?>)?`+regexp.QuoteMeta(label)+`<`)
}

func (s *site) notice(page string) string {
	s.Helper()
	return s.find(page, `id="notice"[^>]*>([^<]*)`)
}

func (s *site) state() tasks.State {
	info, err := s.sched.Get(s.Context(), s.id)
	require.NoError(s, err)
	return info.State
}

func (s *site) count(state tasks.State) int {
	n, err := s.sched.Count(s.Context(), tasks.Filter{Kind: "invoice", State: state})
	require.NoError(s, err)
	return int(n)
}

// enqueue runs n invoices, whose keys begin with prefix. The card ends their error in an outage.
func (s *site) enqueue(n int, prefix, card string) {
	for i := range n {
		_, err := s.invoices.Enqueue(s.Context(), invoice{fmt.Sprint(prefix, i), card})
		require.NoError(s, err)
	}
	letTasksRun()
}

package camunda_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"sync"
	"time"
)

// exchange is one request on its way from a worker to the engine.
type exchange struct {
	// action is the last element of the path, such as "complete". A fetch for no tasks is a "nudge".
	action string
	// n counts the requests with this action, from 1.
	n    int
	body struct {
		MaxTasks, Retries    int
		ErrorMessage         string
		RetryTimeout         int64
		AsyncResponseTimeout int64
	}
	w       http.ResponseWriter
	forward func() *httptest.ResponseRecorder
}

// pass lets the request through.
func (x *exchange) pass() { x.relay(x.forward()) }

func (x *exchange) relay(answer *httptest.ResponseRecorder) {
	maps.Copy(x.w.Header(), answer.Header())
	x.reply(answer.Code, answer.Body.String())
}

func (x *exchange) reply(status int, body string) {
	x.w.WriteHeader(status)
	_, _ = io.WriteString(x.w, body)
}

// cut breaks the connection.
func (x *exchange) cut() { panic(http.ErrAbortHandler) }

// loseAnswer lets the engine act, and then breaks the connection.
func (x *exchange) loseAnswer() {
	x.forward()
	x.cut()
}

func (x *exchange) conflict() {
	x.reply(http.StatusInternalServerError, `{"type":"OptimisticLockingException","message":"ENGINE-03005 Entity was updated by another transaction concurrently.","code":1}`)
}

type proxy struct {
	mu   sync.Mutex
	seen map[string]int
}

func (p *proxy) count(action string) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.seen[action]
}

// intercept puts a proxy between the engine and the workers made from now on. Handle decides each request's fate.
func (r *rig) intercept(handle func(*exchange)) *proxy {
	p := &proxy{seen: map[string]int{}}
	upstream := &http.Transport{MaxIdleConnsPerHost: 64, IdleConnTimeout: time.Second}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		x := &exchange{action: path.Base(req.URL.Path), w: w}
		_ = json.Unmarshal(body, &x.body)
		if x.action == "fetchAndLock" && x.body.MaxTasks == 0 {
			x.action = "nudge"
		}
		p.mu.Lock()
		p.seen[x.action]++
		x.n = p.seen[x.action]
		p.mu.Unlock()
		x.forward = func() *httptest.ResponseRecorder {
			target := strings.TrimSuffix(r.engine.URL, "/engine-rest") + req.URL.RequestURI()
			out := must(http.NewRequestWithContext(context.WithoutCancel(req.Context()), req.Method, target, bytes.NewReader(body)))
			out.Header = req.Header
			resp, err := upstream.RoundTrip(out)
			if err != nil {
				x.cut()
			}
			defer resp.Body.Close()
			answer := httptest.NewRecorder()
			maps.Copy(answer.Header(), resp.Header)
			answer.WriteHeader(resp.StatusCode)
			_, _ = io.Copy(answer, resp.Body)
			return answer
		}
		handle(x)
	}))
	r.Cleanup(server.Close)
	r.Cleanup(upstream.CloseIdleConnections)
	r.url = server.URL + "/engine-rest"
	return p
}

// watch is intercept with no faults.
func (r *rig) watch() *proxy { return r.intercept((*exchange).pass) }

// spoil gives the first n requests with an action to fault.
func (r *rig) spoil(action string, n int, fault func(*exchange)) *proxy {
	return r.intercept(func(x *exchange) {
		if x.action == action && x.n <= n {
			fault(x)
		} else {
			x.pass()
		}
	})
}

package feign_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/feign"
	"github.com/retry/retry/hedge"
	"github.com/retry/retry/listeners"
	"github.com/retry/retry/retrytest"
	"github.com/retry/retry/rules"
)

// answering starts a server that answers with statuses in turn, and repeats the last.
func answering(statuses ...int) (server *httptest.Server, requests *atomic.Int32) {
	requests = new(atomic.Int32)
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(statuses[min(int(requests.Add(1)), len(statuses))-1])
		_, _ = io.WriteString(w, `{"id": 1, "title": "Buy milk"}`)
	})), requests
}

// statusOf closes a response, and returns its status.
func statusOf(resp *http.Response, err error) string {
	if err != nil {
		return err.Error()
	}
	defer resp.Body.Close()
	return resp.Status
}

func ExampleTransport() {
	server, requests := answering(503, 502, 200)
	defer server.Close()

	policy := retry.New(rules.MaxAttempts(4), backoff.Exponential(10*time.Millisecond, time.Second).FullJitter())
	client := &http.Client{Transport: &feign.Transport{Policy: policy.WithAttemptTimeout(10 * time.Second)}}

	fmt.Println(statusOf(client.Get(server.URL)), "after", requests.Load(), "requests")
	// Output: 200 OK after 3 requests
}

// A POST may have been applied before it failed, so it needs a key or the
// caller's word to be sent again.
func ExampleAllowResend() {
	server, requests := answering(503)
	defer server.Close()
	client := &http.Client{Transport: &feign.Transport{}}

	for _, ctx := range []context.Context{context.Background(), feign.AllowResend(context.Background())} {
		req, _ := http.NewRequestWithContext(ctx, http.MethodPost, server.URL, strings.NewReader("query"))
		fmt.Println(statusOf(client.Do(req)), "- requests:", requests.Swap(0))
	}
	// Output:
	// 503 Service Unavailable - requests: 1
	// 503 Service Unavailable - requests: 3
}

func ExampleUsePolicy() {
	server, requests := answering(409, 409, 200)
	defer server.Close()
	client := &http.Client{Transport: &feign.Transport{}}
	ctx := context.Background()

	onConflict := retry.Default().Only(feign.StatusIn(409).Or(feign.Transient()))
	req, _ := http.NewRequestWithContext(feign.UsePolicy(ctx, onConflict), http.MethodDelete, server.URL, nil)

	fmt.Println(statusOf(client.Do(req)), "after", requests.Load(), "requests")
	// Output: 200 OK after 3 requests
}

// A throttled request is worth more patience than one to a failing server.
func ExampleTransport_limitsByStatus() {
	throttled := feign.StatusIn(429)
	policy := retry.New(
		rules.MaxAttempts(10).And(rules.MaxAttemptsOn(rules.Not(throttled), 3)),
		backoff.When(throttled, backoff.Fixed(2*time.Second), backoff.Exponential(100*time.Millisecond, time.Second)),
	)

	client := &http.Client{Transport: &feign.Transport{Policy: policy.WithClock(retrytest.NewClock())}}
	for _, status := range []int{429, 500} {
		server, requests := answering(status)
		fmt.Println(statusOf(client.Get(server.URL)), "after", requests.Load(), "requests")
		server.Close()
	}
	// Output:
	// 429 Too Many Requests after 10 requests
	// 500 Internal Server Error after 3 requests
}

// A 401 means that nothing was applied, so even a POST goes again with a new token.
func ExampleTransport_tokenRefresh() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer fresh" {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	defer server.Close()
	token := func(ctx context.Context, refresh bool) (string, error) {
		fmt.Println("token wanted, refresh:", refresh)
		if refresh {
			return "fresh", ctx.Err()
		}
		return "expired", nil
	}

	transport := &feign.Transport{
		Policy: retry.Default().Only(feign.StatusIn(401).Or(feign.Transient())),
		BeforeAttempt: func(req *http.Request, prev error) error {
			var status *feign.StatusError
			refused := errors.As(prev, &status) && status.StatusCode == http.StatusUnauthorized
			bearer, err := token(req.Context(), refused)
			req.Header.Set("Authorization", "Bearer "+bearer)
			return err
		},
	}

	client := &http.Client{Transport: transport}
	fmt.Println(statusOf(client.Post(server.URL, "text/plain", strings.NewReader("order"))))
	// Output:
	// token wanted, refresh: false
	// token wanted, refresh: true
	// 200 OK
}

type Todo struct {
	ID    int64  `json:"id"`
	Title string `json:"title"`
}

type Todos struct {
	Get    func(ctx context.Context, id int64) (Todo, error)             `feign:"GET /todos/{id}" retry:"attempts=5 delay=500ms multiplier=4 max-delay=20s"`
	Search func(ctx context.Context, user *int) ([]Todo, error)          `feign:"GET /todos?userId={user}"`
	Create func(ctx context.Context, key string, t Todo) (Todo, error)   `feign:"POST /todos" header:"Idempotency-Key: {key}"`
	Later  func(ctx context.Context, id int64) <-chan retry.Result[Todo] `feign:"GET /todos/{id}"`
}

func ExampleNew() {
	server, _ := answering(503, 503, 503, 503, 200)
	defer server.Close()
	ctx := context.Background()
	policy := retry.Default().WithClock(retrytest.NewClock()).WithListener(listeners.OnRetry(func(_ context.Context, e listeners.Event) {
		fmt.Println("waiting", e.Delay)
	}))

	todos, err := feign.New[Todos](server.URL, feign.WithPolicy(policy))
	if err != nil {
		log.Panic(err)
	}
	todo, err := todos.Get(ctx, 1)

	fmt.Println(todo, err)
	fmt.Println((<-todos.Later(ctx, 1)).Value)
	// Output:
	// waiting 500ms
	// waiting 2s
	// waiting 8s
	// waiting 20s
	// {1 Buy milk} <nil>
	// {1 Buy milk}
}

func ExampleWithErrorDecoder() {
	server, requests := answering(423, 200)
	defer server.Close()

	errLocked := errors.New("the todo is locked")
	todos, err := feign.New[Todos](server.URL,
		feign.WithErrorDecoder(func(status *feign.StatusError) error {
			if status.StatusCode == http.StatusLocked {
				return errLocked
			}
			return nil
		}),
		feign.WithMethodPolicy("Create", retry.Default().Only(rules.ErrorIn(errLocked).Or(feign.Transient()))),
	)
	if err != nil {
		log.Panic(err)
	}

	_, err = todos.Create(context.Background(), "key-1", Todo{Title: "Buy milk"})
	fmt.Println(err, requests.Load())
	// Output: <nil> 2
}

func ExampleMultipart() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, file, err := r.FormFile("scan"); err == nil {
			fmt.Fprintf(w, "%s: %s, %d bytes", r.FormValue("title"), file.Filename, file.Size)
		}
	}))
	defer server.Close()
	ctx, file := context.Background(), strings.NewReader("%PDF-1.7")

	type Archive struct {
		Upload func(context.Context, feign.Multipart) (string, error) `feign:"POST /documents"`
	}
	archive, err := feign.New[Archive](server.URL)
	if err != nil {
		log.Panic(err)
	}
	receipt, err := archive.Upload(ctx, feign.Multipart{feign.Field("title", "Lease"), feign.File("scan", "lease.pdf", file)})

	fmt.Println(receipt, err)
	// Output: Lease: lease.pdf, 8 bytes <nil>
}

func ExampleLink() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("page") == "2" {
			_, _ = io.WriteString(w, `[{"id": 2, "title": "Buy bread"}]`)
			return
		}
		w.Header().Set("Link", `<http://`+r.Host+`/todos?page=2>; rel="next"`)
		_, _ = io.WriteString(w, `[{"id": 1, "title": "Buy milk"}]`)
	}))
	defer server.Close()
	ctx := context.Background()

	type Pages struct {
		Page func(ctx context.Context, link feign.Link) (feign.Response[[]Todo], error) `feign:"GET /todos"`
	}
	todos, err := feign.New[Pages](server.URL)
	if err != nil {
		log.Panic(err)
	}

	for link, more := feign.Link(""), true; more; more = link != "" {
		page, err := todos.Page(ctx, link)
		if err != nil {
			log.Panic(err)
		}
		fmt.Println(page.StatusCode, page.Value)
		link = page.Next
	}
	// Output:
	// 200 [{1 Buy milk}]
	// 200 [{2 Buy bread}]
}

// A stream that breaks is resumed, and its reader notices nothing.
func ExampleNew_download() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("ETag", `"v1"`)
		if r.Header.Get("Range") == "" {
			w.Header().Set("Content-Length", "14")
			_, _ = io.WriteString(w, "a whole") // and the connection is closed
			return
		}
		fmt.Println("Range:", r.Header.Get("Range"), "If-Range:", r.Header.Get("If-Range"))
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader("a whole report"))
	}))
	defer server.Close()

	type Files struct {
		Open func(ctx context.Context, name string) (io.ReadCloser, error) `feign:"GET /files/{name}"`
	}
	files, err := feign.New[Files](server.URL)
	if err != nil {
		log.Panic(err)
	}
	report, err := files.Open(context.Background(), "report")
	if err != nil {
		log.Panic(err)
	}
	defer report.Close()

	text, err := io.ReadAll(report)
	fmt.Println(string(text), err)
	// Output:
	// Range: bytes=7- If-Range: "v1"
	// a whole report <nil>
}

func ExampleWithFailover() {
	primary, toPrimary := answering(503)
	defer primary.Close()
	standby, toStandby := answering(200)
	defer standby.Close()
	policy := retry.Default().WithClock(retrytest.NewClock())

	todos, err := feign.New[Todos](primary.URL, feign.WithFailover(standby.URL), feign.WithPolicy(policy))
	if err != nil {
		log.Panic(err)
	}

	for range 3 {
		fmt.Println(todos.Get(context.Background(), 1))
	}
	fmt.Println("primary:", toPrimary.Load(), "standby:", toStandby.Load())
	// Output:
	// {1 Buy milk} <nil>
	// {1 Buy milk} <nil>
	// {1 Buy milk} <nil>
	// primary: 1 standby: 3
}

func ExampleTransport_hedge() {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if requests.Add(1) == 1 {
			<-r.Context().Done() // the first request hangs
		}
	}))
	defer server.Close()

	client := &http.Client{Transport: &feign.Transport{Hedge: hedge.New(hedge.WithDelay(50 * time.Millisecond))}}

	fmt.Println(statusOf(client.Get(server.URL)), "after", requests.Load(), "requests")
	// Output: 200 OK after 2 requests
}

// Once an origin is down, a call makes its first attempt and hardly any other.
func ExampleTransport_protection() {
	server, requests := answering(503)
	defer server.Close()
	policy := retry.New(rules.MaxAttempts(3), backoff.None()).WithClock(retrytest.NewClock())

	for _, disabled := range []bool{false, true} {
		client := &http.Client{Transport: &feign.Transport{Policy: policy, DisableProtection: disabled}}
		for range 500 {
			statusOf(client.Get(server.URL))
		}
		fmt.Printf("disabled: %t, requests for each call: %.0f\n", disabled, float64(requests.Swap(0))/500)
	}
	// Output:
	// disabled: false, requests for each call: 1
	// disabled: true, requests for each call: 3
}

package camunda

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/internal/enginerest"
	"github.com/retry/retry/listeners"
	"github.com/retry/retry/rules"
)

// Worker fetches the tasks of its topics from one engine, and runs their handlers.
type Worker struct {
	client      enginerest.Client
	policy      *retry.Policy
	property    string
	concurrency int
	lock        time.Duration
	grace       time.Duration
	priority    bool
	log         *slog.Logger
	login       login
	listeners   []listeners.Listener
	middleware  []Middleware
	// namedID is set if the user chose the worker's id, which another worker may then have by mistake.
	namedID bool
	// optionErr holds what was wrong with the options.
	optionErr error
	// ownClient is the HTTP client that the worker made, and whose connections it must close.
	ownClient *http.Client

	slots   *slots
	contact contact

	mu sync.Mutex
	// runCtx is the context of Run, while that runs.
	runCtx context.Context
	topics map[string]*topic
}

const (
	defaultAttempts = 4
	minLock         = 100 * time.Millisecond
)

// NewWorker returns a worker for the REST API at baseURL, such as "http://localhost:8080/engine-rest".
// A user and password in the URL serve as [WithBasicAuth] would. It does not contact the engine.
func NewWorker(baseURL string, options ...Option) (*Worker, error) {
	base, err := url.Parse(strings.TrimSpace(baseURL))
	// The URL is not quoted, as one that does not parse cannot be cleared of its password.
	if err != nil || base.Scheme != "http" && base.Scheme != "https" || base.Host == "" || base.RawQuery != "" || base.Fragment != "" || strings.Contains(base.Path, "@") {
		return nil, errors.New("camunda: the engine's URL must look like http://localhost:8080/engine-rest, with no query or fragment, and with any password escaped")
	}
	w := &Worker{
		policy:      retry.New(rules.MaxAttempts(defaultAttempts), backoff.Fixed(5*time.Minute)),
		property:    "RETRY_CONFIG",
		concurrency: 64,
		priority:    true,
		lock:        30 * time.Second,
		grace:       20 * time.Second,
		log:         slog.Default(),
		topics:      map[string]*topic{},
	}
	if user := base.User; user != nil {
		password, _ := user.Password()
		WithBasicAuth(user.Username(), password)(w)
	}
	base.User, base.ForceQuery = nil, false
	w.client.BaseURL, w.client.WorkerID = strings.TrimRight(base.String(), "/"), newID()
	for _, option := range options {
		option(w)
	}
	if err := w.check(); err != nil {
		return nil, fmt.Errorf("camunda: %w", err)
	}
	w.slots = newSlots(w.concurrency)
	if w.client.HTTP == nil {
		w.ownClient = newHTTPClient(w.concurrency)
		w.client.HTTP = w.ownClient
	}
	return w, nil
}

func (w *Worker) check() error {
	switch {
	case w.policy == nil:
		return errors.New("WithPolicy needs a policy")
	case w.log == nil:
		return errors.New("WithLogger needs a logger")
	case w.concurrency < 1:
		return fmt.Errorf("the concurrency is %d, and must be at least 1", w.concurrency)
	case w.grace < 0:
		return fmt.Errorf("the grace period is %v, and must not be negative", w.grace)
	}
	return errors.Join(checkLock(w.lock), w.optionErr)
}

func checkLock(d time.Duration) error {
	if d < minLock {
		return fmt.Errorf("the lock duration is %v, and must be at least %v", d, minLock)
	}
	return nil
}

// invalid makes NewWorker fail with err.
func (w *Worker) invalid(err error) { w.optionErr = errors.Join(w.optionErr, err) }

func newID() string {
	host, _ := os.Hostname() // only there for an operator to read
	return fmt.Sprintf("%.64s-%d-%.10s", host, os.Getpid(), rand.Text())
}

func newHTTPClient(slots int) *http.Client {
	return &http.Client{
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
			ForceAttemptHTTP2:   true,
			MaxIdleConnsPerHost: 2*slots + 8, // for reports and renewals, and for the poll and its nudges
			IdleConnTimeout:     15 * time.Second,
			TLSHandshakeTimeout: 10 * time.Second,
		},
		// A redirected POST turns into a GET, whose error would hide the cause.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// ID returns the id under which the worker locks tasks. Without [WithWorkerID], it is the host's name, the
// process's id and a random part.
func (w *Worker) ID() string { return w.client.WorkerID }

// Subscribe makes handler serve a topic. It returns an error, and logs it too, if the topic is taken, an
// option makes no sense, or the worker is running.
func (w *Worker) Subscribe(topic string, handler Handler, options ...TopicOption) error {
	if err := w.subscribe(strings.TrimSpace(topic), handler, options); err != nil {
		err = fmt.Errorf("camunda: subscribing to %q: %w", topic, err)
		w.log.Error(err.Error())
		return err
	}
	return nil
}

// SubscribeAsync is [Worker.Subscribe] for a handler that answers on a channel.
func (w *Worker) SubscribeAsync(topic string, handler AsyncHandler, options ...TopicOption) error {
	if handler == nil {
		return w.Subscribe(topic, nil)
	}
	return w.Subscribe(topic, handler.await, options...)
}

func (w *Worker) subscribe(name string, handler Handler, options []TopicOption) error {
	t := &topic{
		query:       enginerest.Topic{Name: name},
		lock:        w.lock,
		concurrency: w.concurrency,
		policy:      w.policy,
		schedules:   schedules{byText: map[string]schedule{}},
	}
	for _, option := range options {
		if err := option(t); err != nil {
			return err
		}
	}
	t.handler, t.query.LockDuration = w.wrap(handler), enginerest.Milliseconds(t.lock)
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case name == "":
		return errors.New("the topic has no name")
	case handler == nil:
		return errors.New("the handler is nil")
	case t.handler == nil:
		return errors.New("a middleware returned a nil handler")
	case t.query.WithoutTenant && t.query.Tenants != nil:
		return errors.New("ForTenants and ForNoTenant exclude each other")
	case w.runCtx != nil:
		return errors.New("the worker is running; subscribe before Run")
	case w.topics[name] != nil:
		return errors.New("the topic already has a handler")
	}
	t.outage.watch(t.policy)
	t.share = w.slots.addShare(t.concurrency)
	w.topics[name] = t
	return nil
}

// wrap applies the middleware. It returns nil if handler is nil, or a middleware makes it so.
func (w *Worker) wrap(handler Handler) Handler {
	for _, middleware := range slices.Backward(w.middleware) {
		if handler != nil {
			handler = middleware(handler)
		}
	}
	return handler
}

// Run works until ctx ends, and waits out any outage of the engine. It stops sooner, with an error, if the URL
// or the credentials prove wrong. Handlers get the values of ctx, but not its end.
//
// When stopping, it fetches no more and lets handlers run for the grace period. Then it cancels them with
// [ErrShutdown], reports what has finished, and unlocks the rest without counting an attempt. That takes at
// most 5 more seconds. It returns nil if all went so, and then this worker holds no lock and will get none,
// unless the network lost the answer to a recent fetch. Otherwise the error says what was left: a handler that
// would not return, or a result or a lock for which the engine could not be reached.
func (w *Worker) Run(ctx context.Context) error {
	if err := w.begin(ctx); err != nil {
		return err
	}
	defer w.end()
	return newSession(w).run(ctx)
}

func (w *Worker) begin(ctx context.Context) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.runCtx != nil:
		return errors.New("camunda: the worker is already running")
	case len(w.topics) == 0:
		return errors.New("camunda: the worker has no topics; subscribe before Run")
	}
	w.runCtx = ctx
	return nil
}

func (w *Worker) end() {
	if w.ownClient != nil {
		w.ownClient.CloseIdleConnections()
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.runCtx = nil
	w.contact.update(func(s *Status) { s.Ready = false })
}

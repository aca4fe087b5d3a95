package camunda

import (
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/retry/retry"
)

// Option configures a [Worker]. [NewWorker] returns an error for a value that makes no sense.
type Option func(*Worker)

// WithPolicy sets the policy of topics that have none of their own. The default is R3/PT5M: four attempts,
// five minutes apart.
func WithPolicy(policy *retry.Policy) Option { return func(w *Worker) { w.policy = policy } }

// WithRetryProperty names the extension property from which a model sets a task's schedule, in any form that
// [retry.Parse] reads. The default is RETRY_CONFIG. With "", models have no say.
func WithRetryProperty(name string) Option {
	return func(w *Worker) { w.property = strings.TrimSpace(name) }
}

// WithConcurrency sets how many tasks the worker holds at once, over all topics. The default is 64.
func WithConcurrency(n int) Option { return func(w *Worker) { w.slots = n } }

// WithLockDuration sets how long a lock lasts, and so how long the tasks of a worker that died stay
// out of reach. Handlers may run for longer, as the worker renews their locks. It should exceed the time
// that the engine takes to run a process from a completed task to its next wait. The default is 30 seconds.
func WithLockDuration(d time.Duration) Option { return func(w *Worker) { w.lock = d } }

// WithGracePeriod sets how long running handlers may go on once the context of [Worker.Run] has ended.
// The default is 20 seconds.
func WithGracePeriod(d time.Duration) Option { return func(w *Worker) { w.grace = d } }

// WithPriority fetches the tasks of the highest priority first, which is more work for the engine.
func WithPriority() Option { return func(w *Worker) { w.priority = true } }

// WithLogger sets where the worker reports its own troubles, such as an outage or a lost lock. The default
// is [slog.Default]. To log attempts, give the policy a listener.
func WithLogger(logger *slog.Logger) Option { return func(w *Worker) { w.log = logger } }

// WithHTTPClient sets the client for all requests, say for mutual TLS or for tokens that must be refreshed.
// Its transport should keep as many idle connections as the worker has slots.
func WithHTTPClient(client *http.Client) Option { return func(w *Worker) { w.client.HTTP = client } }

// WithBasicAuth sends a user name and a password with each request.
func WithBasicAuth(user, password string) Option {
	return func(w *Worker) {
		w.client.Authorize = func(r *http.Request) { r.SetBasicAuth(user, password) }
	}
}

// WithBearerToken sends a token with each request. White space around it, such as a file's last newline, is dropped.
func WithBearerToken(token string) Option {
	header := "Bearer " + strings.TrimSpace(token)
	return func(w *Worker) {
		w.client.Authorize = func(r *http.Request) { r.Header.Set("Authorization", header) }
		if strings.TrimSpace(token) == "" || strings.ContainsFunc(header, func(r rune) bool { return r < ' ' || r > '~' }) {
			w.invalid(errors.New("the bearer token is empty, or has a character that no header can hold"))
		}
	}
}

package camunda

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/listeners"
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

// WithConcurrency sets how many handlers run at once, over all topics. The default is 64. A few of these slots
// are kept free for each topic, so that none can starve another.
func WithConcurrency(n int) Option { return func(w *Worker) { w.concurrency = n } }

// WithLockDuration sets how long a lock lasts, and so how long the tasks of a worker that died stay
// out of reach. Handlers may run for longer, as the worker renews their locks. It should exceed the time
// that the engine takes to run a process from a completed task to its next wait. The default is 30 seconds.
func WithLockDuration(d time.Duration) Option { return func(w *Worker) { w.lock = d } }

// WithGracePeriod sets how long running handlers may go on once the context of [Worker.Run] has ended. A handler
// whose own context has ended gets as long, and 2 seconds more, before it is abandoned. The default is 20 seconds.
func WithGracePeriod(d time.Duration) Option { return func(w *Worker) { w.grace = d } }

// WithPriority fetches each topic's tasks of the highest priority first. That is the default.
func WithPriority() Option { return func(w *Worker) { w.priority = true } }

// WithoutPriority fetches tasks in any order, which spares the engine the sorting of a large backlog.
func WithoutPriority() Option { return func(w *Worker) { w.priority = false } }

// WithWorkerID sets the id under which the worker locks tasks, such as a pod's name. No other worker that is
// running may have it, as the engine tells the owners of locks apart by nothing else.
func WithWorkerID(id string) Option {
	return func(w *Worker) {
		w.client.WorkerID, w.namedID = strings.TrimSpace(id), true
		if n := len(w.client.WorkerID); n == 0 || n > maxWorkerID {
			w.invalid(fmt.Errorf("the worker id has %d bytes, and must have 1 to %d", n, maxWorkerID))
		}
	}
}

// maxWorkerID is the size of the engine's column.
const maxWorkerID = 255

// WithLogger sets where the worker logs incidents and its own troubles, such as an outage or a lost lock. Retries
// and BPMN errors are logged at the level Debug. The default is [slog.Default].
func WithLogger(logger *slog.Logger) Option { return func(w *Worker) { w.log = logger } }

// WithListener adds listeners that hear the attempts of all topics, after those of the policy that applies.
// [TaskFrom] gives them the task.
//
// Both kinds hear of an attempt once the engine has answered its report. A BPMN error is Succeeded, with its Err
// set. A result that was refused is Rejected. An attempt that could not be reported is Canceled, with
// [ErrLockLost] or [ErrShutdown] in its Err.
func WithListener(ls ...listeners.Listener) Option {
	return func(w *Worker) {
		if slices.ContainsFunc(ls, func(l listeners.Listener) bool { return l == nil }) {
			w.invalid(errors.New("WithListener was given a nil listener"))
		}
		w.listeners = append(w.listeners, ls...)
	}
}

// WithMiddleware wraps the handlers of all topics. The first middleware is the outermost.
func WithMiddleware(ms ...Middleware) Option {
	return func(w *Worker) {
		if slices.ContainsFunc(ms, func(m Middleware) bool { return m == nil }) {
			w.invalid(errors.New("WithMiddleware was given a nil middleware"))
		}
		w.middleware = append(w.middleware, ms...)
	}
}

// WithHTTPClient sets the client for all requests, say for mutual TLS. Its transport should keep twice as many
// idle connections as the worker has slots.
func WithHTTPClient(client *http.Client) Option { return func(w *Worker) { w.client.HTTP = client } }

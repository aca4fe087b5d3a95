package feign

import (
	"net/http"
	"sync/atomic"
	"time"

	"github.com/retry/retry"
)

const defaultMaxRetryAfter = time.Minute

// Transport is an [http.RoundTripper] that retries. Its zero value works. It is
// safe for concurrent use, and must not be copied or changed while in use.
//
// A request's context and [http.Client.Timeout] bound all its attempts and
// waits together. [retry.Policy.WithAttemptTimeout] bounds each attempt.
type Transport struct {
	// Policy says which failures are retried, and when. Nil means
	// [retry.Default]. Its attempt timeout lasts until the response's body is
	// closed. [UsePolicy] overrides it for one request.
	Policy *retry.Policy

	// Base sends each attempt. Nil means [http.DefaultTransport].
	Base http.RoundTripper

	// MaxRetryAfter is the longest Retry-After that is waited for. A response
	// that asks for more, or for a wait beyond the request's deadline, is
	// returned at once. Zero means one minute.
	MaxRetryAfter time.Duration

	// BeforeAttempt, if set, runs before every attempt. It is not called once
	// a redirect has left the first request's origin, so the credentials that
	// it adds stay there.
	BeforeAttempt Interceptor

	// GenerateKeys gives a random Idempotency-Key, the same for all attempts,
	// to each request that needs one to be sent again. Set it only if the
	// server honors that header.
	GenerateKeys bool

	schedule atomic.Pointer[schedule]
}

// An Interceptor changes req before an attempt, say to refresh a token or to
// sign it. req is a fresh clone of the caller's request, and prev is the
// previous attempt's failure, or nil. An error that it returns is the
// attempt's failure, and nothing is sent.
//
// It may read the body through req.GetBody, where that is set. If it reads
// req.Body, it must close and replace it. Once a request has an idempotency
// key, the key stays.
type Interceptor func(req *http.Request, prev error) error

// RoundTrip sends req, and sends it again for as long as the policy says and
// it is safe. If the last attempt got a response, RoundTrip returns it, unread,
// with a nil error, whatever its status.
//
// A body with GetBody is never copied. Any other streams, and can be sent
// again only until more than 1 MiB of it has been read.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	c := call{settings: t, schedule: t.scheduleFor(req), req: req}
	return c.response()
}

// CloseIdleConnections closes those of the base transport.
func (t *Transport) CloseIdleConnections() {
	(&http.Client{Transport: t.Base}).CloseIdleConnections()
}

func (t *Transport) scheduleFor(req *http.Request) *schedule {
	if s := scheduleIn(req.Context()); s != nil {
		return s
	}
	if t.Policy == nil {
		return defaultSchedule
	}
	s := t.schedule.Load()
	if s == nil || s.given != t.Policy {
		s = newSchedule(t.Policy)
		t.schedule.Store(s)
	}
	return s
}

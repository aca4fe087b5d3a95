package feign

import (
	"cmp"
	"net/http"
	"net/url"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/hedge"
	"github.com/retry/retry/internal/exchange"
	"github.com/retry/retry/internal/health"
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

	// Base sends each attempt. Nil means [http.DefaultTransport]. Middleware in
	// it should pass on the request's context. Over https, a request that is not
	// safe to send again reaches it without GetBody.
	Base http.RoundTripper

	// MaxRetryAfter is the longest Retry-After that is waited for. A response
	// that asks for more, or for a wait beyond the request's deadline, is
	// returned at once. Zero means one minute.
	MaxRetryAfter time.Duration

	// BeforeAttempt, if set, runs before every attempt. It is not called once
	// a redirect has left the first request's origin, so the credentials that
	// it adds stay there.
	BeforeAttempt Interceptor

	// GenerateKeys gives a random UUID as Idempotency-Key, the same for all attempts,
	// to each request that needs one to be sent again. Set it only if the
	// server honors that header.
	GenerateKeys bool

	// Hedge, if set, sends a second copy of a request that is slow to be
	// answered, within one attempt. It does so only for a request that is safe
	// to send again, and whose body, if any, has GetBody.
	Hedge *hedge.Hedger

	// DisableProtection lets retries go to an origin that is down. By default
	// the transport keeps a [retry.Dependency] for each origin, which holds
	// retries and never a first attempt. A policy's own takes its place.
	DisableProtection bool

	origins  health.Table[origin]
	traces   exchange.TraceHistory
	watchdog watchdog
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
// with a nil error, whatever its status. It returns an error in place of one that
// would hide an attempt which may have been applied: [ErrInProgress]'s 409, and
// under a generated key a 401 or 429.
//
// A body with GetBody is never copied. Any other streams, and can be sent
// again only until more than 1 MiB of it has been read.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL == nil {
		return exchange.Send(t.base(), req) // which says what is wrong
	}
	c := call{settings: t, req: req}
	c.begin(t.Policy)
	return c.response(c.run())
}

// CloseIdleConnections closes those of the base transport.
func (t *Transport) CloseIdleConnections() {
	(&http.Client{Transport: t.Base}).CloseIdleConnections()
}

func (t *Transport) base() http.RoundTripper {
	if t.Base == nil {
		return http.DefaultTransport
	}
	return t.Base
}

func (t *Transport) maxRetryAfter() time.Duration {
	return cmp.Or(t.MaxRetryAfter, defaultMaxRetryAfter)
}

// dependencyOf returns what is known of the health of u's origin, or nil.
func (t *Transport) dependencyOf(u *url.URL) *health.Dependency {
	if t.DisableProtection {
		return nil
	}
	return t.origins.For(origin{u.Scheme, u.Host})
}

type origin struct{ scheme, host string }

func (o origin) String() string { return o.scheme + "://" + o.host }

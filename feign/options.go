package feign

import (
	"cmp"
	"net/http"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/hedge"
	"github.com/retry/retry/internal/argument"
	"github.com/retry/retry/internal/exchange"
)

const (
	defaultAttemptTimeout  = 30 * time.Second
	defaultMaxResponseSize = 10 << 20
)

// An Option configures the client that [New] builds.
type Option func(*config)

type config struct {
	settings        Transport // Base is client's transport
	bases           []*baseURL
	failover        []string
	client          http.Client
	methodPolicies  map[string]*retry.Policy
	attemptTimeout  time.Duration
	maxResponseSize int64
	codec           Codec
	decodeError     func(*StatusError) error
}

// WithPolicy sets the policy of every method that has none of its own.
// The default is [retry.Default].
func WithPolicy(policy *retry.Policy) Option {
	argument.Given("feign.WithPolicy", "policy", policy != nil)
	return func(c *config) { c.settings.Policy = policy }
}

// WithMethodPolicy sets the policy of one field, such as "Get", or "Users.Get"
// in a nested struct. The field's retry tag, if it has one, still gives the
// limits and the backoff.
func WithMethodPolicy(field string, policy *retry.Policy) Option {
	argument.Given("feign.WithMethodPolicy", "policy", policy != nil)
	return func(c *config) { c.methodPolicies[field] = policy }
}

// WithAttemptTimeout sets the time that an attempt may take where the policy
// sets none. The default is 30 seconds, and 0 means no limit. For a result that
// the caller reads as a stream, it bounds the time to the headers and each read,
// and not the whole.
func WithAttemptTimeout(d time.Duration) Option {
	argument.AtLeast("feign.WithAttemptTimeout", "d", d, 0)
	return func(c *config) { c.attemptTimeout = d }
}

// WithMaxResponseSize sets the most bytes, after decompression, that are read
// into a result. The default is 10 MiB. An io.ReadCloser or *http.Response
// result has no limit.
func WithMaxResponseSize(bytes int64) Option {
	argument.AtLeast("feign.WithMaxResponseSize", "bytes", bytes, 1)
	return func(c *config) { c.maxResponseSize = bytes }
}

// WithMaxRetryAfter sets what [Transport.MaxRetryAfter] does for a transport.
func WithMaxRetryAfter(d time.Duration) Option {
	argument.AtLeast("feign.WithMaxRetryAfter", "d", d, 1)
	return func(c *config) { c.settings.MaxRetryAfter = d }
}

// WithGeneratedKeys sets what [Transport.GenerateKeys] does for a transport.
func WithGeneratedKeys() Option {
	return func(c *config) { c.settings.GenerateKeys = true }
}

// WithHedge sets what [Transport.Hedge] does for a transport. Each function
// learns its own delay.
func WithHedge(h *hedge.Hedger) Option {
	argument.Given("feign.WithHedge", "h", h != nil)
	return func(c *config) { c.settings.Hedge = h }
}

// WithoutProtection sets what [Transport.DisableProtection] does for a transport.
func WithoutProtection() Option {
	return func(c *config) { c.settings.DisableProtection = true }
}

// WithFailover adds base URLs that serve the same API. A call goes to the first
// that is not down, and its retry to the next. One that fails is skipped for 1 to
// 30 seconds, and then tried by a single call.
//
// A request moves only if it is safe to send again. One that only its
// idempotency key makes safe stays with the server that may have seen the key.
// If it fails there, its error is permanent, as a new call could go elsewhere.
func WithFailover(baseURLs ...string) Option {
	return func(c *config) { c.failover = append(c.failover, baseURLs...) }
}

// WithCodec sets the codec of bodies and results. The default is JSON.
func WithCodec(codec Codec) Option {
	argument.Given("feign.WithCodec", "codec", codec != nil)
	return func(c *config) { c.codec = codec }
}

// WithErrorDecoder lets decode turn each failed response into an error of the
// API's own. The policy and the caller find both that and the [*StatusError].
// If decode returns nil, the StatusError stands alone.
func WithErrorDecoder(decode func(*StatusError) error) Option {
	argument.Given("feign.WithErrorDecoder", "decode", decode != nil)
	return func(c *config) { c.decodeError = decode }
}

// WithInterceptor adds an interceptor. They run before every attempt, in the
// order in which they were added.
func WithInterceptor(intercept Interceptor) Option {
	argument.Given("feign.WithInterceptor", "intercept", intercept != nil)
	return func(c *config) { c.settings.BeforeAttempt = chain(c.settings.BeforeAttempt, intercept) }
}

// WithHTTPClient sends through a copy of client, whose Timeout then bounds each
// attempt, and whose CheckRedirect can only refuse more redirects. If its
// transport is a [*Transport], that gives the defaults of the other options,
// and does not retry a second time.
func WithHTTPClient(client *http.Client) Option {
	argument.Given("feign.WithHTTPClient", "client", client != nil)
	return func(c *config) { c.client = *client }
}

func newConfig(baseURL string, options []Option) (*config, error) {
	c := &config{
		methodPolicies:  map[string]*retry.Policy{},
		attemptTimeout:  defaultAttemptTimeout,
		maxResponseSize: defaultMaxResponseSize,
		codec:           jsonCodec{},
	}
	for _, option := range options {
		option(c)
	}
	if t, ok := c.client.Transport.(*Transport); ok {
		c.absorb(t)
	}
	c.client.CheckRedirect = withinOrigin(c.client.CheckRedirect)
	c.settings.Base = c.client.Transport
	var err error
	c.bases, err = parseBaseURLs(baseURL, c.failover)
	return c, err
}

func (c *config) absorb(t *Transport) {
	s := &c.settings
	c.client.Transport = t.Base
	s.Policy = cmp.Or(s.Policy, t.Policy)
	s.MaxRetryAfter = cmp.Or(s.MaxRetryAfter, t.MaxRetryAfter)
	s.GenerateKeys = s.GenerateKeys || t.GenerateKeys
	s.Hedge = cmp.Or(s.Hedge, t.Hedge)
	s.DisableProtection = s.DisableProtection || t.DisableProtection
	s.BeforeAttempt = chain(s.BeforeAttempt, t.BeforeAttempt)
}

func chain(first, second Interceptor) Interceptor {
	switch {
	case first == nil:
		return second
	case second == nil:
		return first
	}
	return func(req *http.Request, prev error) error {
		if err := first(req, prev); err != nil {
			return err
		}
		return second(req, prev)
	}
}

// withinOrigin follows only redirects that keep both origin and method. Any
// other would hand over credentials, or report a GET's success for a write.
func withinOrigin(next exchange.RedirectCheck) exchange.RedirectCheck {
	return func(req *http.Request, via []*http.Request) error {
		if first := via[0]; req.Method != first.Method || exchange.Origin(req.URL) != exchange.Origin(first.URL) {
			return http.ErrUseLastResponse
		}
		return exchange.CheckRedirect(next, req, via)
	}
}

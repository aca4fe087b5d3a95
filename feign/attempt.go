package feign

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/driver"
	"github.com/retry/retry/internal/exchange"
)

// An outcome is what came of sending a request once.
type outcome struct {
	req      *http.Request
	resp     *http.Response
	err      error
	delivery exchange.Delivery
}

// attempt sends the request, and returns its failure, if any. cancel ends ctx,
// and is called once the attempt's response is closed.
func (c *call) attempt(ctx context.Context, cancel context.CancelFunc) (driver.Verdict, error) {
	var scope scope
	scope.open(ctx, cancel, c)
	defer scope.endUnlessKept()
	if c.download != nil && c.prev == nil {
		return driver.ByPolicy, c.download.broken // the break counts as the first attempt
	}
	req, verdict, err := c.nextRequest(scope.ctx)
	if err != nil {
		return verdict, scope.explain(err)
	}

	out := new(outcome)
	if c.mayHedge(req) {
		*out = c.sendHedged(req, &scope)
	} else {
		c.send(req, out)
	}
	if out.delivery == exchange.Uncertain {
		c.noteApplied(req)
	}
	if out.err != nil {
		out.err = scope.explain(out.err)
	} else if out.err = c.accept(out, &scope); out.err == nil {
		c.target.answered()
		return driver.ByPolicy, nil
	}
	return c.judge(out)
}

// noteApplied records that req may have been applied.
func (c *call) noteApplied(req *http.Request) {
	c.mayBeApplied = true
	if !c.allowed && !exchange.Idempotent(req.Method) {
		c.unrepeatable = c.unrepeatable || c.keyEndsWithCall() || c.isRisky(req)
	}
}

// keyEndsWithCall reports whether a new call would have another idempotency key,
// or could take this one to another server.
func (c *call) keyEndsWithCall() bool { return c.generated || c.target.bases != nil }

// isRisky reports whether req must not be sent again once it may have been applied.
func (c *call) isRisky(req *http.Request) bool { return !c.allowed && !exchange.Repeatable(req) }

// send sends req once, and fills in out.
func (c *call) send(req *http.Request, out *outcome) {
	out.req = req
	base, tracked := c.settings.base(), c.generated || c.isRisky(req)
	var sends *exchange.Sends
	if exchange.ReliesOnKey(req) {
		req, sends = exchange.CountSends(req)
	}
	switch {
	case c.method != nil && tracked:
		client, tracker := c.method.config.client, &exchange.Tracker{Base: base, History: &c.settings.traces}
		client.Transport = tracker
		out.resp, out.err = c.sendThrough(&client, req) //nolint:bodyclose // accept takes it over
		out.delivery = tracker.Delivery
	case tracked:
		tracker := exchange.Tracker{Base: base, History: &c.settings.traces}
		out.resp, out.err = tracker.RoundTrip(req) //nolint:bodyclose // as above
		out.delivery = tracker.Delivery
	case c.method != nil:
		out.resp, out.err = c.sendThrough(&c.method.config.client, req) //nolint:bodyclose // as above
		out.delivery = exchange.DeliveryOf(out.resp, out.err)
	default:
		out.resp, out.err = exchange.Send(base, req) //nolint:bodyclose // as above
		out.delivery = exchange.DeliveryOf(out.resp, out.err)
	}
	if sends != nil {
		if out.resp != nil && out.resp.Request == req {
			out.resp.Request = out.req
		}
		// A tracker has judged an error by all the sends already.
		if (out.resp != nil || !tracked) && sends.EarlierMayBeApplied(req.Method, out.resp) {
			out.delivery = exchange.Uncertain
		}
	}
	if out.err != nil && (!tracked || out.delivery == exchange.Untouched) {
		out.err = exchange.Auxiliary(out.err)
	}
}

func (c *call) sendThrough(client *http.Client, req *http.Request) (*http.Response, error) {
	resp, err := client.Do(req)
	if err != nil {
		return nil, exchange.Scrub(err, c.publicURL(req))
	}
	return resp, nil
}

// publicURL returns the URL for messages about sent. It has the host that an
// interceptor chose, but not its path, which may hold a token.
func (c *call) publicURL(sent *http.Request) *url.URL {
	if sent.URL == nil || sent.URL.Host == c.req.URL.Host && sent.URL.Scheme == c.req.URL.Scheme {
		return c.req.URL
	}
	u := *c.req.URL
	u.Scheme, u.Host = sent.URL.Scheme, sent.URL.Host
	return &u
}

// address returns publicURL as text, which it keeps for the next attempt.
func (c *call) address(sent *http.Request) string {
	if u := c.publicURL(sent); u != c.named {
		c.named, c.name = u, exchange.Address(u)
	}
	return c.name
}

// accept takes a response, and returns the failure that it stands for, if any.
func (c *call) accept(out *outcome, scope *scope) error {
	resp := out.resp
	form := asResponse
	if c.method != nil {
		form = c.method.result.form
	} else if err := c.prepareForClient(out); err != nil {
		_ = resp.Body.Close()
		return err
	}

	switch succeeded := resp.StatusCode/100 == 2 || form == asResponse && resp.StatusCode < 400; {
	case succeeded && form != asResponse && form != asStream:
		return c.readResult(out)
	case succeeded:
		scope.keepFor(resp)
		if c.download != nil {
			if err := c.download.join(resp); err != nil {
				_ = resp.Body.Close()
				return err
			}
		}
		c.resp = resp
		return nil
	}
	scope.keepFor(resp)
	c.resp = resp
	return c.statusError(out, form == asResponse)
}

// prepareForClient readies a transport's response for the http.Client above it.
func (c *call) prepareForClient(out *outcome) error {
	if out.req != c.req || c.settings.Hedge != nil {
		// The client quotes this request in errors, so it must not be the one
		// that BeforeAttempt signed.
		out.resp.Request = c.req
	}
	if c.unrepeatable {
		return exchange.DeadEnd(c.req, out.resp)
	}
	return nil
}

// statusError describes a failed response. raw says that the caller may be given it.
func (c *call) statusError(out *outcome, raw bool) error {
	resp := out.resp
	status := &StatusError{
		Method:     cmp.Or(c.req.Method, http.MethodGet),
		URL:        c.address(out.req),
		StatusCode: resp.StatusCode,
		Header:     resp.Header,
	}
	var decode func(*StatusError) error
	if c.method != nil {
		decode = c.method.config.decodeError
	}
	conflict := resp.StatusCode == http.StatusConflict && exchange.ReliesOnKey(out.req)
	switch {
	case !raw:
		exchange.Decompress(resp)
		status.Body = withoutBOM(c.settings.watchdog.drain(resp))
	case decode != nil || conflict || c.policy.ShowsErrors():
		status.Body = peek(resp)
	default:
		c.unread = status // it is cheaper to read once the response is known to be discarded
	}

	var err error = status
	if decode != nil {
		if own := decode(status); own != nil {
			err = &decodedError{own, status}
		}
	}
	if conflict && (c.mayBeApplied || exchange.KeyInUse(resp.Header, status.Body)) {
		c.noteApplied(out.req)
		return exchange.InProgress(err)
	}
	return err
}

// judge adds to a failure all that the policy cannot know: whether the request
// is safe to send again, and when the server wants it.
func (c *call) judge(out *outcome) (driver.Verdict, error) {
	var hint time.Duration
	if c.resp != nil {
		hint = exchange.RetryAfter(c.resp, c.policy.ClockOrSystem())
	}
	risky := c.isRisky(out.req)
	hint, err := c.failOver(out, hint)
	if hint > c.settings.maxRetryAfter() {
		err = driver.ServerHint(err, hint)
	} else if hint > 0 {
		err = retry.After(err, hint)
	}

	switch {
	case risky && out.delivery == exchange.Uncertain:
		return driver.ByPolicy, exchange.Unsafe(err, exchange.MayBeApplied(c.req))
	case risky && out.delivery == exchange.Declined:
		c.obstacle = "the " + c.req.Method + " has no " + exchange.KeyHeader
		return driver.Final, err
	case c.replay != nil && !c.replay.hold():
		c.obstacle = "the request's body has no GetBody, and is over 1 MiB or could not be read"
		return driver.Final, err
	case hint > c.settings.maxRetryAfter(), c.resp == nil && isUnusable(err):
		return driver.Final, err
	case c.resp != nil && c.resp.StatusCode == http.StatusUnauthorized && !c.unauthorized:
		// An expired token is no outage, and the retry that renews it must not be held.
		c.unauthorized = true
		return driver.Local | driver.Free, err
	}
	return driver.ByPolicy, err
}

func isUnusable(err error) bool {
	var unusable *exchange.UnusableError
	return errors.As(err, &unusable)
}

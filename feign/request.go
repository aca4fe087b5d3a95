package feign

import (
	"context"
	"fmt"
	"io"
	"net/http"

	"github.com/retry/retry/internal/driver"
	"github.com/retry/retry/internal/exchange"
)

// maxReplay is how much is kept of a body that has no GetBody.
const maxReplay = 1 << 20

// examineRequest finds out whether the request can be sent again, and gives it a key if it is to have one.
func (c *call) examineRequest() {
	req := c.req
	if exchange.HasBody(req) && req.GetBody == nil {
		c.replay = newReplayBuffer(req.Body, req.ContentLength, maxReplay)
	}
	if !exchange.Repeatable(req) {
		c.allowed = c.allowed || resendAllowed(req.Context())
		if c.generated = c.settings.GenerateKeys && !c.allowed; c.generated {
			c.keyHeader, c.key = exchange.KeyHeader, exchange.NewKey()
		}
	} else if c.settings.BeforeAttempt != nil {
		c.keyHeader, c.key = exchange.Key(req.Header)
	}
	if req.Response != nil {
		first, _ := firstRequest(req)
		c.unrepeatable = first != req && first.Method != req.Method &&
			!exchange.Repeatable(first) && !resendAllowed(req.Context())
	}
}

// firstRequest follows req back through redirects, as far as it can, and
// reports whether all of them are known to have stayed within one origin.
func firstRequest(req *http.Request) (first *http.Request, oneOrigin bool) {
	oneOrigin = true
	for req.Response != nil {
		prev := req.Response.Request
		if prev == nil {
			return req, false
		}
		oneOrigin = oneOrigin && exchange.Origin(prev.URL) == exchange.Origin(req.URL)
		req = prev
	}
	return req, oneOrigin
}

// nextRequest returns what the next attempt sends. That is the caller's own
// request if nothing about it differs.
func (c *call) nextRequest(ctx context.Context) (*http.Request, driver.Verdict, error) {
	intercept := c.settings.BeforeAttempt
	if _, oneOrigin := firstRequest(c.req); !oneOrigin {
		intercept = nil
	}
	newBody := c.replay != nil || c.bodyTaken && exchange.HasBody(c.req)
	c.bodyTaken = true

	var req *http.Request
	switch {
	case intercept != nil || c.generated || c.method != nil && c.method.config.client.Jar != nil: // all write to the headers
		req = c.clone(ctx)
	case newBody || isDerived(ctx, c.req.Context()):
		req = c.req.WithContext(ctx)
	default:
		return c.req, driver.ByPolicy, nil
	}
	if newBody {
		var err error
		if req.Body, err = c.openBody(ctx); err != nil {
			return nil, driver.Final | driver.Local, fmt.Errorf("feign: getting the request's body again: %w", err)
		}
	}
	c.restoreKey(req)
	if intercept != nil {
		if err := c.intercept(intercept, req); err != nil {
			if c.replay != nil && !c.replay.hold() {
				return nil, driver.Final | driver.Local, err
			}
			return nil, driver.Local, err
		}
	}
	return req, driver.ByPolicy, nil
}

func (c *call) clone(ctx context.Context) *http.Request {
	if c.allowed {
		// An interceptor may use this context for requests of its own.
		ctx = withoutResend(ctx)
	}
	req := c.req.Clone(ctx)
	req.Trailer = c.req.Trailer // the body fills in this very map as it ends
	if req.Header == nil {
		req.Header = http.Header{}
	}
	return req
}

func (c *call) intercept(intercept Interceptor, req *http.Request) error {
	if err := intercept(req, c.prev); err != nil {
		if req.Body != nil {
			_ = req.Body.Close()
		}
		return exchange.Auxiliary(err)
	}
	if c.key == "" {
		c.keyHeader, c.key = exchange.Key(req.Header)
	}
	c.restoreKey(req)
	return nil
}

func (c *call) restoreKey(req *http.Request) {
	if c.key != "" && req.Header.Get(c.keyHeader) != c.key {
		req.Header.Set(c.keyHeader, c.key)
	}
}

// openBody returns the body from its start. It must not be given to net/http as
// GetBody: that may go on with an earlier reader, which a replayBuffer has ended.
func (c *call) openBody(ctx context.Context) (io.ReadCloser, error) {
	if c.replay != nil {
		return c.replay.open(ctx)
	}
	return c.req.GetBody()
}

// releaseBody sees to it that the caller's body is closed, as a RoundTripper must.
func (c *call) releaseBody() {
	switch {
	case c.replay != nil:
		if c.resp == nil { // else the upload may go on beside the response
			c.replay.fence()
		}
		c.replay.release()
	case !c.bodyTaken && c.req.Body != nil:
		_ = c.req.Body.Close()
	}
}

package feign

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"

	"github.com/retry/retry/internal/exchange"
)

// maxReplay is how much is kept of a body that has no GetBody.
const maxReplay = 1 << 20

// begin settles what all attempts share.
func (c *call) begin() {
	req := c.req
	if hasBody(req) && req.GetBody == nil {
		c.tape = newTape(req.Body, req.ContentLength, maxReplay)
	}
	if !exchange.Repeatable(req) {
		c.allowed = c.allowed || resendAllowed(req.Context())
		if c.generated = c.settings.GenerateKeys && !c.allowed; c.generated {
			c.keyHeader, c.key = exchange.KeyHeader, rand.Text()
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

func hasBody(req *http.Request) bool { return req.Body != nil && req.Body != http.NoBody }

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
func (c *call) nextRequest(ctx context.Context) (*http.Request, error) {
	intercept := c.settings.BeforeAttempt
	if _, oneOrigin := firstRequest(c.req); !oneOrigin {
		intercept = nil
	}
	newBody := c.tape != nil || c.bodyTaken && hasBody(c.req)
	c.bodyTaken = true

	var req *http.Request
	switch {
	case intercept != nil || c.generated || c.client != nil && c.client.Jar != nil: // all write to the headers
		req = c.clone(ctx)
	case newBody || c.schedule.given.AttemptTimeout() > 0:
		req = c.req.WithContext(ctx)
	default:
		return c.req, nil
	}
	if newBody {
		var err error
		if req.Body, err = c.openBody(ctx); err != nil {
			return nil, final(fmt.Errorf("feign: getting the request's body again: %w", err))
		}
	}
	c.restoreKey(req)
	if intercept != nil {
		if err := c.intercept(intercept, req); err != nil {
			return nil, err
		}
	}
	return req, nil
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
		if c.tape != nil && !c.tape.hold() {
			return final(err)
		}
		return err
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

// openBody never goes to net/http as GetBody, whose readers must be independent:
// it asks for one that it may drop, and then goes on with the one before.
func (c *call) openBody(ctx context.Context) (io.ReadCloser, error) {
	if c.tape != nil {
		return c.tape.open(ctx)
	}
	return c.req.GetBody()
}

// releaseBody sees to it that the caller's body is closed, as a RoundTripper must.
func (c *call) releaseBody() {
	switch {
	case c.tape != nil:
		if c.resp == nil { // else the upload may go on beside the response
			c.tape.fence()
		}
		c.tape.release()
	case !c.bodyTaken && c.req.Body != nil:
		_ = c.req.Body.Close()
	}
}

package feign

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/attempt"
	"github.com/retry/retry/internal/exchange"
)

// A call is one request through all its attempts, for a Transport or a
// declarative client alike.
type call struct {
	settings *Transport
	schedule *schedule
	req      *http.Request

	// These are a declarative client's.
	client      *http.Client               // sends, in place of settings.Base
	receive     func(*http.Response) error // takes a success within its attempt, or nil
	decodeError func(*StatusError) error
	strict      bool // a redirect that is not followed is a failure

	allowed        bool   // the caller says that req may be sent again
	keyHeader, key string // the idempotency key that all attempts share
	generated      bool   // the key was made here, so a repeated call would have another
	unrepeatable   bool   // repeating the whole call could apply something twice

	tape      *tape // keeps a body that has no GetBody
	bodyTaken bool  // req.Body went to an attempt
	prev      error
	resp      *http.Response // the latest attempt's, while it is open
}

// response runs the call, and prefers a failed response to the error about it.
func (c *call) response() (*http.Response, error) {
	err := c.run()
	if err != nil && (c.resp == nil || wasCanceled(err)) {
		c.discard()
		return nil, err
	}
	return c.resp, nil
}

func wasCanceled(err error) bool {
	var gaveUp *retry.Error
	return errors.As(err, &gaveUp) && gaveUp.Outcome == attempt.Canceled
}

// run makes the attempts, and leaves the last response, if any, in c.resp.
func (c *call) run() error {
	c.begin()
	defer c.releaseBody()
	err := c.schedule.loop.Do(c.req.Context(), func(context.Context) error {
		c.discard()
		c.prev = c.attempt()
		return c.prev
	})
	if err == nil {
		return nil
	}
	if urgent, ok := err.(*urgentError); ok { //nolint:errorlint // only this call's own wrapper comes off
		err = urgent.error
	}
	if c.unrepeatable && !retry.IsPermanent(err) {
		err = exchange.Unsafe(err, "the request may have been applied")
	}
	if _, says := err.(interface{ Timeout() bool }); !says && isTimeout(err) {
		err = &timeoutError{err}
	}
	return err
}

func (c *call) attempt() (err error) {
	ctx, cancel := c.req.Context(), context.CancelFunc(nil)
	if c.schedule.given.AttemptTimeout() > 0 {
		ctx, cancel = c.schedule.given.AttemptContext(ctx)
		defer func() {
			if c.resp == nil {
				cancel()
			}
		}()
	}
	req, err := c.nextRequest(ctx)
	if err != nil {
		return err
	}
	risky := !c.allowed && !exchange.Repeatable(req)
	var tracker *exchange.Tracker
	if risky || c.generated {
		req, tracker = exchange.Track(req)
	}

	resp, err := c.send(req) //nolint:bodyclose // accept takes it over
	fate := exchange.Untouched
	if tracker != nil {
		fate = tracker.Fate(resp, err)
	}
	if err == nil {
		if c.client == nil && req != c.req {
			// http.Client quotes this request in errors, so it must not be
			// the one that BeforeAttempt signed.
			resp.Request = c.req
		}
		if err = c.accept(resp, cancel); err == nil {
			return nil
		}
	}
	return c.judge(err, risky, fate)
}

func (c *call) send(req *http.Request) (*http.Response, error) {
	if c.client != nil {
		resp, err := c.client.Do(req)
		if err != nil {
			return nil, exchange.Scrub(err, c.req.URL)
		}
		return resp, nil
	}
	base := c.settings.Base
	if base == nil {
		base = http.DefaultTransport
	}
	resp, err := base.RoundTrip(req)
	switch {
	case err != nil:
		return nil, err
	case resp == nil:
		return nil, fmt.Errorf("feign: %T returned neither a response nor an error", base)
	case resp.Body == nil:
		resp.Body = http.NoBody
	}
	return resp, nil
}

// accept takes a response, and returns the failure that it stands for, if any.
// cancel, if not nil, ends the attempt.
func (c *call) accept(resp *http.Response, cancel context.CancelFunc) error {
	failed := resp.StatusCode >= 400 || c.strict && resp.StatusCode/100 != 2
	if !failed && c.receive != nil {
		return c.receive(resp)
	}
	if cancel != nil {
		cancelOnClose(resp, cancel)
	}
	c.resp = resp
	if !failed {
		return nil
	}
	status := &StatusError{
		Method:     cmp.Or(c.req.Method, http.MethodGet),
		URL:        exchange.Address(c.req.URL),
		StatusCode: resp.StatusCode,
		Header:     resp.Header,
		Body:       peek(resp),
	}
	if c.decodeError != nil {
		if err := c.decodeError(status); err != nil {
			return &decodedError{err, status}
		}
	}
	return status
}

// judge marks an attempt's failure with all that the policy cannot know:
// whether the request is safe to send again, and when the server wants it.
func (c *call) judge(err error, risky bool, fate exchange.Fate) error {
	var hint time.Duration
	if c.resp != nil {
		if hint = exchange.RetryAfter(c.resp.Header, c.schedule.given.Clock().Now()); hint > 0 {
			err = retry.After(err, hint)
		}
	}
	c.unrepeatable = c.unrepeatable || fate == exchange.Uncertain

	if obstacle := c.obstacle(risky, fate); obstacle != "" {
		if fate == exchange.Uncertain || c.schedule.retries(err) {
			return exchange.Unsafe(err, obstacle)
		}
		// An outer policy may well start over after a 409 that this one rejects.
		return final(err)
	}
	var unusable *unusableError
	if errors.As(err, &unusable) || hint > 0 && hint > cmp.Or(c.settings.MaxRetryAfter, defaultMaxRetryAfter) {
		return final(err)
	}
	if deadline, ok := c.req.Context().Deadline(); ok && hint > 0 {
		return &urgentError{err, time.Until(deadline)}
	}
	return err
}

// obstacle says why the request cannot be sent again, or is empty.
func (c *call) obstacle(risky bool, fate exchange.Fate) string {
	switch {
	case risky && fate != exchange.Untouched:
		return exchange.MayBeApplied(c.req)
	case c.tape != nil && !c.tape.hold():
		return "the request's body has no GetBody, and is over 1 MiB or could not be read"
	}
	return ""
}

// discard closes the latest response. peek has drained it, as far as is worthwhile.
func (c *call) discard() {
	if c.resp != nil {
		_ = c.resp.Body.Close()
		c.resp = nil
	}
}

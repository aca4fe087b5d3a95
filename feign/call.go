package feign

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"reflect"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/attempt"
	"github.com/retry/retry/internal/driver"
	"github.com/retry/retry/internal/exchange"
)

// A call is one request through all its attempts, for a Transport or a
// declarative client alike.
type call struct {
	settings *Transport
	policy   *driver.Policy
	loop     driver.Call
	req      *http.Request

	// These are a declarative client's.
	method   *method
	target   target        // the base URL that req names
	download *download     // the one that this call resumes, or nil
	value    reflect.Value // the result, once it has been read

	allowed        bool   // the caller says that req may be sent again
	keyHeader, key string // the idempotency key that all attempts share
	generated      bool   // the key was made here, so a repeated call would have another
	mayBeApplied   bool   // by some attempt so far
	unrepeatable   bool   // repeating the whole call could apply something twice
	unauthorized   bool   // some attempt was answered with 401

	replay    *replayBuffer  // keeps a body that has no GetBody
	bodyTaken bool           // req.Body went to an attempt
	prev      error          // the latest attempt's failure
	obstacle  string         // why this call cannot retry, though a new call could
	resp      *http.Response // the latest attempt's, while it is open
	unread    *StatusError   // the error for resp, until its Body is filled in

	named *url.URL // the latest URL that an error has named
	name  string   // and its text there
}

// begin settles what all attempts share. policy applies unless the request's
// context has one.
func (c *call) begin(policy *retry.Policy) {
	c.policy = driver.Of(cmp.Or(policyIn(c.req.Context()), policy, retry.Default()))
	c.loop.Init(c.policy, driver.Options{Filter: transientFilter, MaxHint: c.settings.maxRetryAfter()})
	c.examineRequest()
}

// run makes the attempts, and leaves the last response, if any, in c.resp.
func (c *call) run() error {
	defer c.releaseBody()
	defer c.loop.Abandon()
	for {
		if outcome, _, err := c.try(); outcome != attempt.Retrying {
			return c.conclude(err)
		}
		c.loop.Wait(c.req.Context())
	}
}

// runAsync is like run, but returns at once, and holds no goroutine while it waits.
func (c *call) runAsync(done func(error)) {
	try := func() (d driver.Decision) {
		d.Outcome, d.Delay, d.Err = c.try()
		return d
	}
	c.loop.Go(c.req.Context(), try, func(err error) {
		c.releaseBody()
		done(c.conclude(err))
	})
}

// try makes one attempt, unless a dependency holds it, and returns the policy's
// decision. That comes as three values, since copying a Decision slows every success.
func (c *call) try() (attempt.Outcome, time.Duration, error) {
	c.chooseBaseURL()
	if c.policy.Dependency == nil {
		c.loop.SetDependency(c.settings.dependencyOf(c.req.URL))
	}
	ctx := c.req.Context()
	var verdict driver.Verdict
	if attemptCtx, cancel, ok := c.loop.Start(ctx); ok {
		c.discard()
		verdict, c.prev = c.attempt(attemptCtx, cancel)
	}
	d := c.loop.Finish(ctx, c.prev, verdict)

	switch {
	case c.unread != nil && d.Outcome == attempt.Retrying:
		c.unread.Body = c.settings.watchdog.drain(c.resp)
	case c.unread != nil:
		c.unread.Body = peek(c.resp)
	}
	c.unread = nil
	if c.obstacle != "" && d.Retryable {
		d.Err = exchange.NotResent(d.Err, c.obstacle)
	}
	return d.Outcome, d.Delay, d.Err
}

// conclude returns the call's error as policies around the call must see it.
func (c *call) conclude(err error) error {
	if err == nil {
		if c.unrepeatable && c.resp != nil {
			markReadErrors(c.resp)
		}
		return nil
	}
	if c.unrepeatable && !retry.IsPermanent(err) {
		err = exchange.Unsafe(err, mayBeApplied)
	}
	if _, says := err.(interface{ Timeout() bool }); !says && exchange.IsTimeout(err) {
		err = &timeoutError{err}
	}
	return err
}

// response returns the results of a call that ended with err, for a caller who
// reads the status itself. If there is a failed response, it gets that and no error.
func (c *call) response(err error) (*http.Response, error) {
	if err == nil {
		return c.resp, nil
	}
	if c.resp == nil || wasCanceled(err) || isPanic(err) || c.passesForRefusal(err) {
		c.discard()
		return nil, err
	}
	if c.unrepeatable {
		markReadErrors(c.resp)
	}
	return c.resp, nil
}

// passesForRefusal reports whether the last response would tell the caller that
// nothing was applied, when an earlier attempt may have been.
func (c *call) passesForRefusal(err error) bool {
	turnedAway := exchange.DeliveryOf(c.resp, nil) == exchange.Untouched
	return errors.Is(err, ErrInProgress) || turnedAway && c.unrepeatable && c.keyEndsWithCall()
}

func wasCanceled(err error) bool {
	var gaveUp *retry.Error
	return errors.As(err, &gaveUp) && gaveUp.Outcome == attempt.Canceled
}

func isPanic(err error) bool {
	var panicked *retry.PanicError
	return errors.As(err, &panicked)
}

// discard closes the latest response, which has been drained as far as is worthwhile.
func (c *call) discard() {
	if c.resp != nil {
		_ = c.resp.Body.Close()
		c.resp = nil
	}
}

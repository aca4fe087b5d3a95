package connector

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/benbjohnson/clock"

	"github.com/retry/retry"
	"github.com/retry/retry/attempt"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/camunda"
	"github.com/retry/retry/feign"
	"github.com/retry/retry/internal/durations"
	"github.com/retry/retry/internal/exchange"
	"github.com/retry/retry/rules"
)

const (
	httpID = "http-connector"

	maxHint      = 24 * time.Hour
	maxErrorBody = 64 << 10
)

var (
	transient     = feign.Transient()
	singleAttempt = retry.New(rules.MaxAttempts(1), backoff.None())
)

// RegisterHTTP makes worker serve the connector "http-connector", which calls
// the origins that [AllowOrigins] lists, and no others.
//
// Its inputs are url, method, and optionally headers, payload and
// useIdempotencyKey. Its outputs are statusCode, response and headers.
//
// Any status is a result for the model to judge, but for those of
// [feign.Transient]. A failure goes back to the engine, to be retried as the
// policy and any Retry-After say. If the request may have been applied and is
// not safe to resend, as package feign defines that, it is an incident, even if
// the worker died. So is a failure that no retry mends, such as a bad input or
// certificate, and a Retry-After of over a day.
func RegisterHTTP(worker *camunda.Worker, options ...HTTPOption) error {
	c, err := newHTTPConnector(options)
	if err != nil {
		return fmt.Errorf("connector %q: %w", httpID, err)
	}
	return Register(worker, httpID, c.call, c.topicOptions...)
}

type httpConnector struct {
	allowed         map[string]bool
	credentials     map[string][]func(*http.Request) error
	client          http.Client
	traces          exchange.TraceHistory
	timeout         time.Duration
	maxResponseSize int64
	topicOptions    []camunda.TopicOption
}

// call makes one attempt. The engine does the waiting between them.
func (c *httpConnector) call(ctx context.Context, in httpInput) (httpOutput, error) {
	if _, bounded := ctx.Deadline(); !bounded {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.timeout)
		defer cancel()
	}
	req, err := in.request(ctx, Task(ctx).ID)
	if err != nil {
		return httpOutput{}, err
	}
	g := &gate{connector: c, ctx: ctx, header: req.Header}
	if err := g.admit(req); err != nil {
		return httpOutput{}, err
	}
	client := c.client
	client.CheckRedirect = g.redirect
	tracker := &exchange.Tracker{Base: client.Transport, History: &c.traces}
	if !exchange.Repeatable(req) {
		if err := Task(ctx).AtMostOnce(ctx); err != nil {
			return httpOutput{}, err
		}
		client.Transport = tracker
	}

	req, sends := exchange.CountSends(req.WithContext(feign.UsePolicy(ctx, singleAttempt)))
	resp, err := client.Do(req) //nolint:bodyclose // receive closes it, and with an error the client has
	var body []byte
	if err != nil {
		err = exchange.Scrub(err, req.URL)
	} else {
		body, err = c.receive(req, resp, sends.Unanswered() || failedBefore(Task(ctx)))
	}
	switch {
	case err == nil:
		return outputOf(resp, body, g.secrets), nil
	case tracker.Delivery != exchange.Untouched:
		return httpOutput{}, exchange.Unsafe(err, exchange.MayBeApplied(req)+"; check at the service before you retry this task")
	}
	return httpOutput{}, repeatableFailure(req, exchange.Auxiliary(err))
}

// receive returns the body of a response that is a result. repeat says that the
// service may have seen the request before.
func (c *httpConnector) receive(req *http.Request, resp *http.Response, repeat bool) ([]byte, error) {
	status := &feign.StatusError{Method: req.Method, URL: exchange.Address(req.URL), StatusCode: resp.StatusCode, Header: resp.Header}
	if exchange.IsTransientStatus(resp.StatusCode) {
		status.Body, _ = exchange.ReadBody(resp, maxErrorBody) // for rules; the status is the failure either way
		return nil, withHint(status, resp)
	}
	body, err := exchange.ReadBody(resp, c.maxResponseSize)
	if errors.Is(err, exchange.ErrTooLarge) {
		err = retry.Permanent(fmt.Errorf("%w; the worker can raise it with connector.WithMaxResponseSize", err))
	}
	if err != nil {
		return nil, fmt.Errorf("%v: reading the response: %w", status, err) //nolint:errorlint // the status is not what failed
	}
	if exchange.ReliesOnKey(req) && hidesEarlierRequest(resp, body, repeat) {
		status.Body = body[:min(len(body), maxErrorBody)]
		return nil, withHint(exchange.InProgress(status), resp)
	}
	return body, nil
}

// hidesEarlierRequest reports whether resp would pass for a refusal, though an earlier
// request with its key may have been applied. A service checks credentials before keys.
func hidesEarlierRequest(resp *http.Response, body []byte, repeat bool) bool {
	if resp.StatusCode == http.StatusConflict {
		return repeat || exchange.KeyInUse(resp.Header, body)
	}
	return repeat && resp.StatusCode == http.StatusUnauthorized
}

// failedBefore looks at both, since an operator's retry can set the attempt back to 1.
func failedBefore(task *camunda.Task) bool { return task.Attempt > 1 || task.PreviousError != "" }

// withHint marks err with the wait that resp asks for.
func withHint(err error, resp *http.Response) error {
	hint := exchange.RetryAfter(resp, clock.New())
	if hint > maxHint {
		return retry.Permanent(fmt.Errorf("%w, with a Retry-After of %s, which is over a day", err, durations.Format(hint)))
	}
	return retry.After(err, hint)
}

// repeatableFailure prepares for the engine the failure of a request that may be sent again.
func repeatableFailure(req *http.Request, err error) error {
	var unauthorized *credentialsError
	switch {
	case transient.Matches(attempt.Failure{Err: err}):
		if exchange.ReliesOnKey(req) {
			return fmt.Errorf("%w; retry this task only while the service remembers its idempotency key, "+
				"which is often for a day, and after that check at the service first", err)
		}
		return fmt.Errorf("%w; it is safe to retry this task once the service is back", err)
	case req.Context().Err() != nil, errors.As(err, &unauthorized):
		// The worker knows what an interruption means, and authorize what its error does.
		return err
	case exchange.IsLasting(err), errors.Is(err, exchange.ErrRedirectLoop), errors.Is(err, exchange.ErrBadLocation):
		return retry.Permanent(err)
	}
	return err // of middleware, say, which is for the policy to judge
}

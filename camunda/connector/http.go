package connector

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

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
// [feign.Transient]. A transient failure goes back to the engine, to be retried
// as the policy and any Retry-After say. If the request may have been applied
// and is not safe to resend, as package feign defines that, it is an incident,
// even if the worker died. So is any other failure, and a Retry-After of over a day.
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
	if !exchange.Repeatable(req) {
		if err := Task(ctx).AtMostOnce(ctx); err != nil {
			return httpOutput{}, err
		}
	}
	client := c.client
	client.CheckRedirect = g.redirect

	req, tracker := exchange.Track(req.WithContext(feign.UsePolicy(ctx, singleAttempt)))
	resp, err := client.Do(req) //nolint:bodyclose // receive closes it, and with an error the client has
	if err != nil {
		return httpOutput{}, verdict(req, tracker.Fate(nil, err), exchange.Scrub(err, req.URL))
	}
	body, err := c.receive(req, resp)
	if err != nil {
		return httpOutput{}, verdict(req, tracker.Fate(resp, nil), err)
	}
	return outputOf(resp, body, g.secrets), nil
}

// receive returns the body of a response that is a result.
func (c *httpConnector) receive(req *http.Request, resp *http.Response) ([]byte, error) {
	status := &feign.StatusError{Method: req.Method, URL: exchange.Address(req.URL), StatusCode: resp.StatusCode, Header: resp.Header}
	if isTransient(status) {
		status.Body, _ = exchange.ReadBody(resp, maxErrorBody) // for rules; the status is the failure either way
		return nil, retry.After(status, exchange.RetryAfter(resp.Header, time.Now()))
	}
	body, err := exchange.ReadBody(resp, c.maxResponseSize)
	if errors.Is(err, exchange.ErrTooLarge) {
		err = fmt.Errorf("%w; the worker can raise it with connector.WithMaxResponseSize", err)
	}
	if err != nil {
		return nil, fmt.Errorf("%v: reading the response: %w", status, err) //nolint:errorlint // the status is not what failed
	}
	return body, nil
}

// verdict marks err as permanent, unless the engine should have the request sent again.
func verdict(req *http.Request, fate exchange.Fate, err error) error {
	var unauthorized *credentialsError
	switch hint := retry.Hint(err); {
	case fate != exchange.Untouched && !exchange.Repeatable(req):
		return exchange.Unsafe(err, exchange.MayBeApplied(req)+"; check at the service before you retry this task")
	case hint > maxHint:
		return retry.Permanent(fmt.Errorf("%w, with a Retry-After of %s, which is over a day; retry this task then", err, durations.Format(hint)))
	case isTransient(err):
		return fmt.Errorf("%w; it is safe to retry this task once the service is back", err)
	case req.Context().Err() != nil, errors.As(err, &unauthorized):
		// The worker knows what an interruption means, and authorize what its error does.
		return err
	}
	return retry.Permanent(err)
}

func isTransient(err error) bool { return transient.Matches(attempt.Failure{Err: err}) }

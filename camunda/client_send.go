package camunda

import (
	"context"
	"net/http"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/internal/enginerest"
	"github.com/retry/retry/internal/exchange"
	"github.com/retry/retry/rules"
)

// ErrUnsafeToResend is in the error of a [Client] if the engine may have acted on the request, as when the answer was
// lost. Such an error is [retry.Permanent], so a handler that returns it raises an incident. It is the same value as
// feign.ErrUnsafeToResend.
var ErrUnsafeToResend = exchange.ErrUnsafe

// resending applies only to requests that left the engine as it was, since all others fail permanently.
var resending = retry.New(
	rules.MaxAttempts(7).And(rules.MaxTimeElapsed(10*time.Second)).And(rules.If(func(err error) bool {
		kind := enginerest.KindOf(err)
		return kind == enginerest.Conflict || kind == enginerest.Unavailable && !isWrongAddress(err)
	})),
	backoff.Exponential(50*time.Millisecond, 2*time.Second).EqualJitter(),
)

// send makes a request that carries the variables in scopes, and lets it take effect at most once.
func (c *Client) send(ctx context.Context, request func(context.Context) error, scopes ...map[string]enginerest.Value) error {
	policy := resending
	if _, bounded := ctx.Deadline(); !bounded {
		policy = policy.WithAttemptTimeout(requestTimeout)
	}
	return policy.Do(ctx, func(ctx context.Context) error {
		// An engine with another date format may read our Dates as other times, without a word.
		if hasDate(scopes) {
			if err := c.rest.SampleDate(ctx); err != nil {
				return err
			}
		}
		err := request(ctx)
		if err != nil && mayHaveActed(err) {
			return exchange.Unsafe(err, "the engine may have acted on the request; check there before you repeat it")
		}
		return err
	})
}

// mayHaveActed is false if the request was never sent, was turned away, or was rolled back.
func mayHaveActed(err error) bool {
	switch got := answer(err); {
	case got.Status == http.StatusTooManyRequests:
		return false
	case got.Status != 0 && got.Status < http.StatusMultipleChoices:
		return true // a success, in a form that a gateway may have changed
	case enginerest.KindOf(err) == enginerest.Storage:
		return true // the database may have failed after the commit
	}
	return mayHaveArrived(err)
}

func hasDate(scopes []map[string]enginerest.Value) bool {
	for _, scope := range scopes {
		for _, value := range scope {
			if value.Type == typeDate {
				return true
			}
		}
	}
	return false
}

package feign

import (
	"context"
	"net/http"

	"github.com/retry/retry/internal/exchange"
	"github.com/retry/retry/internal/hedging"
)

// mayHedge reports whether copies of req may be under way at once.
func (c *call) mayHedge(req *http.Request) bool {
	return c.settings.Hedge != nil && !c.isRisky(req) && c.replay == nil && req.Trailer == nil && req.Header.Get("Upgrade") == ""
}

// sendHedged is like send, but sends copies of a request that is slow to be answered.
func (c *call) sendHedged(first *http.Request, scope *scope) outcome {
	operation := c.req.URL.Host
	if c.method != nil {
		operation = c.method.name + " " + operation
	}
	shared := *c // each copy of the request works on its own copy of this
	try := func(ctx context.Context, n int) (out outcome, answered bool) {
		own := shared
		if n == 0 {
			own.send(first.WithContext(ctx), &out)
		} else if req, _, err := own.nextRequest(ctx); err == nil {
			own.send(req, &out)
		}
		if out.resp == nil {
			return out, false
		}
		// A refusal is no answer where another copy may have caused it.
		isRead := first.Method == http.MethodGet || first.Method == http.MethodHead
		status := out.resp.StatusCode
		return out, status < 400 || n == 0 && isRead && !exchange.IsTransientStatus(status)
	}
	othersApplied := false
	release := func(loser, _ outcome) {
		othersApplied = othersApplied || loser.delivery == exchange.Uncertain
		if loser.resp != nil {
			_ = loser.resp.Body.Close()
		}
	}
	out, cancel := hedging.Run(first.Context(), hedging.For(c.settings.Hedge, operation), try, release)
	scope.alsoCancel(cancel)
	if othersApplied {
		out.delivery = exchange.Uncertain
	}
	return out
}

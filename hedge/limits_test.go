package hedge_test

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/attempt"
	"github.com/retry/retry/feign"
	"github.com/retry/retry/hedge"
	"github.com/retry/retry/rules"
)

// tokens is a rate limiter that is never refilled.
type tokens chan struct{}

func (t tokens) Allow() bool {
	select {
	case t <- struct{}{}:
		return true
	default:
		return false
	}
}

func (t tokens) Wait(context.Context) error {
	if !t.Allow() {
		return errors.New("no token")
	}
	return nil
}

// waitOnly hides a limiter's Allow.
type waitOnly struct{ limiter tokens }

func (w waitOnly) Wait(ctx context.Context) error { return w.limiter.Wait(ctx) }

type roundTripper func(context.Context) (int, error)

func (op roundTripper) RoundTrip(req *http.Request) (*http.Response, error) {
	if _, err := op(req.Context()); err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody, Request: req}, nil
}

func limited(options ...retry.DependencyOption) *retry.Policy {
	return retry.Default().WithDependency(retry.NewDependency("shop", options...))
}

func TestHedgesKeepToStatedLimits(t *testing.T) {
	type operation = func(context.Context) (int, error)
	wrap := func(ctx context.Context, p *retry.Policy, h *hedge.Hedger, op operation) error {
		_, err := retry.DoValue(ctx, p, hedge.Wrap(h, op))
		return err
	}
	for way, call := range map[string]func(context.Context, *retry.Policy, *hedge.Hedger, operation) error{
		"Wrap": wrap,
		"under an outer policy": func(ctx context.Context, p *retry.Policy, h *hedge.Hedger, op operation) error {
			return p.Do(ctx, func(ctx context.Context) error { return wrap(ctx, limited(retry.MaxInFlight(9)), h, op) })
		},
		"HTTP": func(ctx context.Context, p *retry.Policy, h *hedge.Hedger, op operation) error {
			req, _ := http.NewRequestWithContext(ctx, http.MethodGet, "http://shop.test", nil)
			resp, err := (&feign.Transport{Base: roundTripper(op), Policy: p, Hedge: h}).RoundTrip(req)
			if err != nil {
				return err
			}
			return resp.Body.Close()
		},
	} {
		for name, c := range map[string]struct {
			limit    func() retry.DependencyOption
			requests int32
		}{
			"one slot":        {func() retry.DependencyOption { return retry.MaxInFlight(1) }, 1},
			"two slots":       {func() retry.DependencyOption { return retry.MaxInFlight(2) }, 2},
			"slots to spare":  {func() retry.DependencyOption { return retry.MaxInFlight(9) }, 4},
			"three tokens":    {func() retry.DependencyOption { return retry.PacedBy(make(tokens, 3)) }, 3},
			"no Allow method": {func() retry.DependencyOption { return retry.PacedBy(waitOnly{make(tokens, 9)}) }, 1},
		} {
			t.Run(way+"/"+name, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					s := &script{replies: []reply{{time.Second, nil}, {hangs, nil}, {hangs, nil}, {hangs, nil}}}
					require.NoError(t, call(t.Context(), limited(c.limit()), hedge.New(hedge.WithDelay(ms), hedge.WithMaxHedges(3)), s.run))
					assert.Equal(t, c.requests, s.started.Load())
				})
			})
		}
	}
}

func TestAHedgeGivesBackItsSlotAndLendsItToInnerCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := limited(retry.MaxInFlight(2))
		for range 3 {
			s := &script{replies: []reply{{hangs, nil}, {ms, nil}}}
			inner := func(ctx context.Context) (int, error) { return retry.DoValue(ctx, p, s.run) }
			winner, err := retry.DoValue(t.Context(), p, hedge.Wrap(hedge.New(hedge.WithDelay(ms)), inner))
			require.NoError(t, err)
			assert.Equal(t, 1, winner)
		}
	})
}

func TestAHedgeGoesOnceASlotIsFree(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, began := limited(retry.MaxInFlight(2)), time.Now()
		go func() { _ = p.Do(t.Context(), func(ctx context.Context) error { return sleep(ctx, 30*ms) }) }()
		s := &script{replies: []reply{{hangs, nil}, {0, nil}}}
		_, err := retry.DoValue(t.Context(), p, hedge.Wrap(hedge.New(hedge.WithDelay(10*ms)), s.run))
		require.NoError(t, err)
		assert.Equal(t, 40*ms, time.Since(began).Round(ms), "refused after 10 and 20 ms, at no cost to the budget")
	})
}

func TestAProbeIsNotHedged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shop := retry.NewDependency("shop")
		p := retry.Default().Only(rules.MaxAttempts(1)).WithDependency(shop)
		for range 50 {
			_ = p.Do(t.Context(), func(context.Context) error { return errFirst })
		}
		require.Equal(t, attempt.Down, shop.Status().Health)
		time.Sleep(time.Minute)
		s := &script{replies: []reply{{time.Second, nil}, {0, nil}}}
		_, err := retry.DoValue(t.Context(), p, hedge.Wrap(hedge.New(hedge.WithDelay(ms)), s.run))
		require.NoError(t, err)
		assert.EqualValues(t, 1, s.started.Load())
	})
}

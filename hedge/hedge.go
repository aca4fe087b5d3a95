// Package hedge cuts the tail of an operation's latency: when an attempt is
// slower than nearly all before it, a second one starts beside it, and the
// first success wins.
//
//	h := hedge.New()
//	user, err := retry.DoValue(ctx, policy, hedge.Wrap(h, fetch))
//
// Hedge only what is safe to run twice at once. Packages feign and grpcretry
// take a [Hedger] too, and use it only for requests that are safe to resend.
package hedge

import (
	"context"
	"io"
	"reflect"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/argument"
	"github.com/retry/retry/internal/hedging"
)

// A Hedger decides when a call is hedged. It learns from the calls that it
// sees, so make one for each operation, and keep it. It is safe for concurrent
// use, and holds no goroutine between calls.
type Hedger struct{ hedger }

type hedger = hedging.Hedger

// New returns a hedger. Without options, it hedges a call once, at about the
// 95th percentile of the last 500 successes, and not before it has seen 20.
// Ten successes earn one hedge. When calls stop succeeding, it stops hedging.
func New(options ...Option) *Hedger {
	var settings hedging.Settings
	for _, option := range options {
		argument.Given("hedge.New", "each option", option.apply != nil)
		option.apply(&settings)
	}
	h := new(Hedger)
	hedging.Configure(&h.hedger, settings)
	return h
}

// An Option changes a default of [New].
type Option struct{ apply func(*hedging.Settings) }

// WithDelay hedges after d, in place of a learned delay. It panics unless d is
// positive.
func WithDelay(d time.Duration) Option {
	argument.AtLeast("hedge.WithDelay", "d", d, 1)
	return Option{func(s *hedging.Settings) { s.Delay = d }}
}

// WithMaxHedges allows a call n hedges in place of one, each a delay after the
// one before. It panics unless n is from 1 to 100.
func WithMaxHedges(n int) Option {
	argument.AtLeast("hedge.WithMaxHedges", "n", n, 1)
	argument.AtMost("hedge.WithMaxHedges", "n", n, 100)
	return Option{func(s *hedging.Settings) { s.MaxHedges = n }}
}

// WithExtraLoad allows share hedges for each successful call, in place of 0.1.
// A learned delay uses up to two thirds of them, and keeps the rest for calls
// that hang. It panics unless share is from 0.001 to 1.
func WithExtraLoad(share float64) Option {
	argument.AtLeast("hedge.WithExtraLoad", "share", share, 0.001)
	argument.AtMost("hedge.WithExtraLoad", "share", share, 1)
	return Option{func(s *hedging.Settings) { s.Share = share }}
}

// Wrap returns op with hedging. A call of it returns the first success or, if
// every attempt fails, the first attempt's result. It does not retry: a failure
// starts no hedge, and only waits for those that are running. A
// [retry.Permanent] error of the first attempt does not wait even for those.
//
// Under a policy with a [retry.Dependency], a hedge is sent only if the dependency
// is healthy, and has a turn free under its known limits.
//
// The losers are canceled, and the call returns when they have, so op must
// return soon after its context ends. The winner's context ends with the call.
// If a loser succeeded too, and its value is an [io.Closer] other than the
// winner's, it is closed.
//
// A panic in op reaches the caller, as a [*retry.PanicError] if it was in a hedge.
func Wrap[T any](h *Hedger, op func(context.Context) (T, error)) func(context.Context) (T, error) {
	argument.Given("hedge.Wrap", "h", h != nil)
	argument.Given("hedge.Wrap", "op", op != nil)
	attempt := func(ctx context.Context, n int) (retry.Result[T], bool) {
		value, err := op(ctx)
		// A hedge may be refused merely because the first attempt is under way.
		return retry.Result[T]{Value: value, Err: err}, err == nil || n == 0 && retry.IsPermanent(err)
	}
	release := closeLoser[T]
	return func(ctx context.Context) (T, error) {
		result, cancel := hedging.Run(ctx, &h.hedger, attempt, release)
		cancel()
		return result.Value, result.Err
	}
}

func closeLoser[T any](loser, winner retry.Result[T]) {
	closer, ok := any(loser.Value).(io.Closer)
	if !ok || loser.Err != nil {
		return
	}
	value := reflect.ValueOf(closer)
	isNil := value.Kind() == reflect.Pointer && value.IsNil()
	if isNil || value.Comparable() && any(closer) == any(winner.Value) {
		return
	}
	_ = closer.Close() // nobody is left to tell
}

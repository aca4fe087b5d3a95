package retrytest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	"pgregory.net/rapid"

	"github.com/retry/retry"
	"github.com/retry/retry/attempt"
	"github.com/retry/retry/internal/durations"
)

var commonErrors = []error{errors.New("some error"), context.DeadlineExceeded, io.ErrUnexpectedEOF}

// leastTook is the least time that each attempt of an endless script takes.
// Otherwise no time limit would end a policy that never waits.
const leastTook = time.Millisecond

func orCommon(errs []error) []error {
	if len(errs) == 0 {
		return commonErrors
	}
	return errs
}

// spans draws round durations from nothing to two days, mostly short ones.
var spans = func() *rapid.Generator[time.Duration] {
	units := rapid.SampledFrom([]time.Duration{time.Millisecond, time.Second, time.Minute, time.Hour})
	counts := rapid.IntRange(0, 48)
	return rapid.Custom(func(t *rapid.T) time.Duration {
		return durations.Times(units.Draw(t, "unit"), counts.Draw(t, "count"))
	})
}()

// Failures draws failures with one of errs, or with a common error if there are
// none, for properties of rules and backoffs. Numbers and waits reach their
// largest values.
func Failures(errs ...error) *rapid.Generator[attempt.Failure] {
	var (
		numbers = rapid.OneOf(rapid.IntRange(1, 10), rapid.IntRange(1, 200), rapid.IntMin(1))
		times   = rapid.OneOf(spans, rapid.Map(rapid.Int64Min(0), func(n int64) time.Duration { return time.Duration(n) }))
		// Multiplying spreads rapid's small numbers over all the bits.
		rands = rapid.OneOf(rapid.Map(rapid.Uint64(), func(n uint64) uint64 { return n * 0x9e3779b97f4a7c15 }), rapid.Just[uint64](math.MaxUint64))
		kinds = rapid.SampledFrom(orCommon(errs))
	)
	return rapid.Custom(func(t *rapid.T) attempt.Failure {
		return attempt.Failure{
			Number:    numbers.Draw(t, "Number"),
			Err:       kinds.Draw(t, "Err"),
			Elapsed:   times.Draw(t, "Elapsed"),
			PrevDelay: times.Draw(t, "PrevDelay"),
			Delay:     times.Draw(t, "Delay"),
			Rand:      rands.Draw(t, "Rand"),
		}
	})
}

// Scripts draws scripts for [Run] that fail with errs, or with common errors if
// there are none. Some attempts take time, and some errors are wrapped, hinted
// or permanent. A script ends in success, or goes on failing.
func Scripts(errs ...error) *rapid.Generator[Script] { return scripts(orCommon(errs), true) }

// A twist is how one reply differs from its script's usual failure.
type twist int

const (
	plain twist = iota
	slow
	hinted
	other
	wrapped
	permanent
)

// twists are weighted, so that most scripts last for some attempts.
var twists = rapid.SampledFrom([]twist{plain, plain, slow, hinted, plain, other, slow, wrapped, plain, hinted, permanent, plain})

func scripts(errs []error, mayGoOn bool) *rapid.Generator[Script] {
	kinds, lengths, goesOn := rapid.SampledFrom(errs), rapid.IntRange(0, 30), rapid.Bool()
	return rapid.Custom(func(t *rapid.T) Script {
		usual := kinds.Draw(t, "usual")
		replies := make([]Reply, lengths.Draw(t, "length"))
		for i := range replies {
			reply := Reply{Err: usual}
			switch twists.Draw(t, "twist") {
			case plain:
			case slow:
				reply.Took = spans.Draw(t, "took")
			case hinted:
				reply.Err = retry.After(usual, spans.Draw(t, "hint"))
			case other:
				reply.Err = kinds.Draw(t, "other")
			case wrapped:
				reply.Err = fmt.Errorf("wrapped: %w", kinds.Draw(t, "other"))
			case permanent:
				reply.Err = retry.Permanent(usual)
			}
			replies[i] = reply
		}
		var rest Reply
		if mayGoOn && goesOn.Draw(t, "goes on") {
			rest = Reply{Err: usual, Took: max(spans.Draw(t, "took"), leastTook)}
		}
		return playThen(replies, rest)
	})
}

package backoff_test

import (
	"fmt"
	"io"
	"math"
	"math/big"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/retry/retry/attempt"
	"github.com/retry/retry/backoff"
	_ "github.com/retry/retry/internal/proptest"
	"github.com/retry/retry/retrytest"
	"github.com/retry/retry/rules"
)

const (
	s       = time.Second
	longest = time.Duration(math.MaxInt64)
)

func TestSchedules(t *testing.T) {
	for _, c := range []struct {
		backoff backoff.Backoff
		text    string
		want    []time.Duration
	}{
		{backoff.None(), "no time", []time.Duration{0, 0}},
		{backoff.Fixed(s), "1s", []time.Duration{s, s}},
		{backoff.Linear(s), "1s longer each time", []time.Duration{s, 2 * s, 3 * s}},
		{backoff.Fibonacci(s), "1s times the Fibonacci numbers", []time.Duration{s, s, 2 * s, 3 * s, 5 * s, 8 * s}},
		{backoff.Exponential(s, 5*s), "1s doubling to 5s", []time.Duration{s, 2 * s, 4 * s, 5 * s, 5 * s}},
		{backoff.ExponentialBy(4, s/2, 20*s), "500ms growing 4x to 20s", []time.Duration{s / 2, 2 * s, 8 * s, 20 * s}},
		{backoff.Sequence(s, 9*s, 2*s), "1s then 9s then 2s", []time.Duration{s, 9 * s, 2 * s, 2 * s}},
		{backoff.Linear(s).Plus(backoff.Fixed(s)).Cap(3 * s), "(1s longer each time plus 1s) capped at 3s", []time.Duration{2 * s, 3 * s, 3 * s}},
		{backoff.When(rules.MaxAttempts(2), backoff.None(), backoff.Fixed(s)), "no time up to 2 attempts, else 1s", []time.Duration{0, s}},
		{backoff.Func("backwards", func(attempt.Failure) time.Duration { return -s }), "backwards", []time.Duration{0}},
		{backoff.Fixed(s).Jitter(0), "1s with 0% jitter", []time.Duration{s}},
		{backoff.Fixed(0).FullJitter().EqualJitter(), "0s with full jitter with equal jitter", []time.Duration{0}},
		{backoff.Random(s, s), "1s to 1s at random", []time.Duration{s}},
	} {
		assert.Equal(t, c.text, c.backoff.String())
		for i, want := range c.want {
			assert.Equal(t, want, c.backoff.Delay(attempt.Failure{Number: i + 1, Rand: math.MaxUint64}), "%v after attempt %d", c.backoff, i+1)
		}
	}
}

func TestGrowthSaturates(t *testing.T) {
	for _, b := range []backoff.Backoff{backoff.Exponential(s, longest), backoff.ExponentialBy(1.1, 1, longest), backoff.Fibonacci(1), backoff.Linear(time.Hour)} {
		var prev time.Duration
		for number := 1; number < 1000; number++ {
			wait := b.Delay(attempt.Failure{Number: number})
			require.GreaterOrEqual(t, wait, prev, "%v after attempt %d", b, number)
			prev = wait
		}
		assert.Equal(t, longest, b.Delay(attempt.Failure{Number: math.MaxInt}), "%v", b)
	}
}

func TestPlusIsASaturatingSumWithNoneAsItsIdentity(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, b, c := retrytest.Backoffs().Draw(t, "a"), retrytest.Backoffs().Draw(t, "b"), retrytest.Backoffs().Draw(t, "c")
		f := retrytest.Failures().Draw(t, "failure")
		want := longest
		if sum := new(big.Int).Add(big.NewInt(int64(a.Delay(f))), big.NewInt(int64(b.Delay(f)))); sum.IsInt64() {
			want = time.Duration(sum.Int64())
		}
		require.Equal(t, want, a.Plus(b).Delay(f))
		require.Equal(t, want, b.Plus(a).Delay(f))
		require.Equal(t, a.Plus(b).Plus(c).Delay(f), a.Plus(b.Plus(c)).Delay(f))
		require.Equal(t, a.Delay(f), a.Plus(backoff.None()).Delay(f))
		require.Equal(t, a.Delay(f), backoff.None().Plus(a).Delay(f))
	})
}

func TestEveryBackoffKeepsToItsBounds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		lo := time.Duration(rapid.Int64Min(0).Draw(t, "lo"))
		hi := time.Duration(rapid.Int64Min(int64(lo)).Draw(t, "hi"))
		fraction := rapid.Float64Range(0, 1).Draw(t, "fraction")
		some := retrytest.Backoffs().Draw(t, "some")
		f := retrytest.Failures().Draw(t, "failure")
		within := func(b backoff.Backoff, least, most time.Duration) {
			require.GreaterOrEqual(t, b.Delay(f), least, "%v", b)
			require.LessOrEqual(t, b.Delay(f), most, "%v", b)
		}
		for _, b := range []backoff.Backoff{
			backoff.Exponential(lo, hi), backoff.ExponentialBy(1+9*fraction, lo, hi), backoff.Random(lo, hi), backoff.Decorrelated(lo, hi),
		} {
			within(b, lo, hi)
			within(b.Jitter(fraction), 0, hi)
		}
		within(backoff.Linear(lo), lo, longest)
		within(backoff.Fibonacci(lo), lo, longest)
		within(backoff.Fixed(hi).Jitter(fraction), 0, longest)
		within(some, 0, longest)
		within(some.FullJitter(), 0, some.Delay(f))
		within(some.EqualJitter(), some.Delay(f)/2, some.Delay(f))
		within(some.Jitter(fraction).Cap(hi), 0, hi)
		within(some.Cap(hi).Jitter(fraction).Jitter(fraction), 0, hi)
		within(backoff.When(rules.Always(), some.Cap(hi), backoff.Linear(s)).Jitter(fraction), 0, hi)

		low, high := f, f
		low.Rand, high.Rand = 0, math.MaxUint64
		within(some, some.Delay(low), some.Delay(high))
	})
}

func TestJitterIsEvenOverItsRange(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, c := range []struct {
		backoff backoff.Backoff
		lo, hi  time.Duration
	}{
		{backoff.Random(2*s, 6*s), 2 * s, 6 * s},
		{backoff.Fixed(4 * s).FullJitter(), 0, 4 * s},
		{backoff.Fixed(4 * s).EqualJitter(), 2 * s, 4 * s},
		{backoff.Fixed(4 * s).Jitter(0.25), 3 * s, 5 * s},
		{backoff.Exponential(s, 4*s).Jitter(0.25), 3 * s, 4 * s},
		{backoff.Decorrelated(s, time.Hour), s, 6 * s},
	} {
		var quarters [4]int
		for range 8000 {
			wait := c.backoff.Delay(attempt.Failure{Number: 9, PrevDelay: 2 * s, Rand: random.Uint64()})
			quarters[4*(wait-c.lo)/(c.hi-c.lo+1)]++
		}
		assert.InDeltaSlice(t, []int{2000, 2000, 2000, 2000}, quarters[:], 150, "%v", c.backoff)
	}
}

func TestSenselessArgumentsPanicWhereTheyAreGiven(t *testing.T) {
	for want, build := range map[string]func(){
		"backoff.Fixed: d is -1s, and must be at least 0s":             func() { backoff.Fixed(-s) },
		"backoff.Exponential: maximum is 1s, and must be at least 2s":  func() { backoff.Exponential(2*s, s) },
		"backoff.ExponentialBy: factor is NaN, and must be at least 1": func() { backoff.ExponentialBy(math.NaN(), s, s) },
		"backoff.Random: maximum is 0s, and must be at least 1s":       func() { backoff.Random(s, 0) },
		"backoff.Decorrelated: base is -1s, and must be at least 0s":   func() { backoff.Decorrelated(-s, s) },
		"backoff.Sequence: delays must not be nil or empty":            func() { backoff.Sequence() },
		"backoff.Jitter: fraction is 20, and must be at most 1":        func() { backoff.None().Jitter(20) },
		"backoff.Cap: d is -1s, and must be at least 0s":               func() { backoff.None().Cap(-s) },
	} {
		assert.PanicsWithValue(t, want, build)
	}
}

func ExampleWhen() {
	wait := backoff.When(rules.ErrorIn(io.EOF), backoff.Fixed(time.Minute), backoff.Exponential(time.Second, time.Minute))

	fmt.Println(wait)
	fmt.Println(wait.Delay(attempt.Failure{Number: 3, Err: io.EOF}))
	fmt.Println(wait.Delay(attempt.Failure{Number: 3, Err: io.ErrClosedPipe}))
	// Output:
	// 1m on "EOF", else 1s doubling to 1m
	// 1m0s
	// 4s
}

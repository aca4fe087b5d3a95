package retry_test

import (
	"context"
	"math/rand/v2"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/benbjohnson/clock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/attempt"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/internal/soak"
	"github.com/retry/retry/listeners"
	"github.com/retry/retry/rules"
)

func TestAsyncDeliversAnyPanicOnce(t *testing.T) {
	boom := func(f attempt.Failure) bool {
		if f.Number == 2 {
			panic(errFatal)
		}
		return true
	}
	for name, policy := range map[string]*retry.Policy{
		"rule":     thrice.Only(rules.Func("boom", boom)),
		"backoff":  retry.New(rules.Always(), backoff.When(rules.Func("boom", boom), backoff.Fixed(time.Second), backoff.None())),
		"listener": thrice.WithListener(func(_ context.Context, e listeners.Event) { boom(attempt.Failure{Number: e.Number}) }),
	} {
		synctest.Test(t, func(t *testing.T) {
			done := policy.DoAsync(t.Context(), failing(errBusy))
			var panicked *retry.PanicError
			require.ErrorAs(t, <-done, &panicked, name)
			assert.ErrorIs(t, panicked, errFatal)
			assert.Contains(t, string(panicked.Stack), "async_test.go")
			_, open := <-done
			assert.False(t, open)
		})
	}

	assert.EqualError(t, <-thrice.DoAsync(t.Context(), func(context.Context) error { panic("boom") }), "panic: boom")
	assert.EqualError(t, <-thrice.DoAsync(t.Context(), func(context.Context) error { runtime.Goexit(); return nil }), "panic: runtime.Goexit was called")

	result := <-retry.DoValueAsync(t.Context(), thrice.WithListener(func(context.Context, listeners.Event) { panic("boom") }),
		func(context.Context) (int, error) { return 1, nil })
	assert.Zero(t, result.Value)
	assert.EqualError(t, result.Err, "panic: boom")
}

func TestWaitingCallsHoldNoGoroutine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		before := runtime.NumGoroutine()
		for range 1000 {
			thrice.DoAsync(t.Context(), failing(errBusy))
		}
		synctest.Wait()
		assert.Less(t, runtime.NumGoroutine(), before+50)
	})
}

// watched is a context that counts what is registered on it.
type watched struct {
	context.Context
	registered atomic.Int64
}

func (w *watched) Value(any) any { return nil }

func (w *watched) AfterFunc(f func()) func() bool {
	w.registered.Add(1)
	stop := context.AfterFunc(w.Context, f)
	return func() bool { w.registered.Add(-1); return stop() }
}

func TestEveryExitReleasesItsTimerAndItsRegistration(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := &watched{Context: t.Context()}
		done := thrice.DoAsync(ctx, failing(errBusy))
		synctest.Wait()
		assert.EqualValues(t, 1, ctx.registered.Load())
		assert.Error(t, <-done)
		assert.Zero(t, ctx.registered.Load())

		mock := clock.NewMock()
		start := mock.Now()
		canceled, cancel := context.WithCancel(t.Context())
		done = thrice.WithClock(mock).DoAsync(canceled, failing(errBusy))
		synctest.Wait()
		cancel()
		assert.Error(t, <-done)
		assert.Equal(t, start, mock.WaitForAllTimers())
	})
}

// lateClock's timers fire although Stop reports success, as clock.Mock's can.
type lateClock struct{ clock.Clock }

func (c lateClock) AfterFunc(d time.Duration, f func()) *clock.Timer {
	c.Clock.AfterFunc(d, f)
	return c.Clock.AfterFunc(d, func() {})
}

func TestATimerThatFiresAfterItWasStoppedChangesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second/2)
		defer cancel()
		policy, events := recording(thrice.WithClock(lateClock{clock.New()}))
		assert.ErrorIs(t, <-policy.DoAsync(ctx, failing(errBusy)), context.DeadlineExceeded)
		time.Sleep(time.Hour)
		assert.Equal(t, []attempt.Outcome{attempt.Retrying, attempt.Canceled}, outcomes(*events))
	})
}

func TestAZeroWaitNeedsNoMoveOfAMockClock(t *testing.T) {
	eachDriver(t, func(t *testing.T, drive driver) {
		policy := retry.New(rules.MaxAttempts(3), backoff.Fixed(0)).WithClock(clock.NewMock())
		assert.ErrorIs(t, drive(policy, t.Context(), failing(errBusy)), retry.ErrExhausted)
	})
}

func TestDoAsyncOnAMockClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		mock := clock.NewMock()
		done := thrice.WithClock(mock).DoAsync(t.Context(), failing(errBusy))
		for range 2 {
			synctest.Wait() // until the timer is armed
			mock.Add(time.Second)
		}
		assert.ErrorIs(t, <-done, retry.ErrExhausted)
	})
}

func TestSoakAsyncCallsRacingTheirDeadlines(t *testing.T) {
	var attempts, heard atomic.Int64
	policy := retry.New(rules.MaxAttempts(5), backoff.Random(0, time.Millisecond)).
		WithAttemptTimeout(time.Hour).WithBudget(retry.NewBudget(1, 1000)).
		WithListener(func(_ context.Context, e listeners.Event) {
			if !e.DuringWait {
				heard.Add(1)
			}
		})
	random := rand.New(rand.NewPCG(1, 1))
	soak.Run(t, func() {
		var calls []<-chan error
		for range 500 {
			ctx, cancel := context.WithTimeout(t.Context(), time.Duration(random.Int64N(int64(4*time.Millisecond))))
			defer cancel()
			if random.IntN(2) == 0 {
				ctx = t.Context()
			}
			calls = append(calls, policy.DoAsync(ctx, func(context.Context) error {
				if attempts.Add(1)%3 == 0 {
					return nil
				}
				return errBusy
			}))
		}
		for _, done := range calls {
			if err := <-done; err != nil {
				require.ErrorAs(t, err, new(*retry.Error))
			}
			_, open := <-done
			require.False(t, open)
		}
		require.Equal(t, attempts.Load(), heard.Load())
	})
}

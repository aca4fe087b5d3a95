package retry_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/attempt"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/listeners"
	"github.com/retry/retry/retrytest"
	"github.com/retry/retry/rules"
)

func eachDriver(t *testing.T, test func(t *testing.T, drive driver)) {
	t.Helper()
	for name, drive := range inProcess {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { test(t, drive) })
		})
	}
}

func TestExhaustionKeepsTheLastErrorOnly(t *testing.T) {
	last := &fs.PathError{Op: "open", Path: "x", Err: errFatal}
	err := retrytest.Run(thrice, retrytest.Play(retrytest.Reply{Err: errBusy}, retrytest.Reply{Err: errBusy}, retrytest.Reply{Err: last})).Err

	assert.Equal(t, &retry.Error{Attempts: 3, Outcome: attempt.Exhausted, Err: last}, err)
	assert.EqualError(t, err, "retry: gave up after 3 attempts: open x: fatal")
	assert.ErrorIs(t, err, retry.ErrExhausted)
	assert.ErrorAs(t, err, new(*fs.PathError))
	assert.NotErrorIs(t, err, errBusy)
	assert.NotErrorIs(t, err, retry.ErrOverBudget)
}

func TestARejectedErrorComesBackItselfEvenAtALimit(t *testing.T) {
	trace := retrytest.Run(thrice.Only(rules.ErrorIn(errBusy)), retrytest.Play(retrytest.Reply{Err: errBusy}, retrytest.Reply{Err: errBusy}, retrytest.Reply{Err: errFatal}))
	assert.Same(t, errFatal, trace.Err)
	assert.Equal(t, attempt.Rejected, trace.Timeline[2].Outcome)
}

func TestEachFilterIsAskedOnceAnAttempt(t *testing.T) {
	asked := 0
	retrytest.Run(thrice.Only(rules.If(func(error) bool { asked++; return true })), retrytest.FailForever(errBusy))
	assert.Equal(t, 3, asked)
}

func TestATimeLimitGivesUpBeforeAWaitThatWouldOverrun(t *testing.T) {
	eachDriver(t, func(t *testing.T, drive driver) {
		start := time.Now()
		err := drive(retry.New(rules.MaxTimeElapsed(25*time.Second), backoff.Fixed(10*time.Second)), t.Context(), failing(errBusy))
		assert.ErrorIs(t, err, retry.ErrExhausted)
		assert.Equal(t, 20*time.Second, time.Since(start))
	})
}

func TestCancellingAWaitKeepsTheLastErrorAndTheCause(t *testing.T) {
	eachDriver(t, func(t *testing.T, drive driver) {
		errShutdown := errors.New("shutting down")
		ctx, cancel := context.WithCancelCause(t.Context())
		time.AfterFunc(1500*time.Millisecond, func() { cancel(errShutdown) })
		policy, events := recording(thrice)

		err := drive(policy, ctx, failing(errBusy))
		time.Sleep(time.Hour)
		assert.EqualError(t, err, "retry: shutting down after 2 attempts: busy")
		for _, want := range []error{errBusy, errShutdown, context.Canceled} {
			assert.ErrorIs(t, err, want)
		}
		assert.Equal(t, []listeners.Event{
			{Number: 1, Err: errBusy, Delay: time.Second, Outcome: attempt.Retrying},
			{Number: 2, Err: errBusy, Elapsed: time.Second, Delay: time.Second, Outcome: attempt.Retrying},
			{Number: 2, Err: errBusy, Elapsed: 1500 * time.Millisecond, Outcome: attempt.Canceled, DuringWait: true},
		}, *events)
	})
}

func TestTheEndOfTheContext(t *testing.T) {
	eachDriver(t, func(t *testing.T, drive driver) {
		during := func(result error) ([]attempt.Outcome, error) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			policy, events := recording(thrice)
			err := drive(policy, ctx, func(context.Context) error { cancel(); return result })
			return outcomes(*events), err
		}
		heard, err := during(nil)
		assert.Equal(t, []attempt.Outcome{attempt.Succeeded}, heard, "success wins")
		assert.NoError(t, err)

		heard, err = during(errBusy)
		assert.Equal(t, []attempt.Outcome{attempt.Canceled}, heard)
		assert.ErrorIs(t, err, errBusy)
		assert.ErrorIs(t, err, context.Canceled)

		ctx, cancel := context.WithTimeout(t.Context(), 0)
		defer cancel()
		policy, events := recording(thrice)
		err = drive(policy, ctx, func(context.Context) error { t.Error("the operation ran"); return nil })
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Empty(t, *events)
	})
}

func TestCancellingStopsALoopThatNeverWaits(t *testing.T) {
	eachDriver(t, func(t *testing.T, drive driver) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		policy, events := recording(retry.New(rules.Always(), backoff.None()).WithListener(func(context.Context, listeners.Event) { cancel() }))
		assert.ErrorIs(t, drive(policy, ctx, failing(errBusy)), errBusy)
		assert.Equal(t, []attempt.Outcome{attempt.Retrying, attempt.Canceled}, outcomes(*events))
	})
}

func TestAnAttemptsTimeoutIsAnOrdinaryFailure(t *testing.T) {
	eachDriver(t, func(t *testing.T, drive driver) {
		start := time.Now()
		err := drive(thrice.WithAttemptTimeout(time.Minute), t.Context(), func(ctx context.Context) error {
			<-ctx.Done()
			return ctx.Err()
		})
		assert.ErrorIs(t, err, retry.ErrExhausted)
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Equal(t, 3*time.Minute+2*time.Second, time.Since(start))
	})
}

func TestAPanicPassesThroughDoAndEndsTheAttemptsContext(t *testing.T) {
	var attemptCtx context.Context
	assert.PanicsWithValue(t, "boom", func() {
		_ = thrice.WithAttemptTimeout(time.Hour).Do(t.Context(), func(ctx context.Context) error {
			attemptCtx = ctx
			panic("boom")
		})
	})
	assert.ErrorIs(t, attemptCtx.Err(), context.Canceled)
}

func TestValuesComeOnlyFromTheAttemptThatSucceeds(t *testing.T) {
	policy := thrice.WithClock(retrytest.NewClock())
	succeedAt := func(n int) func(context.Context) (int, error) {
		calls := 0
		return func(context.Context) (int, error) {
			if calls++; calls < n {
				return calls, errBusy
			}
			return calls, nil
		}
	}
	value, err := retry.DoValue(t.Context(), policy, succeedAt(3))
	assert.Equal(t, retry.Result[int]{Value: 3}, retry.Result[int]{Value: value, Err: err})
	assert.Equal(t, retry.Result[int]{Value: 3}, <-retry.DoValueAsync(t.Context(), policy, succeedAt(3)))

	value, err = retry.DoValue(t.Context(), policy, succeedAt(4))
	assert.Zero(t, value)
	assert.Equal(t, retry.Result[int]{Err: err}, <-retry.DoValueAsync(t.Context(), policy, succeedAt(4)))
}

func TestConcurrentCallsShareNoCount(t *testing.T) {
	eachDriver(t, func(t *testing.T, drive driver) {
		var wg sync.WaitGroup
		for range 100 {
			wg.Go(func() {
				calls := 0
				_ = drive(thrice, t.Context(), func(context.Context) error { calls++; return errBusy })
				assert.Equal(t, 3, calls)
			})
		}
		wg.Wait()
	})
}

func TestPermanentStopsEveryLayerAndIsOtherwiseInvisible(t *testing.T) {
	inner := &fs.PathError{Op: "open", Path: "x", Err: errFatal}
	for _, marked := range []error{
		retry.Permanent(inner),
		fmt.Errorf("%w", retry.After(retry.Permanent(inner), time.Second)),
		errors.Join(retry.Permanent(inner)),
	} {
		calls := 0
		err := thrice.Do(t.Context(), func(ctx context.Context) error {
			return thrice.Do(ctx, func(context.Context) error { calls++; return marked })
		})
		assert.Equal(t, 1, calls)
		assert.Same(t, marked, err)
		assert.EqualError(t, err, inner.Error())
		assert.ErrorIs(t, err, errFatal)
		assert.ErrorAs(t, err, new(*fs.PathError))
		assert.True(t, retry.IsPermanent(err))
	}
	assert.NoError(t, retry.Permanent(nil))
	assert.NoError(t, retry.After(nil, time.Second))
}

func TestAHintIsAJitteredFloorThatRulesSee(t *testing.T) {
	hinted := retrytest.Fail(retry.After(errBusy, 30*time.Second), 1)
	perSecond := map[time.Duration]int{}
	for seed := range uint64(600) {
		perSecond[retrytest.Run(thrice.WithSeed(seed), hinted).Delays[0].Truncate(time.Second)/time.Second]++
	}
	require.Len(t, perSecond, 6)
	for second := time.Duration(30); second < 36; second++ {
		assert.InDelta(t, 100, perSecond[second], 35)
	}

	assert.Equal(t, []time.Duration{time.Hour}, retrytest.Run(retry.New(rules.Always(), backoff.Fixed(time.Hour)), hinted).Delays)
	trace := retrytest.Run(thrice.Only(rules.MaxTimeElapsed(29*time.Second)), hinted)
	assert.EqualError(t, trace.Err, "retry: gave up after 1 attempt: busy")
	assert.ErrorIs(t, trace.Err, errBusy)
	assert.Equal(t, 30*time.Second, retry.Hint(errors.Join(retry.After(errBusy, time.Second), trace.Err)))
}

func TestCallsThatNeedNoWaitAllocateNothing(t *testing.T) {
	ctx := t.Context()
	plain := retry.New(rules.MaxAttempts(100_000).And(rules.ErrorIn(errBusy)), backoff.None())
	for _, policy := range []*retry.Policy{
		plain,
		plain.Only(rules.MaxTimeElapsed(time.Hour)).WithBudget(retry.NewBudget(1, 1_000_000)).WithListener(func(context.Context, listeners.Event) {}),
	} {
		for _, failures := range []int{0, 3, 10_000} {
			calls := 0
			wrapped := retry.Wrap(policy, func(_ context.Context, n int) (int, error) {
				if calls++; calls <= n {
					return 0, errBusy
				}
				return calls, nil
			})
			assert.Zero(t, testing.AllocsPerRun(10, func() {
				calls = 0
				_, _ = wrapped(ctx, failures)
			}))
			assert.Equal(t, failures+1, calls)
		}
	}
}

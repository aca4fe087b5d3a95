package retry_test

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/attempt"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/internal/soak"
	"github.com/retry/retry/listeners"
	"github.com/retry/retry/rules"
)

var once = retry.New(rules.MaxAttempts(1), backoff.None())

// downDependency returns one that 20 failures have just tripped.
func downDependency(t *testing.T, options ...retry.DependencyOption) *retry.Dependency {
	dep := retry.NewDependency("payments", options...)
	for range 20 {
		require.Equal(t, attempt.Healthy, dep.Status().Health)
		_ = once.WithDependency(dep).Do(t.Context(), failing(errors.New("another call's error")))
	}
	require.Equal(t, attempt.Down, dep.Status().Health)
	return dep
}

func forbidden(t *testing.T) operation {
	return func(context.Context) error { t.Error("the attempt was sent"); return nil }
}

func TestAHeldCallSendsNothingAndKeepsItsSchedule(t *testing.T) {
	for name, drive := range inProcess {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				dep, start := downDependency(t), time.Now()
				never := rules.If(func(error) bool { t.Error("a filter saw a held attempt"); return false })
				policy, events := recording(retry.New(rules.MaxAttempts(3).And(never), backoff.Fixed(time.Millisecond)).WithDependency(dep))

				err := drive(policy, t.Context(), forbidden(t))
				assert.EqualError(t, err, `retry: gave up after 3 attempts: retry: held, as "payments" is down`)
				assert.ErrorIs(t, err, retry.ErrHeld)
				assert.ErrorIs(t, err, retry.ErrExhausted)
				assert.Equal(t, 2*time.Millisecond, time.Since(start))
				assert.Equal(t, []attempt.Outcome{attempt.Retrying, attempt.Retrying, attempt.Exhausted}, outcomes(*events))
				assert.True(t, (*events)[0].Held)

				status := dep.Status()
				assert.True(t, status.Since.Equal(start))
				assert.Equal(t, [2]uint64{20, 3}, [2]uint64{status.Sent, status.Held})
			})
		})
	}
}

func TestACallThatSentSomethingEndsWithItsOwnFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		policy := retry.New(rules.MaxAttempts(3), backoff.Fixed(time.Millisecond)).WithDependency(downDependency(t))
		time.Sleep(time.Second) // the first attempt is the probe
		err := policy.Do(t.Context(), failing(errBusy))
		assert.EqualError(t, err, "retry: gave up after 3 attempts: busy")
		assert.NotErrorIs(t, err, retry.ErrHeld, "that would promise that nothing was sent")
	})
}

func TestAHeldRetryKeepsToTheLastHint(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		policy, events := recording(retry.New(rules.MaxAttempts(3), backoff.None()).WithDependency(downDependency(t)))
		time.Sleep(time.Second)
		_ = policy.Do(t.Context(), failing(retry.After(errBusy, time.Millisecond)))
		require.True(t, (*events)[1].Held)
		assert.GreaterOrEqual(t, (*events)[1].Delay, time.Millisecond)
	})
}

func TestQuickFailuresInABurstAreNoOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dep := retry.NewDependency("payments")
		for i := range 1000 {
			once.WithDependency(dep).DoAsync(t.Context(), func(context.Context) error {
				if i%10 == 0 {
					return errBusy
				}
				time.Sleep(time.Second)
				return nil
			})
			synctest.Wait()
		}
		assert.Zero(t, dep.Status().Held)
		time.Sleep(time.Second)
	})
}

func TestAnOutageOfTimeoutsEndsInAnOverloadThatPasses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dep := retry.NewDependency("payments")
		policy, events := recording(once.WithDependency(dep))
		for range 20 {
			_ = policy.Do(t.Context(), failing(os.ErrDeadlineExceeded))
		}
		time.Sleep(5 * time.Second)
		for range 50 {
			require.NoError(t, policy.Do(t.Context(), failing(nil)))
		}
		var healths []attempt.Health
		for _, e := range *events {
			if e.Change != nil {
				healths = append(healths, e.Change.To)
			}
		}
		assert.Equal(t, []attempt.Health{attempt.Down, attempt.Overloaded, attempt.Healthy}, healths)
	})
}

func TestAttemptsThatNeverEndDoNotHoldTheRestForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dep := retry.NewDependency("payments")
		policy := once.WithDependency(dep)
		for range 20 {
			_ = policy.Do(t.Context(), failing(os.ErrDeadlineExceeded))
		}
		time.Sleep(5 * time.Second)
		require.NoError(t, policy.Do(t.Context(), failing(nil)))
		for range 10 {
			policy.DoAsync(t.Context(), func(ctx context.Context) error { <-ctx.Done(); return nil })
		}
		synctest.Wait()
		require.ErrorIs(t, policy.Do(t.Context(), forbidden(t)), retry.ErrHeld)

		for range 100 {
			time.Sleep(time.Second)
			_ = policy.Do(t.Context(), failing(nil))
		}
		assert.Equal(t, attempt.Healthy, dep.Status().Health)
	})
}

func TestAHeldStepCountsForNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		policy := thrice.WithDependency(downDependency(t))
		var state retry.State
		d := policy.Step(t.Context(), &state, forbidden(t))
		require.Equal(t, attempt.Retrying, d.Outcome)
		assert.True(t, d.Held)
		assert.ErrorIs(t, d.Err, retry.ErrHeld)
		assert.Zero(t, state)

		assert.False(t, policy.Lost(t.Context(), new(retry.State)).Held)

		err := stepping(t, state)(policy, t.Context(), failing(errBusy))
		assert.EqualError(t, err, "retry: gave up after 3 attempts: busy", "probes count, so doomed work still ends")
	})
}

func TestWhatCountsAgainstADependency(t *testing.T) {
	picky := retry.New(rules.MaxAttempts(1).And(rules.ErrorIn(errBusy)), backoff.None())
	hang := func(ctx context.Context) error { <-ctx.Done(); return errors.New("an error that hides its cause") }
	for name, c := range map[string]struct {
		policy *retry.Policy
		call   func(context.Context, *retry.Policy)
		counts bool
	}{
		"a retryable error":  {picky, func(ctx context.Context, p *retry.Policy) { _ = p.Do(ctx, failing(errBusy)) }, true},
		"a rejected error":   {picky, func(ctx context.Context, p *retry.Policy) { _ = p.Do(ctx, failing(errFatal)) }, false},
		"a permanent error":  {picky, func(ctx context.Context, p *retry.Policy) { _ = p.Do(ctx, failing(retry.Permanent(errBusy))) }, false},
		"an attempt timeout": {picky.WithAttemptTimeout(time.Second), func(ctx context.Context, p *retry.Policy) { _ = p.Do(ctx, hang) }, true},
		"a deadline": {picky, func(ctx context.Context, p *retry.Policy) {
			ctx, cancel := context.WithTimeout(ctx, time.Second)
			defer cancel()
			_ = p.Do(ctx, hang)
		}, true},
		"a cancel": {once, func(ctx context.Context, p *retry.Policy) {
			ctx, cancel := context.WithCancel(ctx)
			time.AfterFunc(time.Second, cancel)
			_ = p.Do(ctx, hang)
		}, false},
		"an inner policy that gave up": {retry.Default(), func(ctx context.Context, p *retry.Policy) {
			_ = p.Do(ctx, func(ctx context.Context) error { return once.Do(ctx, failing(errBusy)) })
		}, true},
		"a value that is not ready": {once, func(ctx context.Context, p *retry.Policy) {
			_, _ = retry.Until(ctx, p, func(context.Context) (int, error) { return 0, nil }, func(int) bool { return false })
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				dep := retry.NewDependency("payments")
				for range 30 {
					c.call(t.Context(), c.policy.WithDependency(dep))
				}
				assert.Equal(t, c.counts, dep.Status().Health == attempt.Down)
			})
		})
	}
}

func TestEachChangeIsLoggedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		logger := slog.New(slog.NewTextHandler(&log, nil))
		policy := once.WithDependency(retry.NewDependency("payments")).WithListener(listeners.Log(logger))
		for range 1000 {
			_ = policy.Do(t.Context(), failing(errBusy))
		}
		time.Sleep(time.Minute)
		for range 1000 {
			require.NoError(t, policy.Do(t.Context(), failing(nil)))
		}
		assert.Equal(t, 1, strings.Count(log.String(), `level=ERROR msg="dependency is down" dependency=payments health=down was=healthy`))
		assert.Equal(t, 1, strings.Count(log.String(), `level=INFO msg="dependency is healthy" dependency=payments health=healthy was=down`))
		assert.Equal(t, 2+20, strings.Count(log.String(), "\n"), "the other lines are the failures that were sent")
	})
}

func TestALoneCallerLosesNothing(t *testing.T) {
	quick := retry.New(rules.MaxAttempts(100), backoff.Fixed(time.Millisecond))
	for name, c := range map[string]struct {
		policy   *retry.Policy
		failures int
		err      error
	}{
		"each call is first told to wait": {retry.Default(), 1, retry.After(errBusy, time.Second)},
		"each call is told to wait twice": {retry.Default(), 2, retry.After(errBusy, time.Millisecond)},
		"each call needs ten attempts":    {quick, 9, errBusy},
		"each call needs all its 100":     {quick, 99, errBusy},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				policy := c.policy.WithDependency(retry.NewDependency("api"))
				for range 500 {
					sent := 0
					require.NoError(t, policy.Do(t.Context(), func(context.Context) error {
						if sent++; sent <= c.failures {
							return c.err
						}
						return nil
					}))
				}
			})
		})
	}
}

func TestACallWithNoLimitGetsThroughAnOutageWithoutSpinning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dep, back := downDependency(t), time.Now().Add(time.Hour)
		err := retry.New(rules.Always(), backoff.None()).WithDependency(dep).Do(t.Context(), func(context.Context) error {
			if time.Now().Before(back) {
				return errBusy
			}
			return nil
		})
		require.NoError(t, err)
		assert.LessOrEqual(t, time.Since(back), 500*time.Millisecond)
	})
}

func TestAHeldCallEndsUnderAnyRuleThatWouldEndIt(t *testing.T) {
	for _, rule := range []rules.Rule{
		rules.Func("early", func(f attempt.Failure) bool { return f.Number < 3 }),
		rules.MaxAttemptsOn(rules.ErrorIn(errBusy), 3),
	} {
		synctest.Test(t, func(t *testing.T) {
			err := retry.New(rule, backoff.None()).WithDependency(downDependency(t)).Do(t.Context(), failing(errBusy))
			assert.ErrorContains(t, err, "after 3 attempts", rule.String())
		})
	}
}

func TestACallInsideAnAttemptSharesItsTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dep := downDependency(t, retry.MaxInFlight(1))
		policy := once.WithDependency(dep)
		time.Sleep(5 * time.Second)
		d := policy.Step(t.Context(), new(retry.State), func(ctx context.Context) error { return policy.Do(ctx, failing(nil)) })
		require.NoError(t, d.Err)
		assert.Equal(t, attempt.Healthy, dep.Status().Health)
	})
}

func TestCallsInsideAnAttemptKeepToMaxInFlight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		policy, start := once.WithDependency(retry.NewDependency("search", retry.MaxInFlight(2))), time.Now()
		require.NoError(t, policy.Do(t.Context(), func(ctx context.Context) error {
			var calls sync.WaitGroup
			for range 10 {
				calls.Go(func() { _ = policy.Do(ctx, func(context.Context) error { time.Sleep(time.Second); return nil }) })
			}
			calls.Wait()
			return nil
		}))
		assert.Equal(t, 5*time.Second, time.Since(start))
	})
}

func TestMaxInFlightMakesAttemptsWaitTheirTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		policy := once.WithAttemptTimeout(2 * time.Second).WithDependency(retry.NewDependency("search", retry.MaxInFlight(4)))
		start := time.Now()
		var calls sync.WaitGroup
		for range 20 {
			calls.Go(func() {
				assert.NoError(t, policy.Do(t.Context(), func(ctx context.Context) error { time.Sleep(time.Second); return ctx.Err() }))
			})
		}
		synctest.Wait()
		impatient, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		assert.ErrorIs(t, policy.Do(impatient, forbidden(t)), context.DeadlineExceeded)
		calls.Wait()
		assert.Equal(t, 5*time.Second, time.Since(start))
	})
}

func TestAPanicGivesBackItsSlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		policy := once.WithDependency(retry.NewDependency("search", retry.MaxInFlight(1)))
		explode := func(context.Context) error { panic("boom") }
		assert.Panics(t, func() { _ = policy.Do(t.Context(), explode) })
		assert.Panics(t, func() { policy.Step(t.Context(), new(retry.State), explode) })
		assert.EqualError(t, <-policy.DoAsync(t.Context(), explode), "panic: boom")
		assert.NoError(t, policy.Do(t.Context(), failing(nil)))
	})
}

type pacer func(context.Context) error

func (p pacer) Wait(ctx context.Context) error { return p(ctx) }

func TestAPacerIsAskedOnlyForAttemptsThatWouldGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		turns, refusal := 0, error(nil)
		policy := once.WithDependency(downDependency(t, retry.MaxInFlight(1), retry.PacedBy(pacer(func(context.Context) error { turns++; return refusal }))))
		assert.ErrorIs(t, policy.Do(t.Context(), forbidden(t)), retry.ErrHeld)
		assert.Equal(t, 20, turns)

		time.Sleep(time.Minute)
		refusal = errFatal
		err := policy.Do(t.Context(), forbidden(t))
		assert.ErrorIs(t, err, retry.ErrHeld)
		assert.ErrorIs(t, err, errFatal)

		refusal = nil
		assert.NoError(t, policy.Do(t.Context(), failing(nil)))
	})
}

func TestAHealthyDependencyAllocatesNothing(t *testing.T) {
	policy, op := retry.Default().WithDependency(retry.NewDependency("payments")), failing(nil)
	assert.Zero(t, testing.AllocsPerRun(1000, func() { _ = policy.Do(t.Context(), op) }))
}

func TestSoakOfADependency(t *testing.T) {
	dep := retry.NewDependency("payments", retry.MaxInFlight(32))
	policy := retry.New(rules.MaxAttempts(3), backoff.Random(0, time.Millisecond)).WithAttemptTimeout(2 * time.Millisecond).WithDependency(dep)
	var sent atomic.Uint64
	round := 0
	soak.Run(t, func() {
		round++
		var results []<-chan error
		for range 200 {
			results = append(results, policy.DoAsync(t.Context(), func(ctx context.Context) error {
				sent.Add(1)
				switch phase := round / 20 % 4; {
				case phase == 1 || rand.N(20) == 0:
					return errBusy
				case phase == 3:
					<-ctx.Done()
					return ctx.Err()
				}
				return nil
			}))
		}
		for _, result := range results {
			if err := <-result; err != nil {
				assert.ErrorIs(t, err, retry.ErrExhausted)
			}
		}
	})
	assert.Equal(t, sent.Load(), dep.Status().Sent)
	assert.Eventually(t, func() bool {
		return policy.Do(t.Context(), failing(nil)) == nil && dep.Status().Health == attempt.Healthy
	}, time.Minute, time.Millisecond)
}

package retry_test

import (
	"context"
	"encoding/json"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/retry/retry"
	"github.com/retry/retry/attempt"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/retrytest"
	"github.com/retry/retry/rules"
)

func TestCanceledLeavesTheStateButPermanentIsFinal(t *testing.T) {
	var before retry.State
	thrice.Step(t.Context(), &before, failing(errBusy))
	interrupted := func(err error) (attempt.Outcome, retry.State) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		state := before
		d := thrice.Step(ctx, &state, func(context.Context) error { cancel(); return err })
		assert.Equal(t, attempt.Canceled, thrice.Step(ctx, &state, failing(nil)).Outcome, "an ended context runs nothing")
		return d.Outcome, state
	}
	outcome, state := interrupted(errBusy)
	assert.Equal(t, attempt.Canceled, outcome)
	assert.Equal(t, before, state)

	outcome, state = interrupted(retry.Permanent(errFatal))
	assert.Equal(t, attempt.Rejected, outcome)
	assert.Equal(t, 2, state.Attempts())
}

func TestStepIgnoresTheBudget(t *testing.T) {
	events, _ := play(stepping(t, retry.State{}), thrice.WithBudget(retry.NewBudget(0, 1)), retrytest.FailForever(errBusy))
	assert.Equal(t, []attempt.Outcome{attempt.Retrying, attempt.Retrying, attempt.Exhausted}, outcomes(events))
}

func TestALostAttemptCountsAndSkipsTheFilters(t *testing.T) {
	for _, policy := range []*retry.Policy{
		thrice.Only(rules.ErrorIn(errBusy)),
		thrice.StopOn(rules.Always()),
		retry.New(rules.MaxAttempts(3).Or(rules.ErrorIn(errBusy)), backoff.Fixed(time.Second)),
	} {
		var state retry.State
		for range 2 {
			assert.Equal(t, retry.Decision{Outcome: attempt.Retrying, Delay: time.Second, Err: retry.ErrLost}, policy.Lost(t.Context(), &state))
		}
		last := policy.Lost(t.Context(), &state)
		assert.Equal(t, attempt.Exhausted, last.Outcome)
		assert.ErrorIs(t, last.Err, retry.ErrLost)
	}
}

func TestResumeGivesExactlyThatManyFailingAttempts(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		limits := rapid.SampledFrom([]rules.Rule{rules.MaxAttempts(1), rules.MaxAttempts(7), rules.MaxTimeElapsed(1), rules.Always()}).Draw(t, "limits")
		policy := retry.New(limits.And(rules.ErrorIn(errBusy)), retrytest.Backoffs().Draw(t, "backoff"))
		n := rapid.IntRange(0, 20).Draw(t, "remaining")

		events, err := play(stepping(t, policy.Resume(n)), policy, retrytest.FailForever(errBusy))
		require.Len(t, events, n)
		require.ErrorIs(t, err, retry.ErrExhausted)

		events, _ = play(stepping(t, policy.Resume(n+1)), policy, retrytest.FailForever(errFatal))
		require.Equal(t, []attempt.Outcome{attempt.Rejected}, outcomes(events))
	})
}

func TestResumeWaitsAsTheTailOfTheSchedule(t *testing.T) {
	for _, c := range []struct {
		policy    string
		remaining int
		want      time.Duration
	}{
		{"PT1M,PT2M,PT3M", 2, 3 * time.Minute},
		{"PT1M,PT2M,PT3M", 3, 2 * time.Minute},
		{"PT1M,PT2M,PT3M", math.MaxInt, time.Minute},
		{"R0/PT2M", 3, 2 * time.Minute},
		{"attempts=unlimited multiplier=2", 2, time.Second},
	} {
		policy, err := retry.Parse(c.policy)
		require.NoError(t, err)
		state := policy.Resume(c.remaining)
		assert.Equal(t, c.want, policy.Step(t.Context(), &state, failing(errBusy)).Delay, "%+v", c)
		left, bounded := policy.Remaining(state)
		assert.True(t, bounded)
		assert.Equal(t, c.remaining-1, left)
	}
}

func TestACountStandsInForTheStateUnlessThePolicyNeedsIt(t *testing.T) {
	countdowns := 0
	rapid.Check(t, func(t *rapid.T) {
		policy := retrytest.Policies(errBusy, errFatal).Draw(t, "policy")
		script := retrytest.Scripts(errBusy, errFatal).Draw(t, "script")
		if policy.NeedsState() {
			return
		}
		countdowns++
		var state retry.State
		for i, want := range retrytest.Run(policy, script).Timeline {
			left, _ := policy.Remaining(state)
			state = policy.Resume(left)
			d := policy.Step(context.Background(), &state, failing(script(i+1).Err))
			require.Equal(t, want.Outcome, d.Outcome)
			require.Equal(t, want.Delay, d.Delay)
		}
	})
	assert.Positive(t, countdowns)
}

func TestAClockThatWentBackGivesNoNegativeTime(t *testing.T) {
	var state retry.State
	thrice.Step(t.Context(), &state, failing(errBusy))
	policy, events := recording(thrice.WithClock(retrytest.NewClock()))
	policy.Step(t.Context(), &state, failing(errBusy))
	assert.Zero(t, (*events)[0].Elapsed)
}

func TestStateVersion1(t *testing.T) {
	const stored = `{"v":1,"attempts":2,"started":"1999-12-31T23:00:00Z","prev_delay_ns":5000000000,"remaining":4}`
	var state retry.State
	require.NoError(t, json.Unmarshal([]byte(stored), &state))
	written, err := json.Marshal(state)
	require.NoError(t, err)
	assert.JSONEq(t, stored, string(written))

	var seen attempt.Failure
	spy := rules.Func("spying", func(f attempt.Failure) bool { seen = f; return true })
	d := thrice.Only(spy).WithClock(retrytest.NewClock()).Step(t.Context(), &state, failing(errBusy))
	assert.Equal(t, attempt.Retrying, d.Outcome)
	assert.Equal(t, attempt.Failure{Number: 3, Err: errBusy, Elapsed: time.Hour, PrevDelay: 5 * time.Second, Delay: time.Second, Rand: seen.Rand}, seen)
}

func TestUnreadableStateIsRefused(t *testing.T) {
	for stored, want := range map[string]string{
		`{}`:                       "version 0",
		`{"v":2}`:                  "version 2",
		`{"v":1,"attempts":-1}`:    "negative",
		`{"v":1,"remaining":-1}`:   "negative",
		`{"v":1,"started":"noon"}`: "reading state",
	} {
		state := thrice.Resume(2)
		assert.ErrorContains(t, json.Unmarshal([]byte(stored), &state), want)
		assert.Equal(t, thrice.Resume(2), state)
	}
}

func FuzzState(f *testing.F) {
	f.Add(`{"v":1,"attempts":9223372036854775807,"started":"0001-01-01T00:00:01Z","prev_delay_ns":9223372036854775807}`)
	f.Add(`{"v":1,"attempts":1,"remaining":0}`)
	policy := retry.New(rules.Always(), backoff.Decorrelated(time.Second, time.Hour).Plus(backoff.Linear(time.Second)))
	f.Fuzz(func(t *testing.T, stored string) {
		var state retry.State
		if json.Unmarshal([]byte(stored), &state) != nil {
			t.Skip()
		}
		assert.GreaterOrEqual(t, policy.Step(t.Context(), &state, failing(errBusy)).Delay, time.Duration(0))
		assert.GreaterOrEqual(t, state.Attempts(), 0)
	})
}

package retry_test

import (
	"context"
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/attempt"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/retrytest"
	"github.com/retry/retry/rules"
)

var counting = retry.New(rules.MaxAttempts(6).And(rules.MaxAttemptsOn(rules.ErrorIn(errFatal), 2)), backoff.Fixed(time.Second))

func errs(list ...error) retrytest.Script {
	var replies []retrytest.Reply
	for _, err := range list {
		replies = append(replies, retrytest.Reply{Err: err})
	}
	return retrytest.Play(replies...)
}

func TestMaxAttemptsOnCountsOnlyWhatMatches(t *testing.T) {
	for _, c := range []struct {
		script retrytest.Script
		want   string
	}{
		{errs(errBusy, errBusy, errFatal, errBusy, errFatal), "retry: gave up after 5 attempts: fatal"},
		{errs(errFatal, errFatal), "retry: gave up after 2 attempts: fatal"},
		{errs(errFatal, errBusy, errBusy, errBusy, errBusy, errBusy), "retry: gave up after 6 attempts: busy"},
	} {
		_, err := play(stepping(t, retry.State{}), counting, c.script)
		assert.EqualError(t, err, c.want)
		assert.EqualError(t, retrytest.Run(counting, c.script).Err, c.want)
	}
}

func TestMaxAttemptsOnIsALimit(t *testing.T) {
	assert.Equal(t, `up to 6 attempts and at most 2 failing on "fatal", waiting 1s`, counting.String())
	assert.True(t, counting.NeedsState())
	assert.NoError(t, retrytest.Run(counting.WithSchedule(thrice), errs(errFatal, errFatal)).Err, "another schedule lifts it")
	assert.NoError(t, retrytest.Run(thrice.WithSchedule(counting), errs(errBusy, errBusy, errBusy)).Err)
	assert.Error(t, retrytest.Run(thrice.WithSchedule(counting), errs(errFatal, errFatal)).Err, "and it comes with its schedule")

	var certain []bool
	for _, r := range counting.Preview(10).Retries {
		certain = append(certain, r.Certain)
	}
	assert.Equal(t, []bool{true, false, false, false, false}, certain)

	assert.Panics(t, func() { rules.MaxAttemptsOn(rules.MaxAttempts(2), 2) })
	assert.Panics(t, func() {
		for p := thrice; ; p = p.Only(rules.MaxAttemptsOn(rules.Always(), 2)) { //nolint:revive // until it has too many
		}
	})
}

func TestCountsAreStoredAndStartAtZeroInAnOlderState(t *testing.T) {
	var state retry.State
	require.NoError(t, json.Unmarshal([]byte(`{"v":1,"attempts":3,"started":"2026-01-02T03:04:05Z","prev_delay_ns":1000000000}`), &state))
	assert.Equal(t, attempt.Retrying, counting.Step(t.Context(), &state, failing(errFatal)).Outcome)
	stored, err := json.Marshal(state)
	require.NoError(t, err)
	assert.JSONEq(t, `{"v":1,"attempts":4,"started":"2026-01-02T03:04:05Z","prev_delay_ns":1000000000,"counts":[1]}`, string(stored))
	assert.Equal(t, attempt.Retrying, counting.Lost(t.Context(), &state).Outcome, "a crash is not of the kind counted")
}

func TestUntilReturnsTheLastValueWithAnyError(t *testing.T) {
	policy := retry.New(rules.MaxAttempts(3).And(rules.ErrorIn(errBusy)), backoff.None()).WithBudget(retry.NewBudget(0, 1))
	poll := func(wanted int, results ...error) (int, error) {
		n := 0
		return retry.Until(t.Context(), policy, func(context.Context) (int, error) { n++; return n, results[n-1] }, func(n int) bool { return n == wanted })
	}

	value, err := poll(3, nil, errBusy, nil)
	assert.Equal(t, 3, value)
	assert.NoError(t, err)

	value, err = poll(9, nil, nil, nil)
	assert.Equal(t, 3, value, "polls pass the filter, and spend no budget")
	assert.ErrorIs(t, err, retry.ErrNotReady)
	assert.ErrorIs(t, err, retry.ErrExhausted)

	value, err = poll(9, nil, errFatal)
	assert.Equal(t, 1, value)
	assert.Equal(t, errFatal, err)
}

func TestUntilEndsAsItsRuleSays(t *testing.T) {
	for want, rule := range map[int]rules.Rule{
		3:  rules.MaxAttempts(50).And(rules.MaxAttemptsOn(rules.ErrorIn(retry.ErrNotReady), 3)),
		4:  rules.ErrorIn(errBusy).And(rules.Func("early", func(f attempt.Failure) bool { return f.Number < 4 })),
		99: rules.MaxAttemptsOn(rules.ErrorIn(errBusy), 3),
	} {
		n := 0
		polls, _ := retry.Until(t.Context(), retry.New(rule, backoff.None()), func(context.Context) (int, error) { n++; return n, nil }, func(n int) bool { return n == 99 })
		assert.Equal(t, want, polls, rule.String())
	}
}

func TestADefaultFilterMakesNoFilterBeAskedTwice(t *testing.T) {
	asked := 0
	named := rules.If(func(error) bool { asked++; return true })
	policy := retry.New(named.And(rules.MaxAttempts(2)).Or(rules.MaxAttempts(5)), backoff.None()).WithDefaultFilter(rules.ErrorIn(errBusy))
	assert.Equal(t, 2, retrytest.Run(policy, retrytest.FailForever(errFatal)).Attempts)
	assert.Equal(t, 2, asked)
}

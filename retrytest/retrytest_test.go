package retrytest_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/retry/retry"
	"github.com/retry/retry/backoff"
	_ "github.com/retry/retry/internal/proptest"
	"github.com/retry/retry/retrytest"
	"github.com/retry/retry/rules"
)

var (
	errBusy  = errors.New("busy")
	errFatal = errors.New("fatal")

	policy = retry.New(
		rules.MaxAttempts(5).And(rules.MaxTimeElapsed(30*time.Second)).And(rules.ErrorIn(errBusy)),
		backoff.Exponential(time.Second, 5*time.Second),
	)
)

func TestThePolicyKeepsItsPromises(t *testing.T) {
	retrytest.Check(t, policy,
		retrytest.Terminates(),
		retrytest.AtMostAttempts(5),
		retrytest.NeverRetries(errFatal),
		retrytest.WaitsAtMost(5*time.Second),
		retrytest.StartsWithin(30*time.Second),
	)
}

// doomed is a test that is expected to fail.
type doomed struct {
	testing.TB
	report string
}

func (d *doomed) Logf(string, ...any)               {}
func (d *doomed) Errorf(format string, args ...any) { d.report += fmt.Sprintf(format, args...) }
func (d *doomed) Fatalf(format string, args ...any) { d.Errorf(format, args...); d.FailNow() }
func (d *doomed) Failed() bool                      { return d.report != "" }
func (d *doomed) FailNow()                          { runtime.Goexit() }

func complaint(t *testing.T, p *retry.Policy, properties ...retrytest.Property) string {
	t.Helper()
	return failureOf(t, func(d *doomed) { retrytest.Check(d, p, properties...) })
}

func failureOf(t *testing.T, check func(*doomed)) string {
	d, done := &doomed{TB: t}, make(chan struct{})
	go func() {
		defer close(done)
		check(d)
	}()
	<-done
	return d.report
}

func TestAFailurePrintsTheShrunkTimeline(t *testing.T) {
	assert.Contains(t, complaint(t, policy, retrytest.AtMostAttempts(2)), `AtMostAttempts(2) does not hold: made 3 attempts
policy: up to 5 attempts and within 30s and on "busy", waiting 1s doubling to 5s
attempt  at  took  result  then
1        0s  0s    "busy"  wait 1s
2        1s  0s    "busy"  wait 2s
3        3s  0s    ok      succeeded
`)
}

func TestEachPropertyCanFail(t *testing.T) {
	endless := retry.New(rules.MaxAttempts(3).Or(rules.ErrorIn(errBusy)), backoff.Exponential(time.Second, time.Hour))
	report := complaint(t, endless, retrytest.Terminates())
	assert.Contains(t, report, "still retrying after 100000 attempts")
	assert.Less(t, len(report), 3000)

	counted := retry.New(rules.MaxAttempts(3), backoff.Fixed(time.Second))
	jittered := retry.New(rules.MaxAttempts(2), backoff.Fixed(time.Second).Jitter(0.5))
	assert.Contains(t, complaint(t, counted, retrytest.NeverRetries(errFatal)), "attempt 1 was retried")
	assert.Contains(t, complaint(t, policy, retrytest.WaitsAtMost(4*time.Second)), "attempt 4 is followed by a longer wait")
	assert.Contains(t, complaint(t, jittered, retrytest.WaitsAtMost(1400*time.Millisecond)), "attempt 1 is followed by a longer wait")
	assert.Contains(t, complaint(t, counted, retrytest.StartsWithin(time.Hour)), "starts later")
	assert.Contains(t, complaint(t, retry.New(rules.MaxAttempts(900), backoff.None()), retrytest.AtMostAttempts(899)), "made 900 attempts")
	assert.Contains(t, complaint(t, counted, retrytest.Holds("succeeds", func(t retrytest.Trace) error { return t.Err })), "succeeds does not hold")
}

func TestCheckRefusesToPassWithoutARetry(t *testing.T) {
	picky := retry.New(rules.MaxAttempts(3).And(rules.ErrorAs[*fs.PathError]()), backoff.None())
	example := retrytest.WithErrors(&fs.PathError{Err: errBusy})
	assert.Contains(t, complaint(t, picky, retrytest.AtMostAttempts(2)), "WithErrors")
	assert.Contains(t, complaint(t, picky, retrytest.AtMostAttempts(2), example), "made 3 attempts")
	retrytest.Check(t, picky, retrytest.AtMostAttempts(3), example)
}

func TestCheckTakesEndlessAndWaitlessPoliciesAndSparesTheBudget(t *testing.T) {
	retrytest.Check(t, retry.New(rules.ErrorIn(errBusy), backoff.Fixed(time.Second)), retrytest.WaitsAtMost(time.Second))
	retrytest.Check(t, retry.New(rules.MaxTimeElapsed(time.Second), backoff.None()), retrytest.Terminates())

	budgeted := policy.WithBudget(retry.NewBudget(0, 1))
	retrytest.Check(t, budgeted, retrytest.Terminates())
	assert.NoError(t, retrytest.Run(budgeted, retrytest.Fail(errBusy, 1)).Err)
}

func TestRunStopsAtTheCeiling(t *testing.T) {
	trace := retrytest.Run(retry.New(rules.Always(), backoff.Fixed(time.Second)), retrytest.FailForever(errBusy))
	assert.ErrorIs(t, trace.Err, retrytest.ErrEndless)
	assert.Equal(t, retrytest.Ceiling, trace.Attempts)
	assert.Len(t, trace.Delays, retrytest.Ceiling-1)
	assert.Equal(t, (retrytest.Ceiling-1)*time.Second, trace.Elapsed)
}

func TestRunAppliesTheAttemptTimeout(t *testing.T) {
	trace := retrytest.Run(policy.WithAttemptTimeout(time.Second), retrytest.Play(retrytest.Reply{Took: time.Hour}))
	assert.ErrorIs(t, trace.Err, context.DeadlineExceeded)
	assert.Equal(t, time.Second, trace.Elapsed)
}

func TestTheClocksContextsEndInVirtualOrRealTime(t *testing.T) {
	clk := retrytest.NewClock()
	ctx, cancel := clk.WithDeadline(t.Context(), clk.Now().Add(time.Hour))
	defer cancel()
	child, cancelChild := context.WithCancel(ctx)
	defer cancelChild()

	<-clk.After(time.Hour - 1)
	require.NoError(t, ctx.Err())
	<-clk.Timer(1).C
	assert.ErrorIs(t, ctx.Err(), context.DeadlineExceeded)
	<-child.Done()
	assert.ErrorIs(t, child.Err(), context.DeadlineExceeded)

	hung, cancelHung := clk.WithTimeout(t.Context(), time.Millisecond)
	defer cancelHung()
	<-hung.Done()
	assert.ErrorIs(t, hung.Err(), context.DeadlineExceeded)

	ended, end := clk.WithTimeout(t.Context(), time.Hour)
	end()
	clk.Sleep(2 * time.Hour)
	assert.ErrorIs(t, ended.Err(), context.Canceled)
}

func ExampleRun() {
	trace := retrytest.Run(policy, retrytest.Fail(errBusy, 3))
	fmt.Println(trace.Attempts, trace.Delays, trace.Elapsed, trace.Err)
	// Output: 4 [1s 2s 4s] 7s <nil>
}

func ExampleNewClock() {
	clk := retrytest.NewClock()
	start := clk.Now()
	err := policy.WithClock(clk).Do(context.Background(), func(context.Context) error { return errBusy })
	fmt.Println(clk.Since(start), err)
	// Output: 12s retry: gave up after 5 attempts: busy
}

func TestNoPolicyRetriesAPermanentError(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		policy := retrytest.Policies(errBusy).Draw(t, "policy")
		trace := retrytest.Run(policy, retrytest.Scripts(errBusy).Draw(t, "script"))
		for _, a := range trace.Timeline[:trace.Attempts-1] {
			require.False(t, retry.IsPermanent(a.Err), "%v", trace)
		}
	})
}

package retry_test

import (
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

func TestEveryOutageFitsThePreview(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		policy := retrytest.Policies(errBusy).Draw(t, "policy")
		planned := policy.Preview(100).Retries
		timeline := retrytest.Run(policy, retrytest.FailForever(errBusy)).Timeline
		require.LessOrEqual(t, len(timeline)-1, len(planned))
		for i, a := range timeline[1:] {
			r, wait := planned[i], timeline[i].Delay
			require.True(t, r.ShortestWait <= wait && wait <= r.LongestWait, "a wait of %v in %+v", wait, r)
			require.True(t, r.EarliestStart <= a.Start && a.Start <= r.LatestStart, "a start at %v in %+v", a.Start, r)
		}
	})
}

func TestBothEndsOfAPreviewCanHappen(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		wait := retrytest.Backoffs().Draw(t, "backoff")
		extreme := func(rand uint64) []retrytest.Attempt {
			pinned := backoff.Func("pinned", func(f attempt.Failure) time.Duration { f.Rand = rand; return wait.Delay(f) })
			return retrytest.Run(retry.New(rules.MaxAttempts(8), pinned), retrytest.FailForever(errBusy)).Timeline
		}
		lo, hi := extreme(0), extreme(math.MaxUint64)
		want := retry.Preview{Bounded: true, Exact: true}
		for i := range 7 {
			want.Retries = append(want.Retries, retry.PlannedRetry{
				Attempt: i + 2, ShortestWait: lo[i].Delay, LongestWait: hi[i].Delay, EarliestStart: lo[i+1].Start, LatestStart: hi[i+1].Start, Certain: true,
			})
		}
		require.Equal(t, want, retry.New(rules.MaxAttempts(8), wait).Preview(7))
	})
}

func TestATimeLimitTrimsThePreview(t *testing.T) {
	const s = time.Second
	assert.Equal(t, retry.Preview{Bounded: true, Exact: true, Retries: []retry.PlannedRetry{
		{Attempt: 2, ShortestWait: 4 * s, LongestWait: 8 * s, EarliestStart: 4 * s, LatestStart: 8 * s, Certain: true},
		{Attempt: 3, ShortestWait: 4 * s, LongestWait: 6 * s, EarliestStart: 8 * s, LatestStart: 10 * s},
	}}, retry.New(rules.MaxTimeElapsed(10*s), backoff.Random(4*s, 8*s)).Preview(100))
}

func TestAPreviewCoversBothChoicesOnlyWhereTheErrorDecides(t *testing.T) {
	waits := func(matcher rules.Rule) (list [][2]time.Duration) {
		for _, r := range retry.New(rules.MaxAttempts(4), backoff.When(matcher, backoff.Fixed(1), backoff.Fixed(9))).Preview(9).Retries {
			list = append(list, [2]time.Duration{r.ShortestWait, r.LongestWait})
		}
		return list
	}
	assert.Equal(t, [][2]time.Duration{{1, 9}, {9, 9}, {9, 9}}, waits(rules.ErrorIn(errBusy).And(rules.MaxAttempts(2))))
	assert.Equal(t, [][2]time.Duration{{1, 1}, {1, 1}, {9, 9}}, waits(rules.MaxTimeElapsed(1)))
}

func TestAPreviewIsHonestAboutCustomFunctions(t *testing.T) {
	custom := backoff.Func("custom", func(attempt.Failure) time.Duration { panic("called") })
	assert.Equal(t, retry.Preview{More: true, Retries: []retry.PlannedRetry{{Attempt: 2, LongestWait: time.Minute, LatestStart: time.Minute, Certain: true}}},
		retry.New(rules.Always(), custom.Cap(time.Minute)).Preview(1))
	assert.False(t, thrice.Only(rules.Func("custom", func(attempt.Failure) bool { panic("called") })).Preview(1).Exact)
}

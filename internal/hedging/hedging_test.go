package hedging

import (
	"context"
	"math"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	_ "github.com/retry/retry/internal/proptest"
)

func TestTheHistogramAgreesWithSorting(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var l latencies
		var seen []time.Duration
		var delay time.Duration
		for _, latency := range rapid.SliceOfN(rapid.Int64Range(100, int64(24*time.Hour)), minSamples, 40).Draw(t, "latencies") {
			for range rapid.IntRange(1, 60).Draw(t, "times") {
				seen = append(seen, time.Duration(latency))
				delay, _ = l.add(time.Duration(latency), 0.05, 0.1)
			}
		}
		recent := slices.Sorted(slices.Values(seen[max(len(seen)-window, 0):]))
		last := len(recent) - 1
		want := min(recent[last-len(recent)/20], 2*recent[last-len(recent)/10])
		require.GreaterOrEqual(t, delay, want)
		require.LessOrEqual(t, delay, want+want/31)
	})
}

func TestEveryLatencyHasABucket(t *testing.T) {
	assert.Equal(t, bucket(0), bucketOf(-1))
	assert.Equal(t, bucket(buckets-1), bucketOf(math.MaxInt64))
}

func TestKeysHaveTheirOwnHedgersUpToALimit(t *testing.T) {
	h := &Hedger{settings: Settings{MaxHedges: 3}}
	first := For(h, "0")
	assert.Equal(t, h.settings, first.settings)
	for i := 1; i < maxKeys; i++ {
		require.NotSame(t, h, For(h, strconv.Itoa(i)))
	}
	assert.NotSame(t, first, For(h, "1"))
	assert.Same(t, first, For(h, "0"))
	assert.Same(t, h, For(h, "one too many"))
}

func TestTheKeptAttemptOutlivesTheCall(t *testing.T) {
	for name, kept := range map[string]int{"a hedge's answer": 1, "the first's failure": 0} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var contexts [2]context.Context
				var released []int
				n, cancel := Run(t.Context(), &Hedger{settings: Settings{Delay: time.Second}}, func(ctx context.Context, n int) (int, bool) {
					contexts[n] = ctx
					time.Sleep(time.Minute)
					return n, n == 1 && kept == 1
				}, func(loser, _ int) { released = append(released, loser) })

				assert.Equal(t, kept, n)
				assert.Equal(t, []int{1 - kept}, released)
				assert.Error(t, contexts[1-kept].Err())
				assert.NoError(t, contexts[kept].Err())
				cancel()
				assert.Error(t, contexts[kept].Err())
			})
		})
	}
}

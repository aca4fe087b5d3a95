package hedge_test

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/retry/retry"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/hedge"
	"github.com/retry/retry/rules"
)

// A weather gives an attempt's reply, from its usual latency and a number that
// is uniform between 0 and 1.
type weather func(usual time.Duration, chance float64) reply

func fair(usual time.Duration, _ float64) reply { return reply{took: usual} }

func some(share float64, r reply) weather {
	return func(usual time.Duration, chance float64) reply {
		if chance < share {
			return r
		}
		return reply{took: usual}
	}
}

var policy = retry.New(rules.MaxAttempts(4), backoff.Exponential(100*ms, time.Second).EqualJitter()).
	WithAttemptTimeout(time.Second).WithSeed(1)

type report struct {
	p99              time.Duration
	attempts, hedges int64
}

func (r report) extraLoad() float64 { return float64(r.hedges) / float64(r.attempts) }

// traffic makes calls at random times, a mean of gap apart, and waits for them.
// An attempt's usual latency is log-normal, with a mean of 20 ms.
func traffic(t *testing.T, h *hedge.Hedger, calls int, gap time.Duration, w weather) report {
	return seededTraffic(t, 1, h, calls, gap, w)
}

func seededTraffic(t *testing.T, seed uint64, h *hedge.Hedger, calls int, gap time.Duration, w weather) report {
	var attempts, sent atomic.Int64
	var wg sync.WaitGroup
	arrivals, latencies := rand.New(rand.NewPCG(seed, 1)), make([]time.Duration, calls)
	for i := range calls {
		time.Sleep(time.Duration(arrivals.ExpFloat64() * float64(gap)))
		wg.Go(func() {
			var n atomic.Uint64
			hedged := hedge.Wrap(h, func(ctx context.Context) (int, error) {
				sent.Add(1)
				random := rand.New(rand.NewPCG(seed<<32+uint64(i), n.Add(1)))
				r := w(time.Duration(float64(20*ms)*math.Exp(0.3*random.NormFloat64()-0.3*0.3/2)), random.Float64())
				if err := sleep(ctx, r.took); err != nil {
					return 0, err
				}
				return 0, r.err
			})
			began := time.Now()
			_, _ = retry.DoValue(t.Context(), policy, func(ctx context.Context) (int, error) {
				attempts.Add(1)
				return hedged(ctx)
			})
			latencies[i] = time.Since(began)
		})
	}
	wg.Wait()
	slices.Sort(latencies)
	r := report{latencies[calls*99/100], attempts.Load(), sent.Load() - attempts.Load()}
	t.Logf("%+v, extra load %.3f", r, r.extraLoad())
	return r
}

// The trouble lasts a minute, and follows 15 s of fair weather.
func TestALearnedDelayCutsTheTail(t *testing.T) {
	for name, c := range map[string]struct {
		weather weather
		seeds   uint64
		p99     time.Duration // the mean over the seeds, to the millisecond
		load    float64
	}{
		"fair":           {fair, 1, 39 * ms, 0.07},
		"3% take 800 ms": {some(0.03, reply{took: 800 * ms}), 5, 53 * ms, 0.09},
		"5% hang":        {some(0.05, reply{took: hangs}), 5, 57 * ms, 0.1},
		"7% take 800 ms": {some(0.07, reply{took: 800 * ms}), 3, 65 * ms, 0.1},
	} {
		t.Run(name, func(t *testing.T) {
			var sum time.Duration
			for seed := range c.seeds {
				synctest.Test(t, func(t *testing.T) {
					h := hedge.New()
					before := seededTraffic(t, seed+1, h, 3000, 5*ms, fair)
					r := seededTraffic(t, seed+1, h, 12_000, 5*ms, c.weather)
					sum += r.p99
					assert.Less(t, float64(before.hedges+r.hedges)/float64(before.attempts+r.attempts), c.load)
				})
			}
			assert.LessOrEqual(t, (sum / time.Duration(c.seeds)).Round(ms), c.p99)
		})
	}
}

func TestTheDelayFollowsTheLatency(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := new(hedge.Hedger) // the zero value has the defaults
		traffic(t, h, 1000, 5*ms, fair)
		slower := func(usual time.Duration, _ float64) reply { return reply{took: 10 * usual} }
		traffic(t, h, 500, 5*ms, slower)
		assert.Less(t, traffic(t, h, 2000, 5*ms, slower).extraLoad(), 0.07)
		traffic(t, h, 500, 5*ms, fair)
		assert.Less(t, traffic(t, h, 2000, 5*ms, some(0.03, reply{took: hangs})).p99, 60*ms)
	})
}

func TestExtraLoadStaysWithinItsShare(t *testing.T) {
	for share, options := range map[float64][]hedge.Option{
		0.1:  {hedge.WithDelay(ms)},
		0.02: {hedge.WithDelay(ms), hedge.WithExtraLoad(0.02)},
		0.5:  {hedge.WithDelay(ms), hedge.WithExtraLoad(0.5), hedge.WithMaxHedges(3)},
	} {
		synctest.Test(t, func(t *testing.T) {
			load := traffic(t, hedge.New(options...), 2000, 5*ms, fair).extraLoad()
			assert.LessOrEqual(t, load, share+0.002)
			assert.Greater(t, load, share*0.9)
		})
	}
}

func TestAnOutageGetsNoHedges(t *testing.T) {
	for name, outage := range map[string]reply{"all hang": {took: hangs}, "all fail slowly": {200 * ms, errFirst}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				h := hedge.New()
				traffic(t, h, 3000, 5*ms, fair) // fills the budget
				assert.LessOrEqual(t, traffic(t, h, 10, 5*ms, some(1, outage)).hedges, int64(2), "before the outage shows")
				assert.Zero(t, traffic(t, h, 1000, 5*ms, some(1, outage)).hedges)
				assert.Less(t, traffic(t, h, 2000, 5*ms, some(0.03, reply{took: hangs})).p99, 60*ms, "after it")
			})
		})
	}
}

func TestQuickFailuresStopHedgingToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := hedge.New()
		traffic(t, h, 1000, 5*ms, fair)
		traffic(t, h, 1, 0, some(1, reply{ms, errFirst}))
		assert.Zero(t, traffic(t, h, 10, 5*ms, some(1, reply{took: hangs})).hedges)
	})
}

func TestALoneCallerAndABurstAreHedged(t *testing.T) {
	for name, gap := range map[string]time.Duration{"one at a time": time.Minute, "all at once": 0} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				h := hedge.New()
				traffic(t, h, 500, 5*ms, fair)
				assert.Less(t, traffic(t, h, 1000, gap, some(0.03, reply{took: hangs})).p99, 65*ms)
			})
		})
	}
}

func TestACallThatWasRefusedAHedgeAsksAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := hedge.New(hedge.WithDelay(100 * ms))
		call := func() time.Duration {
			s, began := &script{replies: []reply{{hangs, nil}, {0, nil}}}, time.Now()
			_, _ = hedge.Wrap(h, s.run)(t.Context())
			return time.Since(began).Round(ms)
		}
		assert.Equal(t, 100*ms, call(), "with the one hedge that a new hedger has")

		var earners sync.WaitGroup
		earners.Go(func() {
			time.Sleep(500 * ms)
			traffic(t, h, 10, 0, fair)
		})
		assert.Equal(t, 800*ms, call(), "refused after 100, 200 and 400 ms")
		earners.Wait()
	})
}

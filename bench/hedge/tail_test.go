package hedge_test

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/rules"
)

// BenchmarkTail runs in real time. Both contenders learn their delay, and run
// under the same policy.
func BenchmarkTail(b *testing.B) {
	for _, w := range []weather{
		{"3%_take_800ms", 0.03, 800 * time.Millisecond},
		{"5%_hang", 0.05, time.Hour},
		{"all_hang", 1, time.Hour},
	} {
		for _, contender := range contenders {
			b.Run(w.name+"/by="+contender.name, func(b *testing.B) {
				var d dependency
				hedged := contender.wrap(0, d.serve)
				traffic(500, hedged)
				d.weather.Store(&w)
				d.requests.Store(0)
				p99, attempts := traffic(4000, hedged)
				b.ReportMetric(0, "ns/op")
				if w.share < 1 {
					b.ReportMetric(p99.Seconds()*1000, "p99-ms")
				}
				b.ReportMetric(float64(d.requests.Load())/float64(attempts), "requests/attempt")
			})
		}
	}
}

// In a weather, a share of the requests is slow.
type weather struct {
	name  string
	share float64
	slow  time.Duration
}

// A dependency usually takes 20 ms on average, log-normally with a sigma of 0.3.
type dependency struct {
	weather  atomic.Pointer[weather] // nil while it is fair
	requests atomic.Uint64
}

func (d *dependency) serve(ctx context.Context) (int, error) {
	random := rand.New(rand.NewPCG(1, d.requests.Add(1)))
	latency := time.Duration(float64(20*time.Millisecond) * math.Exp(0.3*random.NormFloat64()-0.3*0.3/2))
	if w := d.weather.Load(); w != nil && random.Float64() < w.share {
		latency = w.slow
	}
	select {
	case <-time.After(latency):
		return 1, nil
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

var policy = retry.New(rules.MaxAttempts(2), backoff.Fixed(100*time.Millisecond)).WithAttemptTimeout(time.Second)

// traffic makes 2,000 calls a second, and waits for them.
func traffic(calls int, op operation) (p99 time.Duration, attempts int64) {
	var wg sync.WaitGroup
	var count atomic.Int64
	latencies, start := make([]time.Duration, calls), time.Now()
	for i := range calls {
		time.Sleep(time.Until(start.Add(time.Duration(i) * time.Second / 2000)))
		wg.Go(func() {
			began := time.Now()
			_, _ = retry.DoValue(context.Background(), policy, func(ctx context.Context) (int, error) {
				count.Add(1)
				return op(ctx)
			})
			latencies[i] = time.Since(began)
		})
	}
	wg.Wait()
	slices.Sort(latencies)
	return latencies[calls*99/100], count.Load()
}

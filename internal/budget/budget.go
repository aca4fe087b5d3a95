// Package budget is the token bucket behind retry.Budget and retry.Dependency.
package budget

import (
	"math"
	"sync"
	"sync/atomic"
	"time"
)

const retryCost = 1_000_000 // a budget counts millionths of a retry

// A Budget is a number of retries. It is safe for concurrent use.
type Budget struct {
	reward, capacity int64
	interval         time.Duration
	balance          atomic.Int64

	mu       sync.Mutex // serializes spending
	refilled time.Time
}

// Init fills b with burst retries. Each success then earns ratio of one, and
// each interval one.
func (b *Budget) Init(ratio float64, burst int, interval time.Duration) {
	b.reward = int64(math.Round(min(ratio, float64(burst)) * retryCost))
	b.capacity, b.interval = int64(burst)*retryCost, interval
	b.balance.Store(b.capacity)
}

// Earn credits a success.
func (b *Budget) Earn() { b.credit(b.reward) }

// Full reports whether b can earn no more.
func (b *Budget) Full() bool { return b.balance.Load() == b.capacity }

// credit writes nothing to a full budget, so healthy calls do not contend.
func (b *Budget) credit(amount int64) {
	for {
		balance := b.balance.Load()
		if balance == b.capacity || b.balance.CompareAndSwap(balance, min(balance+amount, b.capacity)) {
			return
		}
	}
}

// Spend takes n retries if b has at least one, and reports whether it had. The
// balance can so fall below zero, by less than n.
func (b *Budget) Spend(now time.Time, n int) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch since := now.Sub(b.refilled); {
	case b.Full() || since < -b.interval:
		// A full budget saves up no time, and a clock that was set back takes none.
		b.refilled = now
	case since >= b.interval:
		b.credit(int64(since/b.interval) * retryCost)
		b.refilled = now.Add(-(since % b.interval))
	}
	if b.balance.Load() < retryCost {
		return false
	}
	b.balance.Add(-int64(n) * retryCost)
	return true
}

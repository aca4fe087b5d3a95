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

	mu                sync.Mutex // serializes spending
	refilled, charged time.Time
}

// Init fills b with burst retries. Each success then earns ratio of one, and
// each interval one.
func (b *Budget) Init(ratio float64, burst int, interval time.Duration) {
	b.reward = int64(math.Round(min(ratio, float64(burst)) * retryCost))
	b.capacity, b.interval = int64(burst)*retryCost, interval
	b.balance.Store(b.capacity)
}

// Fresh returns a full budget with b's terms.
func (b *Budget) Fresh() *Budget {
	fresh := &Budget{reward: b.reward, capacity: b.capacity, interval: b.interval}
	fresh.balance.Store(b.capacity)
	return fresh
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

// Spend takes one retry, and reports whether there was one.
func (b *Budget) Spend(now time.Time) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.refill(now) {
		return false
	}
	b.balance.Add(-retryCost)
	return true
}

// Solvent reports whether b has a retry left. A debt lapses a second after the
// last charge, or one burst of failures would stop all retries for long.
func (b *Budget) Solvent(now time.Time) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if balance := b.balance.Load(); balance < 0 && now.Sub(b.charged) >= time.Second {
		b.credit(retryCost - balance)
	}
	return b.refill(now)
}

// Charge takes one retry, even if b has none. The debt is at most b's capacity.
func (b *Budget) Charge(now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.refill(now)
	b.charged = now
	b.balance.Add(-min(retryCost, b.balance.Load()+b.capacity))
}

// refill credits the time that has passed, and reports whether b then has a retry.
func (b *Budget) refill(now time.Time) bool {
	switch since := now.Sub(b.refilled); {
	case b.Full() || since < -b.interval:
		// A full budget saves up no time, and a clock that was set back takes none.
		b.refilled = now
	case since >= b.interval:
		b.credit(int64(since/b.interval) * retryCost)
		b.refilled = now.Add(-(since % b.interval))
	}
	return b.balance.Load() >= retryCost
}

package retry

import (
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/retry/retry/internal/argument"
)

const (
	retryCost      = 1_000_000 // a budget counts millionths of a retry
	refillInterval = 10 * time.Second
)

// A Budget limits the retries of all the calls to one dependency, so that an
// outage does not multiply its load. Create it with [NewBudget], and share it
// through [Policy.WithBudget]. It is safe for concurrent use.
type Budget struct {
	reward, capacity int64
	balance          atomic.Int64

	mu       sync.Mutex // serializes spending
	refilled time.Time
}

// NewBudget returns a budget that starts with burst retries. A retry spends
// one. A success earns ratio of one, up to burst, and one comes back every 10 s
// regardless. First attempts are always free. NewBudget(0.2, 100) suits most
// services: it holds load to about 1.2 times the calls made.
//
// It panics if ratio is negative or burst is below 1.
func NewBudget(ratio float64, burst int) *Budget {
	argument.AtLeast("retry.NewBudget", "ratio", ratio, 0)
	argument.AtLeast("retry.NewBudget", "burst", burst, 1)
	argument.AtMost("retry.NewBudget", "burst", burst, math.MaxInt32)
	b := &Budget{
		reward:   int64(math.Round(min(ratio, float64(burst)) * retryCost)),
		capacity: int64(burst) * retryCost,
	}
	b.balance.Store(b.capacity)
	return b
}

// earn credits a success, unless b is nil.
func (b *Budget) earn() {
	if b != nil {
		b.credit(b.reward)
	}
}

// credit writes nothing to a full budget, so healthy calls do not contend.
func (b *Budget) credit(amount int64) {
	for {
		balance := b.balance.Load()
		if balance == b.capacity || b.balance.CompareAndSwap(balance, min(balance+amount, b.capacity)) {
			return
		}
	}
}

// spend takes one retry, and reports whether there was one.
func (b *Budget) spend(now time.Time) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch since := now.Sub(b.refilled); {
	case b.balance.Load() == b.capacity || since < -refillInterval:
		// A full budget saves up no time, and a clock that was set back takes none.
		b.refilled = now
	case since >= refillInterval:
		b.credit(int64(since/refillInterval) * retryCost)
		b.refilled = now.Add(-(since % refillInterval))
	}
	if b.balance.Load() < retryCost {
		return false
	}
	b.balance.Add(-retryCost)
	return true
}

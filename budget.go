package retry

import (
	"math"
	"time"

	"github.com/retry/retry/internal/argument"
	"github.com/retry/retry/internal/budget"
)

// A Budget is a fixed cap on the retries of all the calls that share it through
// [Policy.WithBudget]. A [Dependency] serves more calls and needs no numbers; use
// a Budget where the cap itself is the requirement. It is safe for concurrent use.
type Budget struct{ bucket budget.Budget }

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
	b := new(Budget)
	b.bucket.Init(ratio, burst, 10*time.Second)
	return b
}

func (b *Budget) core() *budget.Budget {
	if b == nil {
		return nil
	}
	return &b.bucket
}

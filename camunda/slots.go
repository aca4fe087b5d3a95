package camunda

import (
	"context"
	"time"
)

// slots holds a token for each task that the worker may still take on.
type slots chan struct{}

// batchWait is how long a free slot waits for company. A fetch of many tasks costs the engine little
// more than a fetch of one.
const batchWait = 10 * time.Millisecond

func newSlots(n int) slots {
	s := make(slots, n)
	s.give(n)
	return s
}

func (s slots) give(n int) {
	for range n {
		s <- struct{}{}
	}
}

// takeOne reports whether it got a slot before ctx ended.
func (s slots) takeOne(ctx context.Context) bool {
	select {
	case <-s:
		return true
	case <-ctx.Done():
		return false
	}
}

// takeBatch takes all free slots, once a quarter are free or one has been for batchWait. It returns 0 if ctx ends first.
func (s slots) takeBatch(ctx context.Context) int {
	if !s.takeOne(ctx) {
		return 0
	}
	patience, cancel := context.WithTimeout(ctx, batchWait)
	defer cancel()
	n := 1
	for n < cap(s)/4 && s.takeOne(patience) {
		n++
	}
	for {
		select {
		case <-s:
			n++
		default:
			return n
		}
	}
}

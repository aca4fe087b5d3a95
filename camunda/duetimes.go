package camunda

import (
	"slices"
	"sync"
	"time"
)

// dueTimes holds the times at which the retries that this worker scheduled fall due. The engine does not
// wake a waiting fetch for those.
type dueTimes struct {
	origin time.Time
	// added signals that the earliest time has changed.
	added chan struct{}

	mu    sync.Mutex
	ticks []time.Duration // since origin, ascending
}

const (
	// dueTick merges times that are close, which bounds the rate of fetches.
	dueTick = 4 * time.Millisecond
	// maxDueTimes bounds the memory. The latest times give way, and ordinary polling finds their tasks.
	maxDueTimes = 1 << 16
	// maxDueWait keeps the arithmetic from overflowing.
	maxDueWait = 366 * 24 * time.Hour
)

func newDueTimes() dueTimes { return dueTimes{origin: time.Now(), added: make(chan struct{}, 1)} }

// add notes a retry that falls due after wait.
func (d *dueTimes) add(wait time.Duration) {
	// The engine rounds the wait up to a millisecond.
	tick := (time.Since(d.origin) + min(wait, maxDueWait) + time.Millisecond).Truncate(dueTick) + dueTick
	d.mu.Lock()
	defer d.mu.Unlock()
	i, found := slices.BinarySearch(d.ticks, tick)
	if found {
		return
	}
	d.ticks = slices.Insert(d.ticks, i, tick)
	d.ticks = d.ticks[:min(len(d.ticks), maxDueTimes)]
	if i == 0 {
		select {
		case d.added <- struct{}{}:
		default:
		}
	}
}

// next forgets the times up to served, and returns the first after that, or limit if that is sooner.
func (d *dueTimes) next(served, limit time.Time) time.Time {
	d.mu.Lock()
	defer d.mu.Unlock()
	i, _ := slices.BinarySearch(d.ticks, served.Sub(d.origin)+1)
	d.ticks = d.ticks[i:]
	if len(d.ticks) > 0 && d.ticks[0] < limit.Sub(d.origin) {
		return d.origin.Add(d.ticks[0])
	}
	return limit
}

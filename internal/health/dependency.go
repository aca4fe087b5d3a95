// Package health is what a retry.Dependency is made of. It learns from the
// attempts of many calls, and says which to hold. It has three parts:
//
//   - A breaker takes the dependency to be down once nothing succeeds, and then
//     lets only probes go.
//   - A limiter takes it to be overloaded once most attempts time out, and then
//     bounds how many are in flight.
//   - A budget holds retries once they fail more often than anything succeeds.
//
// Attempts are numbered as they are sent. Results arrive in another order, since
// a refusal is quick and a timeout slow, and the numbers keep an old failure from
// passing for news.
package health

import (
	"errors"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/retry/retry/attempt"
	"github.com/retry/retry/internal/budget"
)

// ErrHeld is in the error of every attempt that is held.
var ErrHeld = errors.New("retry: held")

const (
	budgetSize   = 200
	budgetRefill = 200 * time.Millisecond
	// loneRetries is how many retries in a row must follow their own call's last
	// attempt, with none between, to show that there is only one caller.
	loneRetries = 10
	// staleAfter with no attempt, what is known of an outage holds no call until it
	// has been seen again.
	staleAfter = 30 * time.Second
)

// A Clock tells the time. A Dependency reads it only for a sample of the attempts, until one fails.
type Clock interface{ Now() time.Time }

// A Dependency is safe for concurrent use.
type Dependency struct {
	name  string
	known *knownLimits // nil if there are none
	// watching is false while there is no recent failure. Attempts then pass with
	// one atomic add, and successes with nothing.
	watching atomic.Bool
	_        [64]byte // keeps the writes to sent off the cache line that all calls read
	sent     atomic.Uint64
	usual    usual

	mu       sync.Mutex
	health   attempt.Health
	since    time.Time
	held     uint64
	inFlight int       // attempts admitted while watching
	lone     int       // see loneRetries
	lastEnd  time.Time // of an attempt
	stale    bool      // see staleAfter
	breaker  breaker
	timeouts timeouts
	limiter  limiter // while overloaded
	budget   budget.Budget
	heldErrs [attempt.Overloaded + 1]error // made when first needed
}

// New returns a healthy dependency.
func New(name string, limits Limits) *Dependency {
	d := &Dependency{name: name, known: limits.known()}
	d.budget.Init(1, budgetSize, budgetRefill)
	return d
}

// Name returns the name given to [New].
func (d *Dependency) Name() string { return d.name }

// A Status is a Dependency at one moment. retry.DependencyStatus describes it.
type Status struct {
	Name       string
	Health     attempt.Health
	Since      time.Time
	Sent, Held uint64
}

// Status returns d's present state. A nil d is healthy.
func (d *Dependency) Status() Status {
	if d == nil {
		return Status{}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	return Status{Name: d.name, Health: d.health, Since: d.since, Sent: d.sent.Load(), Held: d.held}
}

// Room tells a worker how many more attempts d would admit now, so that it takes
// no work that would be held: math.MaxInt while d is well, 1 when a probe is due,
// and a growing number just after an outage. With 0 comes the time to wait before
// asking again. Room reserves nothing, and a nil d is always well.
func (d *Dependency) Room(now time.Time) (n int, wait time.Duration) {
	if d == nil || !d.watching.Load() {
		return math.MaxInt, 0
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	switch d.health {
	case attempt.Down:
		if wait := d.breaker.untilProbe(now, d.since, true); wait > 0 {
			// Another call may find the dependency well before the next probe does.
			return 0, min(wait, maxProbeGap)
		}
		return 1, 0
	case attempt.Overloaded:
		return d.limiter.room(now)
	default:
		if n = d.breaker.rampRoom(now, d.inFlight); n == 0 {
			wait = minProbeGap
		}
		return n, wait
	}
}

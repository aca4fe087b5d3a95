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
// a refusal is quick and a timeout slow, and the numbers keep an old result from
// passing for news.
package health

import (
	"context"
	"errors"
	"fmt"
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
)

// A Clock tells the time. A Dependency reads it only while it is not idle.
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
	inFlight int // attempts admitted while watching
	lone     int // see loneRetries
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

// A Mode says which attempts may be held.
type Mode uint8

const (
	// HoldAny is for a call in this process.
	HoldAny Mode = iota
	// HoldRetries never holds a first attempt.
	HoldRetries
	// HoldWork is for durable work. Its retries are far apart and need no budget,
	// and its probes are rarer, as each that fails costs the work an attempt.
	HoldWork
)

// A History is what one call has met so far. Its zero value is a new call.
type History struct {
	failures int    // in a row
	last     uint64 // the number of its last attempt
}

// A Ticket stands for an attempt from Admit to Report.
type Ticket struct {
	number  uint64
	began   time.Time // if watched, or a sample
	watched bool      // counted in inFlight
	limited bool      // sent while the dependency was unwell
	charged bool      // a retry that the budget pays for if it fails
	slot    bool      // holds one of the known limit's slots
}

// A Hold is the answer to an attempt that must not be sent.
type Hold struct {
	// Err holds ErrHeld. It is nil if the attempt is admitted.
	Err error
	// Wait is how long it is pointless to ask again.
	Wait time.Duration
}

// admitted is the context key that marks the inside of one of a Dependency's attempts.
type admitted struct{ *Dependency }

// Admit holds an attempt, or fills in t and returns the context to make it under.
// Each attempt that is admitted must be reported.
func (d *Dependency) Admit(ctx context.Context, clock Clock, mode Mode, h History, t *Ticket) (context.Context, Hold) {
	*t = Ticket{}
	if d.known == nil && !d.watching.Load() {
		d.pass(clock, h, t)
		return ctx, Hold{}
	}
	// A call inside an attempt is part of it. If it needed a probe or a slot of
	// its own, it would wait for the attempt that is waiting for it.
	nested := ctx.Value(admitted{d}) != nil
	if nested {
		mode = HoldRetries
	}
	if d.known != nil {
		if hold := d.awaitTurn(ctx, clock, mode, h, t, nested); hold.Err != nil {
			return ctx, hold
		}
		if !d.watching.Load() {
			d.pass(clock, h, t)
			return context.WithValue(ctx, admitted{d}, true), Hold{}
		}
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	now := clock.Now()
	if hold := d.check(now, mode, h); hold.Err != nil {
		d.known.release(t)
		return ctx, hold
	}
	d.send(now, mode, h, t)
	if d.health != attempt.Healthy || t.slot {
		ctx = context.WithValue(ctx, admitted{d}, true)
	}
	return ctx, Hold{}
}

// pass admits an attempt while nothing is being watched.
func (d *Dependency) pass(clock Clock, h History, t *Ticket) {
	t.number, t.charged = d.sent.Add(1), h.failures > 0
	if isSample(t.number) {
		t.began = clock.Now()
	}
}

// check returns the hold on an attempt, if there is one, and counts it.
func (d *Dependency) check(now time.Time, mode Mode, h History) Hold {
	wait := d.wait(now, mode, h)
	if wait == 0 {
		return Hold{}
	}
	d.held++
	d.breaker.held++
	return Hold{Err: d.heldErr(), Wait: wait}
}

// wait returns 0 if an attempt may go now.
func (d *Dependency) wait(now time.Time, mode Mode, h History) time.Duration {
	isRetry, lone := h.failures > 0, d.lone >= loneRetries
	switch {
	case mode == HoldRetries && !isRetry:
		return 0
	case d.health == attempt.Down && h.failures >= d.breaker.run.failures:
		return 0 // a call is never held for failures that are all its own
	case d.health == attempt.Down:
		return d.breaker.untilProbe(now, d.since, mode == HoldWork || !lone && d.breaker.crowded())
	case lone && d.inFlight == 0:
		return 0
	case d.health == attempt.Overloaded:
		if _, wait := d.limiter.room(now); wait > 0 {
			return wait
		}
	}
	if isRetry && !d.budget.Solvent(now) {
		return budgetRefill
	}
	return 0
}

func (d *Dependency) send(now time.Time, mode Mode, h History, t *Ticket) {
	t.number, t.began, t.watched = d.sent.Add(1), now, true
	d.inFlight++
	t.limited = d.health != attempt.Healthy
	isRetry := h.failures > 0
	if isRetry {
		if d.lone++; t.number != h.last+1 {
			d.lone = 0
		}
	}
	if d.health == attempt.Overloaded {
		d.limiter.inFlight++
	}
	switch {
	case d.health != attempt.Down:
		t.charged = isRetry
	case isRetry || mode != HoldRetries:
		d.breaker.probe(now)
	}
}

func (d *Dependency) heldErr() error {
	if d.heldErrs[d.health] == nil {
		why := d.health.String()
		if d.health == attempt.Healthy {
			why = "failing most retries"
		}
		d.heldErrs[d.health] = fmt.Errorf("%w, as %q is %s", ErrHeld, d.name, why)
	}
	return d.heldErrs[d.health]
}

// Room tells a worker how many more attempts d would admit now, so that it takes
// no work that would be held: math.MaxInt while d is well, 1 when a probe is due,
// and a growing number just after an outage. With 0 comes the time to wait before
// asking again. Room reserves nothing, and a nil d is always well.
func (d *Dependency) Room(now time.Time) (n int, wait time.Duration) {
	if d == nil || d.known == nil && !d.watching.Load() {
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

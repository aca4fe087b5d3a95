package health

import (
	"context"
	"fmt"
	"time"

	"github.com/retry/retry/attempt"
)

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
	began   time.Time // if timed
	timed   bool      // watched, or a sample
	watched bool      // counted in inFlight
	unwell  bool      // sent while the dependency was
	charged bool      // a retry that the budget pays for if it fails
	// Under a known limit, the attempt holds one of slot, and lends it to one inner
	// call at a time through loan.
	slot, loan slots
}

// A Hold is the answer to an attempt that must not be sent.
type Hold struct {
	// Err holds ErrHeld. It is nil if the attempt is admitted.
	Err error
	// Wait is how long it is pointless to ask again.
	Wait time.Duration
}

// admitted is the context key that marks the inside of one of a Dependency's
// attempts. Its value is the attempt's loan.
type admitted struct{ *Dependency }

// Pass admits an attempt if there is nothing to decide, as while d is well. If
// it returns false, [Dependency.Admit] must decide.
func (d *Dependency) Pass(clock Clock, h *History, t *Ticket) bool {
	if d.known != nil || d.watching.Load() {
		return false
	}
	*t = Ticket{}
	d.sendUnwatched(clock, h, t)
	return true
}

func (d *Dependency) sendUnwatched(clock Clock, h *History, t *Ticket) {
	t.number, t.charged = d.sent.Add(1), h.failures > 0
	if t.timed = isSample(t.number); t.timed {
		t.began = clock.Now()
	}
}

// Admit holds an attempt, or fills in t and returns the context to make it under.
// Each attempt that is admitted must be reported.
func (d *Dependency) Admit(ctx context.Context, clock Clock, mode Mode, h History, t *Ticket) (context.Context, Hold) {
	// A call inside an attempt is part of it. If it needed a probe or a slot of
	// its own, it would wait for the attempt that is waiting for it.
	outer, nested := ctx.Value(admitted{d}).(slots)
	if nested {
		mode = HoldRetries
	}
	*t = Ticket{}
	if d.known != nil {
		if hold := d.awaitTurn(ctx, clock, mode, h, t, outer); hold.Err != nil {
			return ctx, hold
		}
	}
	if !d.watching.Load() {
		d.sendUnwatched(clock, &h, t)
	} else if hold := d.sendWatched(clock, mode, h, t); hold.Err != nil {
		t.releaseSlot()
		return ctx, hold
	}
	if t.unwell || t.slot != nil {
		ctx = context.WithValue(ctx, admitted{d}, t.loan)
	}
	if t.unwell || d.known != nil {
		ctx = d.restrain(ctx, t.unwell)
	}
	return ctx, Hold{}
}

// check returns the hold on an attempt, if there is one, and counts it.
func (d *Dependency) check(now time.Time, mode Mode, h History) Hold {
	if d.health != attempt.Healthy && mode != HoldWork && d.inFlight == 0 && now.Sub(d.lastEnd) >= staleAfter {
		d.stale = true
	}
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
	case mode == HoldRetries && !isRetry, d.stale && mode != HoldWork:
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

func (d *Dependency) sendWatched(clock Clock, mode Mode, h History, t *Ticket) Hold {
	d.mu.Lock()
	defer d.mu.Unlock()
	now := clock.Now()
	if hold := d.check(now, mode, h); hold.Err != nil {
		return hold
	}
	t.number, t.began, t.timed, t.watched, t.unwell = d.sent.Add(1), now, true, true, d.health != attempt.Healthy
	d.inFlight++
	isRetry := h.failures > 0
	if isRetry {
		if d.lone++; t.number != h.last+1 {
			d.lone = 0
		}
	} else if d.breaker.run.ended > 0 {
		d.breaker.run.arrivals++
	}
	if d.health == attempt.Overloaded {
		d.limiter.send(now)
	}
	switch {
	case d.health != attempt.Down:
		t.charged = isRetry
	case isRetry || mode != HoldRetries:
		d.breaker.probe(now)
	}
	return Hold{}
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

package health

import (
	"time"

	"github.com/retry/retry/attempt"
)

// Evidence is what an attempt says of its dependency.
type Evidence uint8

const (
	// NoEvidence is an attempt that was canceled, or never reached it.
	NoEvidence Evidence = iota
	// Answered is a success, or an error that no retry would mend.
	Answered
	// Failed is a failure that a retry may mend.
	Failed
	// Throttled is a failure that came with a hint to wait.
	Throttled
	// TimedOut is an attempt that ran out of time.
	TimedOut
)

// Report ends the attempt that t stands for, and adds it to its call's history.
// It returns d's health before and after.
func (d *Dependency) Report(clock Clock, t *Ticket, e Evidence, h *History) (from, to attempt.Health) {
	d.known.release(t)
	h.last = t.number
	if e == Answered {
		h.failures = 0
	} else if e != NoEvidence {
		h.failures++
	}
	if e <= Answered && !t.watched && !d.watching.Load() {
		return attempt.Healthy, attempt.Healthy
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	now, from := clock.Now(), d.health
	if t.watched {
		d.inFlight--
	}
	d.settleBudget(now, t, e)
	d.breaker.observe(t.number, e)
	d.limiter.observe(t, e, now, d.inFlight, d.sent.Load(), from == attempt.Overloaded)
	if d.health = d.next(now, e); d.health != from {
		d.since = now
	}
	quiet := d.health == attempt.Healthy && d.budget.Full() && d.breaker.quiet(now) && d.limiter.quiet()
	if d.watching.Load() == quiet {
		d.watching.Store(!quiet)
	}
	return from, d.health
}

// settleBudget charges only for retries that fail. One that succeeds has served
// a call, which is what the dependency is for.
func (d *Dependency) settleBudget(now time.Time, t *Ticket, e Evidence) {
	switch {
	case e == Answered:
		d.budget.Earn()
	case e == Failed && t.charged:
		d.budget.Spend(now, 1)
	case e != NoEvidence && t.charged:
		d.budget.Spend(now, costlyRetry)
	}
}

// next returns d's health after an attempt that it has just observed.
func (d *Dependency) next(now time.Time, e Evidence) attempt.Health {
	switch {
	case d.health == attempt.Down && e != Answered:
		return attempt.Down
	case d.health == attempt.Down:
		d.breaker.recover(now)
		if d.limiter.saturated() {
			// The work of the attempts that timed out may still be queued.
			d.limiter.restart(d.sent.Load())
			return attempt.Overloaded
		}
		return attempt.Healthy
	case d.breaker.tripped():
		d.breaker.probe(now)
		return attempt.Down
	case d.health == attempt.Healthy && d.limiter.saturated():
		d.limiter.restart(d.sent.Load())
		return attempt.Overloaded
	case d.health == attempt.Overloaded && d.limiter.slack():
		d.limiter = limiter{}
		return attempt.Healthy
	}
	return d.health
}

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

// Ignores reports whether an answer to the attempt that t stands for would teach
// d nothing, so that it need not be reported.
func (d *Dependency) Ignores(t *Ticket) bool { return !t.timed && t.slot == nil && !d.watching.Load() }

// Report ends the attempt that t stands for, and adds it to its call's history.
// It returns d's health before and after.
func (d *Dependency) Report(clock Clock, t *Ticket, mode Mode, e Evidence, h *History) (from, to attempt.Health) {
	t.releaseSlot()
	h.last = t.number
	if e == Answered {
		h.failures = 0
	} else if e != NoEvidence {
		h.failures++
	}
	if e == Answered && isSample(t.number) && !t.unwell {
		d.usual.observe(t.number, d.sent.Load()-t.number, clock.Now().Sub(t.began))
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
	if e == TimedOut && t.timed && now.Sub(t.began).Seconds() < d.usual.latency.load() {
		e = NoEvidence // the caller allowed less time than a healthy attempt takes
	}
	d.lastEnd = now
	d.updateBudget(now, t, e)
	queued := d.breaker.run.mayBeQueued()
	d.breaker.observe(t.number, d.sent.Load(), e, now)
	if mode == HoldWork && e > Answered {
		d.breaker.run.confirmed = true // holding work costs it nothing, and another failure would
	}
	if e != NoEvidence {
		var took float64
		if t.watched {
			took = now.Sub(t.began).Seconds()
		}
		d.timeouts.observe(e == TimedOut, took)
	}
	if from == attempt.Overloaded && t.unwell && t.number > d.limiter.from {
		d.limiter.observe(t, e, now, d.timeouts.after, d.sent.Load())
	}
	if d.health = d.next(now, e, queued); d.health != from {
		d.since = now
	}
	d.stale = d.stale && e == NoEvidence
	quiet := d.health == attempt.Healthy && d.budget.Full() && d.breaker.quiet(now) && d.timeouts.share < 0.001
	if quiet {
		d.breaker.blips, d.limiter = 0, limiter{}
	}
	if d.watching.Load() == quiet {
		d.watching.Store(!quiet)
	}
	return from, d.health
}

// ReturnProbe lets another probe go at once, if t stands for the latest one.
func (d *Dependency) ReturnProbe(t *Ticket) {
	if !t.unwell {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if t.began.Equal(d.breaker.lastProbe) {
		d.breaker.lastProbe = time.Time{}
	}
}

// updateBudget charges for a retry only if it fails, as one that succeeds has
// served a call. It charges for any attempt that is throttled: while first
// attempts use up a quota, a retry can only take the place of one.
func (d *Dependency) updateBudget(now time.Time, t *Ticket, e Evidence) {
	switch {
	case e == Answered:
		d.budget.Earn()
	case e == Throttled && !t.unwell, e != NoEvidence && t.charged:
		d.budget.Charge(now)
	}
}

// next returns d's health after an attempt that it has just observed. queued
// says whether the failures before that attempt may have left work in a queue.
func (d *Dependency) next(now time.Time, e Evidence, queued bool) attempt.Health {
	switch {
	case e == NoEvidence, d.health == attempt.Down && e != Answered:
		return d.health
	case d.stale && e == Answered:
		d.timeouts.share = 0
		return attempt.Healthy
	case d.health == attempt.Down:
		d.breaker.recover(now, !queued && now.Sub(d.since) < blip)
		if queued {
			return d.startLimiting(minLimit)
		}
		return attempt.Healthy
	case d.breaker.tripped(now):
		d.breaker.probe(now)
		return attempt.Down
	case d.health == attempt.Healthy && d.timeouts.share >= saturation && !d.limiter.wasFutile():
		return d.startLimiting(1) // some attempts get through, so it has room for one
	case d.health == attempt.Overloaded && d.limiter.needless():
		d.timeouts.share = 0.01
		return attempt.Healthy
	}
	return d.health
}

func (d *Dependency) startLimiting(least float64) attempt.Health {
	d.limiter = newLimiter(d.sent.Load(), &d.usual, least)
	return attempt.Overloaded
}

package health

import (
	"math"
	"time"
)

const (
	// saturation is the share of attempts that must time out. A queue that grows
	// without bound always gets there, and a service that is only slow does not.
	saturation = 0.9

	// A limit below 1 is the share of the time that one attempt may be in flight.
	// Many clients need that to share a small service.
	minLimit = 0.125
	// The limit does not help if about futileAttempts in a row go almost alone,
	// and still take most of their time.
	futileAttempts = 32
)

func smooth(average *float64, sample, over float64) { *average += (sample - *average) / over }

// timeouts is what a dependency knows of the attempts that ran out of time.
type timeouts struct {
	share float64 // of about the last 100 attempts
	after float64 // how long one runs, in seconds; 0 if unknown
}

func (t *timeouts) observe(timedOut bool, took float64) {
	sample := 0.0
	if timedOut {
		sample = 1
	}
	smooth(&t.share, sample, 100)
	if timedOut && took > 0 {
		if t.after == 0 {
			t.after = took
		}
		smooth(&t.after, took, 8)
	}
}

// A limiter finds how many attempts an overloaded dependency can have in flight
// and still answer in time. It measures latency against the room between the
// usual latency and the time at which callers give up. Judging by that time alone
// would throttle a service that is slow but well.
type limiter struct {
	from  uint64 // it governs the attempts after this number
	cutAt uint64 // those up to this number were sent under a higher limit

	limit, least  float64
	inFlight      int
	peak          float64 // of inFlight, decaying
	lastSent      time.Time
	pausedUntil   time.Time
	promptAt      time.Time // of the last answer that showed no queue
	usual, recent float64   // latencies, in seconds
	futile        int       // see futileAttempts
}

func newLimiter(sent uint64, u *usual, least float64) limiter {
	limit, latency := u.overlap.load()+2, u.latency.load()
	return limiter{from: sent, cutAt: sent, limit: limit, least: least, peak: limit, usual: latency, recent: latency}
}

func (l *limiter) send(now time.Time) {
	l.inFlight++
	l.lastSent = now
}

// observe adjusts the limit after an attempt that it governs. Callers give up
// after timeout seconds, and sent is the latest attempt's number.
func (l *limiter) observe(t *Ticket, e Evidence, now time.Time, timeout float64, sent uint64) {
	l.peak = max(l.peak*0.98, float64(l.inFlight))
	l.inFlight--
	// A refusal's latency says nothing of a queue. Nor does the timeout of an
	// attempt that was sent while there was none: it was lost, and not waiting.
	if e != Answered && (e != TimedOut || t.began.Sub(l.promptAt).Seconds() < timeout/8) {
		return
	}
	took := now.Sub(t.began).Seconds()
	smooth(&l.recent, took, max(l.limit/2, 6))
	if e == Answered && (l.limit < 2 || l.recent < l.usual) {
		// With one attempt in flight, the latency is not of our making.
		smooth(&l.usual, took, 16)
	}
	if took < timeout/2 {
		l.futile = max(l.futile-4, 0)
	} else if l.limit < 4 {
		l.futile++
	}

	switch used, queueing := l.used(took, timeout), l.used(l.recent, timeout) > 0.5; {
	case e == TimedOut && (queueing || l.limit < 4):
		l.cut(t, sent, 0.5, l.least)
	case used > 0.5 && queueing:
		l.cut(t, sent, 0.7, min(l.limit, 1))
	case used > 0.5 || e == TimedOut:
	case used < 0.125:
		l.limit, l.promptAt = l.limit+1, now
	default:
		l.limit += min(l.limit/4, 0.5/math.Sqrt(l.limit))
	}
	if l.limit < 1 {
		l.pausedUntil = now.Add(time.Duration(took * (1/l.limit - 1) * float64(time.Second)))
	}
}

// cut lowers the limit, once for each round trip.
func (l *limiter) cut(t *Ticket, sent uint64, factor, least float64) {
	if t.number > l.cutAt {
		l.limit, l.cutAt = max(factor*min(l.limit, l.peak), least), sent
	}
}

// used returns how much of the room for queueing a latency takes up.
func (l *limiter) used(latency, timeout float64) float64 {
	if timeout == 0 {
		return 0
	}
	usual := min(l.usual, 0.75*timeout)
	return (latency - usual) / (timeout - usual)
}

// needless reports whether the limit has outgrown the demand, or does not help.
func (l *limiter) needless() bool { return l.limit >= 8*l.peak || l.wasFutile() }

func (l *limiter) wasFutile() bool { return l.futile >= futileAttempts }

// room returns how many more attempts may start, and if none, about how long
// that will last.
func (l *limiter) room(now time.Time) (n int, wait time.Duration) {
	if n = max(int(l.limit), 1) - l.inFlight; n > 0 && !now.Before(l.pausedUntil) {
		return n, 0
	}
	if now.Sub(l.lastSent) >= costlyProbe*maxProbeGap {
		return 1, 0 // the attempts in flight may never end
	}
	return 0, min(max(time.Duration(l.recent/l.limit*float64(time.Second)), minProbeGap), maxProbeGap)
}

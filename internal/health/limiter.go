package health

import (
	"math"
	"time"
)

const (
	startLimit = 4
	// saturation is the share of recent attempts that must time out. A queue that
	// grows without bound always gets there; a service that is only slow does not.
	saturation = 0.8
)

// A limiter finds how many attempts the dependency can have in flight and still
// answer in time. It compares the recent latency with the room between the lowest
// that it has seen and the time at which callers give up. Judging by that time
// alone would throttle a service that is slow but well.
type limiter struct {
	timeouts float64 // their share of recent attempts
	allowed  float64 // how long an attempt runs before it times out, in seconds; 0 if unknown

	// These are set only in an overload.
	limit          float64
	peak           float64 // of the attempts in flight, decaying
	recent, lowest float64 // the smoothed latency and its minimum, in seconds
	cutAt          uint64  // attempts up to this number were sent under a higher limit
	newestPrompt   uint64  // the highest number of an attempt that was answered promptly
}

func smooth(average *float64, sample, over float64) { *average += (sample - *average) / over }

func (l *limiter) observe(t *Ticket, e Evidence, now time.Time, inFlight int, sent uint64, limiting bool) {
	if e == NoEvidence {
		return
	}
	took := now.Sub(t.began).Seconds()
	if e != TimedOut {
		smooth(&l.timeouts, 0, 10)
	} else if smooth(&l.timeouts, 1, 10); t.watched {
		if l.allowed == 0 {
			l.allowed = took
		}
		smooth(&l.allowed, took, 8)
	}
	// A refusal's latency says nothing of a queue. Nor does a timeout that a later
	// attempt has overtaken, which was lost and not waiting.
	if limiting && t.watched && (e == Answered || e == TimedOut && t.number > l.newestPrompt) {
		l.adjust(t.number, took, e == Answered, inFlight, sent)
	}
}

func (l *limiter) adjust(number uint64, took float64, answered bool, inFlight int, sent uint64) {
	if l.recent == 0 {
		l.recent, l.lowest = took, took
	}
	smooth(&l.recent, took, 8)
	l.lowest = min(l.lowest, l.recent)
	if l.limit < 2 && answered {
		// With one attempt in flight, the latency is not of our making.
		smooth(&l.lowest, l.recent, 8)
	}
	l.peak = max(l.peak*0.98, float64(inFlight+1))

	switch used := l.used(took); {
	case used > 0.5 && l.used(l.recent) > 0.5 || !answered && l.timeouts > 0.5:
		if number > l.cutAt {
			l.limit, l.cutAt = max(0.7*min(l.limit, l.peak), 1), sent
		}
	case !answered || used > 0.5:
	case used < 0.125:
		l.limit++
		l.newestPrompt = max(l.newestPrompt, number)
	default:
		l.limit += 1 / math.Sqrt(l.limit)
	}
}

// used returns how much of the room for queueing a latency takes up.
func (l *limiter) used(latency float64) float64 {
	if l.allowed == 0 {
		return 0
	}
	usual := min(l.lowest, 0.75*l.allowed)
	return (latency - usual) / (l.allowed - usual)
}

func (l *limiter) restart(sent uint64) {
	l.limit, l.peak, l.cutAt = startLimit, startLimit, sent
}

func (l *limiter) saturated() bool { return l.timeouts >= saturation }

// slack reports whether the limit has outgrown the demand.
func (l *limiter) slack() bool { return l.limit >= 8*l.peak }

func (l *limiter) quiet() bool { return l.timeouts < 0.01 }

func (l *limiter) room(inFlight int) int { return max(int(l.limit)-inFlight, 0) }

// turnover returns about how long it takes for room to come free.
func (l *limiter) turnover() time.Duration {
	return min(max(time.Duration(l.recent/max(l.limit, 1)*float64(time.Second)), minProbeGap), maxProbeGap)
}

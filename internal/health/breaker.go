package health

import (
	"math"
	"time"
)

const (
	// tripFailures in a row mean that nothing works. A rate would trip while half
	// of the calls still succeed.
	tripFailures = 20

	// A probe goes each twentieth of the outage so far, within these bounds.
	minProbeGap     = 20 * time.Millisecond
	maxProbeGap     = 500 * time.Millisecond
	maxWorkProbeGap = 5 * time.Second

	// After an outage a worker takes rampStart attempts at once, and twice as
	// many each second, for rampTime.
	rampStart = 4
	rampTime  = 8 * time.Second
)

// A breaker finds a run of failures, and spaces the probes that follow it.
type breaker struct {
	newestAnswer uint64 // the highest number of an attempt that was answered

	// These describe the run: the attempts after newestAnswer that have ended.
	failures, ended int
	first, last     uint64

	lastProbe time.Time
	recovered time.Time
	answers   int // since then
}

func (b *breaker) observe(number uint64, e Evidence) {
	switch {
	case e == Answered:
		b.newestAnswer = max(b.newestAnswer, number)
		b.failures, b.ended = 0, 0
		b.answers++
	case number < b.newestAnswer: // a later attempt has already got through
	case b.ended == 0 && e == NoEvidence:
	default:
		if b.ended++; b.ended == 1 {
			b.first, b.last = number, number
		}
		b.first, b.last = min(b.first, number), max(b.last, number)
		if e != NoEvidence {
			b.failures++
		}
	}
}

// tripped demands that most of the attempts sent during the run have ended. In
// a burst, the few quick failures all arrive before the many slow successes.
func (b *breaker) tripped() bool {
	return b.failures >= tripFailures && 4*uint64(b.ended) >= 3*(b.last-b.first+1)
}

// untilProbe returns the time until a probe is due, in an outage that began at since.
func (b *breaker) untilProbe(now, since time.Time, mode Mode) time.Duration {
	longest := maxProbeGap
	if mode == HoldWork {
		longest = maxWorkProbeGap
	}
	gap := min(max(b.lastProbe.Sub(since)/20, minProbeGap), longest)
	if passed := now.Sub(b.lastProbe); passed < gap && passed > -gap { // a clock that was set back holds nothing
		return gap - passed
	}
	return 0
}

func (b *breaker) probe(now time.Time) { b.lastProbe = now }

func (b *breaker) recover(now time.Time) { b.recovered, b.answers = now, 0 }

// rampRoom returns how many more attempts a worker may start. Each answer since
// the outage adds one, so quick work is soon at full speed.
func (b *breaker) rampRoom(now time.Time, inFlight int) int {
	if !b.ramping(now) {
		return math.MaxInt
	}
	return max(rampStart<<(now.Sub(b.recovered)/time.Second)+b.answers-inFlight, 0)
}

func (b *breaker) ramping(now time.Time) bool {
	passed := now.Sub(b.recovered)
	return passed >= 0 && passed < rampTime && b.answers < rampStart<<(rampTime/time.Second)
}

func (b *breaker) quiet(now time.Time) bool { return b.failures == 0 && !b.ramping(now) }

package health

import (
	"math"
	"time"
)

const (
	// tripFailures in a row mean that nothing works. A rate would trip while half
	// of the calls still succeed.
	tripFailures = 20
	// An outage shorter than blip doubles the run that trips the breaker, so that
	// it does not flap on a dependency that fails most attempts but not all.
	blip = 2 * time.Second

	// A probe goes each twentieth of the outage so far, within these bounds.
	minProbeGap = 20 * time.Millisecond
	maxProbeGap = 500 * time.Millisecond
	// Costly probes go this many times less often. A probe is costly if it uses
	// up an attempt of durable work, or if it may be left in a queue and fewer than
	// heldPerProbe attempts were held since the last. Otherwise the probes of many
	// quiet clients would keep a service down by themselves.
	costlyProbe  = 10
	heldPerProbe = 80

	// After an outage a worker takes rampStart attempts at once, and twice as
	// many each second, for rampSeconds.
	rampStart   = 4
	rampSeconds = 8
)

// A run is the attempts that have ended since the last answer, and were sent
// after the newest that was answered.
type run struct {
	began                         time.Time
	first, last                   uint64 // their lowest and highest numbers
	ended                         int
	failures, timeouts, throttles int
	// suspected is the number of the latest attempt sent when the run was one short
	// of tripping, and confirmed says whether a later one has failed.
	suspected uint64
	confirmed bool
	arrivals  int // first attempts sent since the run began
}

func (r *run) add(number uint64, e Evidence, now time.Time) {
	if r.ended++; r.ended == 1 {
		r.began, r.first = now, number
	}
	r.first, r.last = min(r.first, number), max(r.last, number)
	switch e {
	case NoEvidence:
		return
	case TimedOut:
		r.timeouts++
	case Throttled:
		r.throttles++
	default:
	}
	r.failures++
	r.confirmed = r.confirmed || r.suspected > 0 && number > r.suspected
}

// mayBeQueued reports whether the dependency may still have the work of the run
// before it.
func (r *run) mayBeQueued() bool { return 4*r.timeouts > r.failures }

// A breaker finds a run of failures, and spaces the probes that follow it.
type breaker struct {
	newestAnswer uint64 // the highest number of an attempt that was answered
	run          run
	blips        int // outages in a row that were shorter than blip

	lastProbe time.Time
	held      int // since then

	recovered time.Time
	answers   int // since then
}

func (b *breaker) observe(number, sent uint64, e Evidence, now time.Time) {
	switch {
	case e == Answered:
		b.newestAnswer, b.run = max(b.newestAnswer, number), run{}
		b.answers++
	case number > b.newestAnswer && (e != NoEvidence || b.run.ended > 0):
		b.run.add(number, e, now)
		if b.run.suspected == 0 && (b.run.failures+1)>>b.blips >= tripFailures {
			b.run.suspected = sent
		}
	}
}

func (b *breaker) tripped(now time.Time) bool {
	r := &b.run
	return r.failures>>b.blips >= tripFailures &&
		// One wave of failures, as when connections are reset, is over before anything
		// could be held. But if calls keep coming and time out, waiting to see one more
		// do so would double the queue.
		(r.confirmed || r.mayBeQueued() && r.arrivals >= tripFailures/2) &&
		// In a burst, the few quick failures all arrive before the many slow
		// successes, so most of the attempts sent meanwhile must have ended.
		4*uint64(r.ended) >= 3*(r.last-r.first+1) &&
		// A quota refuses everything for the rest of each second.
		(2*r.throttles < r.failures || now.Sub(r.began) >= blip)
}

// untilProbe returns the time until a probe is due, in an outage that began at since.
func (b *breaker) untilProbe(now, since time.Time, costly bool) time.Duration {
	gap := min(max(b.lastProbe.Sub(since)/20, minProbeGap), maxProbeGap)
	if costly {
		gap *= costlyProbe
	}
	if passed := now.Sub(b.lastProbe); passed.Abs() < gap { // a clock that was set back holds nothing for long
		return gap - passed
	}
	return 0
}

// crowded reports whether a probe of a call is costly.
func (b *breaker) crowded() bool { return b.run.mayBeQueued() && b.held < heldPerProbe }

func (b *breaker) probe(now time.Time) { b.lastProbe, b.held = now, 0 }

// recover ends an outage, which may have been a false alarm.
func (b *breaker) recover(now time.Time, falseAlarm bool) {
	b.recovered, b.answers = now, 0
	if b.blips++; !falseAlarm {
		b.blips = 0
	}
}

// rampRoom returns how many more attempts a worker may start. Each answer since
// the outage adds one, so that quick work is soon at full speed.
func (b *breaker) rampRoom(now time.Time, inFlight int) int {
	if !b.ramping(now) {
		return math.MaxInt
	}
	return max(rampStart<<(now.Sub(b.recovered)/time.Second)+b.answers-inFlight, 0)
}

func (b *breaker) ramping(now time.Time) bool {
	passed := now.Sub(b.recovered)
	return passed >= 0 && passed < rampSeconds*time.Second && b.answers < rampStart<<rampSeconds
}

func (b *breaker) quiet(now time.Time) bool { return b.run.failures == 0 && !b.ramping(now) }

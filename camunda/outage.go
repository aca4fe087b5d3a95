package camunda

import (
	"math"
	"sync"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/attempt"
	"github.com/retry/retry/internal/driver"
	"github.com/retry/retry/internal/health"
)

// outage holds a topic's fetches back while the dependency of its policy is unwell.
//
// A probe that fails uses up an attempt, and the engine offers the same tasks first again and again, so in a long
// outage each probe would end one in an incident. After a probe that is a task's last attempt, the topic therefore
// pauses for a share of the outage so far. The incidents then grow with the logarithm of its length.
type outage struct {
	dependency *health.Dependency // nil if the policy has none
	clock      health.Clock

	mu sync.Mutex
	// notBefore holds back any fetch, and nextProbe those of the outage that began at since.
	notBefore, nextProbe, since time.Time
	longestDelay                time.Duration // of the topic's retries
}

const (
	// The pause is the outage so far over pauseDivisor. It is no longer than a retry's wait, or else than minPauseLimit.
	pauseDivisor  = 5
	minPauseLimit = time.Minute
	// startTime lets fetched tasks start, since the dependency counts only those that have.
	startTime = 20 * time.Millisecond
)

func (o *outage) watch(policy *retry.Policy) {
	o.dependency, o.clock = driver.DependencyOf(policy), policy.Clock()
}

func (o *outage) isDown() bool { return o.dependency.Status().Health == attempt.Down }

// room returns how many tasks may be fetched, which is math.MaxInt while all is well. With 0 comes the time
// to wait before asking again.
func (o *outage) room(now time.Time) (n int, wait time.Duration) {
	if o.dependency == nil {
		return math.MaxInt, 0
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	switch status := o.dependency.Status(); {
	case now.Before(o.notBefore):
		return 0, o.notBefore.Sub(now)
	case now.Before(o.nextProbe) && status.Since.Equal(o.since):
		return 0, min(o.nextProbe.Sub(now), maxPause) // another call may find the dependency well
	}
	return o.dependency.Room(o.clock.Now())
}

// holdBack stops fetches for d.
func (o *outage) holdBack(d time.Duration) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.notBefore = time.Now().Add(d)
}

// lastAttempt notes that a task's last attempt begins or has failed.
func (o *outage) lastAttempt() {
	status := o.dependency.Status()
	if status.Health != attempt.Down {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	pause := min(o.clock.Now().Sub(status.Since)/pauseDivisor, max(o.longestDelay, minPauseLimit))
	o.since, o.nextProbe = status.Since, time.Now().Add(pause)
}

// decided notes the policy's decision on an attempt.
func (o *outage) decided(d retry.Decision) {
	switch {
	case o.dependency == nil:
	case d.Held:
		o.holdBack(min(d.Delay, maxPause))
	case d.Outcome == attempt.Exhausted:
		o.lastAttempt()
	default:
		o.mu.Lock()
		defer o.mu.Unlock()
		o.longestDelay = max(o.longestDelay, d.Delay)
	}
}

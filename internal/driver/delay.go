package driver

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/retry/retry/attempt"
	"github.com/retry/retry/internal/durations"
)

// timeLeft returns the time to ctx's deadline, if that bounds the call's waits.
// A deadline is in real time, and says nothing of a wait on another clock.
func (c *Call) timeLeft(ctx context.Context) time.Duration {
	if deadline, ok := ctx.Deadline(); ok && !c.durable && c.policy.Clock == nil {
		return time.Until(deadline)
	}
	return durations.Max
}

// setDelay fills in f's Rand and Delay.
func (c *Call) setDelay(f *attempt.Failure, hint, timeLeft time.Duration) {
	p := c.policy
	f.Rand = p.rand(f.Number)
	f.Delay, _ = p.Backoff.Delay(f)
	if c.stage == held {
		if _, counted := p.Rule.MaxAttempts(); !counted {
			// A held attempt takes no time, so a call with short waits would spin.
			f.Delay = max(f.Delay, c.hold.Wait)
		}
	}
	if hint == 0 {
		return
	}
	// Without jitter, all the clients that got the same hint return together. It
	// keeps within the limits, so that it is never the reason for giving up.
	jitter := min(hint/5, max(timeLeft-hint, 0)/2)
	if spare := p.Rule.Horizon(f.Number) - f.Elapsed; spare >= hint {
		jitter = min(jitter, spare-hint)
	}
	f.Delay = max(f.Delay, durations.Between(hint, durations.Add(hint, jitter), f.Rand))
}

// rand returns the jitter for an attempt. A seeded policy derives it from the
// attempt's number, so that it needs no state and survives a restart.
func (p *Policy) rand(number int) uint64 {
	if !p.Seeded {
		return rand.Uint64()
	}
	return rand.NewPCG(p.Seed, uint64(number)).Uint64()
}

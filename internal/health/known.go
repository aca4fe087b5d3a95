package health

import (
	"context"
	"fmt"
	"math"
)

// Limits are those that a dependency is known to have. Zero fields mean none.
type Limits struct {
	InFlight int
	Pace     func(context.Context) error
}

type knownLimits struct {
	slots chan struct{}
	pace  func(context.Context) error
}

func (l Limits) known() *knownLimits {
	switch {
	case l.InFlight > 0:
		return &knownLimits{slots: make(chan struct{}, l.InFlight), pace: l.Pace}
	case l.Pace != nil:
		return &knownLimits{pace: l.Pace}
	}
	return nil
}

// MaxInFlight returns d's known limit on attempts in flight, or math.MaxInt.
func (d *Dependency) MaxInFlight() int {
	if d.known == nil || d.known.slots == nil {
		return math.MaxInt
	}
	return cap(d.known.slots)
}

// awaitTurn waits for the known limits, unless the attempt would be held anyway.
func (d *Dependency) awaitTurn(ctx context.Context, clock Clock, mode Mode, h History, t *Ticket, hasSlot bool) (hold Hold) {
	if d.watching.Load() {
		d.mu.Lock()
		hold = d.check(clock.Now(), mode, h)
		d.mu.Unlock()
		if hold.Err != nil {
			return hold
		}
	}
	if err := d.known.acquire(ctx, t, hasSlot); err != nil {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.held++
		return Hold{Err: fmt.Errorf("%w, as %q had no turn for it: %w", ErrHeld, d.name, err), Wait: maxProbeGap}
	}
	return Hold{}
}

// acquire paces an attempt only once it has a slot, or those that had waited for
// slots would leave together.
func (k *knownLimits) acquire(ctx context.Context, t *Ticket, hasSlot bool) error {
	if k.slots != nil && !hasSlot {
		select {
		case k.slots <- struct{}{}:
			t.slot = true
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if k.pace == nil {
		return nil
	}
	err := k.pace(ctx)
	if err != nil {
		k.release(t)
	}
	return err
}

func (k *knownLimits) release(t *Ticket) {
	if t.slot {
		t.slot = false
		<-k.slots
	}
}

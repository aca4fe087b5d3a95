package health

import (
	"context"
	"fmt"
	"math"
	"time"
)

// Limits are those that a dependency is known to have. Zero fields mean none.
type Limits struct {
	InFlight int
	Pace     func(context.Context) error
	TryPace  func() bool // takes a turn of Pace's if one is free now
}

// slots is a semaphore.
type slots chan struct{}

type knownLimits struct {
	slots   slots
	pace    func(context.Context) error
	tryPace func() bool
}

func (l Limits) known() *knownLimits {
	switch {
	case l.InFlight > 0:
		return &knownLimits{slots: make(slots, l.InFlight), pace: l.Pace, tryPace: l.TryPace}
	case l.Pace != nil:
		return &knownLimits{pace: l.Pace, tryPace: l.TryPace}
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
func (d *Dependency) awaitTurn(ctx context.Context, clock Clock, mode Mode, h History, t *Ticket, outer slots) (hold Hold) {
	if d.watching.Load() {
		d.mu.Lock()
		hold = d.check(clock.Now(), mode, h)
		d.mu.Unlock()
		if hold.Err != nil {
			return hold
		}
	}
	if deadline, ok := ctx.Deadline(); ok {
		// In a long queue every turn would come just before its deadline, and be wasted.
		needed := min(time.Duration(2*d.usual.latency.load()*float64(time.Second)), time.Until(deadline)/2)
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, deadline.Add(-needed))
		defer cancel()
	}
	if err := d.known.acquire(ctx, t, outer); err != nil {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.held++
		return Hold{Err: fmt.Errorf("%w, as %q had no turn for it: %w", ErrHeld, d.name, err), Wait: maxProbeGap}
	}
	return Hold{}
}

// acquire takes a free slot, or the one that an outer attempt lends. It paces the
// attempt only then, or those that had waited for slots would leave together.
func (k *knownLimits) acquire(ctx context.Context, t *Ticket, outer slots) error {
	if k.slots != nil {
		select {
		case outer <- struct{}{}:
			t.slot = outer
		default:
			select {
			case outer <- struct{}{}:
				t.slot = outer
			case k.slots <- struct{}{}:
				t.slot = k.slots
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		t.loan = make(slots, 1)
	}
	if k.pace == nil {
		return nil
	}
	err := k.pace(ctx)
	if err != nil {
		t.releaseSlot()
	}
	return err
}

func (t *Ticket) releaseSlot() {
	if t.slot == nil {
		return
	}
	slot, loan := t.slot, t.loan
	t.slot = nil
	// Taking the loan back leaves nothing to borrow for a context that lives on.
	select {
	case loan <- struct{}{}:
		<-slot
	default: // an inner call has outlived the attempt, and keeps its slot
		go func() {
			loan <- struct{}{}
			<-slot
		}()
	}
}

package health

import (
	"context"
	"slices"
)

// A restraint is a dependency that has a say in the hedges made inside one of
// its attempts, because it has known limits or was unwell when the attempt began.
type restraint struct {
	*Dependency
	unwell bool
}

// restraints is the context key of a []restraint, the outermost first.
type restraints struct{}

// restrain returns ctx with d among its restraints.
func (d *Dependency) restrain(ctx context.Context, unwell bool) context.Context {
	outer, _ := ctx.Value(restraints{}).([]restraint)
	if slices.Contains(outer, restraint{d, unwell}) {
		return ctx
	}
	return context.WithValue(ctx, restraints{}, append(slices.Clip(outer), restraint{d, unwell}))
}

// AdmitHedge takes a turn for a hedge from every dependency whose attempt ctx is
// inside. It never waits: it refuses if one is unwell, or has no turn free.
// Otherwise the caller makes the hedge under hedgeCtx, and then calls release.
func AdmitHedge(ctx context.Context) (hedgeCtx context.Context, release func(), ok bool) {
	all, _ := ctx.Value(restraints{}).([]restraint)
	if slices.ContainsFunc(all, func(r restraint) bool { return r.unwell }) {
		return nil, nil, false
	}
	tickets := make([]Ticket, len(all))
	release = func() {
		for i := range tickets {
			tickets[i].releaseSlot()
		}
	}
	for i, r := range all {
		if !r.known.tryAcquire(&tickets[i]) {
			release()
			return nil, nil, false
		}
		if tickets[i].slot != nil {
			ctx = context.WithValue(ctx, admitted{r.Dependency}, tickets[i].loan)
		}
	}
	return ctx, release, true
}

// tryAcquire is like acquire, but takes only what is free. The caller releases
// t's slot, even after a refusal.
func (k *knownLimits) tryAcquire(t *Ticket) bool {
	if k.slots != nil {
		select {
		case k.slots <- struct{}{}:
			t.slot, t.loan = k.slots, make(slots, 1)
		default:
			return false
		}
	}
	return k.pace == nil || k.tryPace != nil && k.tryPace()
}

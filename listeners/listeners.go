// Package listeners observes attempts.
package listeners

import (
	"context"
	"time"

	"github.com/retry/retry/attempt"
	"github.com/retry/retry/internal/argument"
)

// A Listener hears each attempt of a call once, in order, and one more Canceled
// event if a wait is cut short. It runs before the wait, on the goroutine that
// made the attempt, with the call's context. Calls that share a policy share
// its listeners, so those must be safe for concurrent use.
type Listener func(context.Context, Event)

// An Event is an attempt and what follows it.
type Event struct {
	// Policy is the policy's name, if it has one.
	Policy string
	// Number is 1 for the first attempt.
	Number int
	// Err is the error that the attempt returned.
	Err error
	// Elapsed is the time since the first attempt began.
	Elapsed time.Duration
	// Delay is the wait that follows, if Outcome is Retrying.
	Delay time.Duration
	// Outcome is what the policy decided.
	Outcome attempt.Outcome
	// DuringWait marks the event for a wait that was cut short. It is not an
	// attempt: Number and Err repeat those of the event before.
	DuringWait bool
	// Held marks an attempt that a dependency held, so that nothing was sent.
	// Err is the call's last real failure, or else holds retry.ErrHeld.
	Held bool
	// Change is set if this attempt changed the health of a dependency. Of all
	// the calls that share the dependency, one event reports each change.
	Change *Change
}

// A Change is a dependency's move from one state of health to another.
type Change struct {
	// Dependency is the dependency's name.
	Dependency string
	// From and To differ.
	From, To attempt.Health
}

// OnFailure passes each failed or held attempt to l, whatever follows it.
func OnFailure(l Listener) Listener {
	return when("listeners.OnFailure", l, func(e Event) bool { return e.Outcome != attempt.Succeeded && !e.DuringWait })
}

// OnRetry passes to l the failed attempts that are to be retried.
func OnRetry(l Listener) Listener {
	return when("listeners.OnRetry", l, func(e Event) bool { return e.Outcome == attempt.Retrying })
}

// OnGiveUp passes to l the last event of a call that fails, for any reason.
func OnGiveUp(l Listener) Listener {
	return when("listeners.OnGiveUp", l, func(e Event) bool { return e.Outcome != attempt.Succeeded && e.Outcome != attempt.Retrying })
}

// OnSuccess passes to l the attempt that succeeds.
func OnSuccess(l Listener) Listener {
	return when("listeners.OnSuccess", l, func(e Event) bool { return e.Outcome == attempt.Succeeded })
}

func when(fn string, l Listener, wanted func(Event) bool) Listener {
	argument.Given(fn, "l", l != nil)
	return func(ctx context.Context, e Event) {
		if wanted(e) {
			l(ctx, e)
		}
	}
}

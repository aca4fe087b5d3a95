package retry

import (
	"context"
	"time"

	"github.com/retry/retry/attempt"
	"github.com/retry/retry/internal/argument"
	"github.com/retry/retry/internal/health"
)

// A Dependency lets all the calls to one service learn from each other, so that
// their retries end an outage instead of feeding it. It does the work of a
// circuit breaker, a retry budget and an adaptive concurrency limit, and has
// nothing to tune. Share it through [Policy.WithDependency]. It is safe for
// concurrent use.
//
// A failure counts against it if the policy's filters would retry it, or if a
// deadline passed. A rejected error is an answer, and a caller's cancel says
// nothing. While the service is unwell, the Dependency holds attempts:
//
//   - In a call, a held attempt sends nothing, counts against the limits, and
//     waits as a failure does. The call ends with its own last real failure, or
//     with [ErrHeld] if it had none.
//   - In [Policy.Step], a held attempt counts for nothing, and names a time to
//     come back.
type Dependency struct{ health *health.Dependency }

// NewDependency returns a healthy dependency. Listeners and errors call it name.
func NewDependency(name string, options ...DependencyOption) *Dependency {
	argument.Given("retry.NewDependency", "name", name != "")
	var limits health.Limits
	for _, option := range options {
		argument.Given("retry.NewDependency", "each option", option.apply != nil)
		option.apply(&limits)
	}
	return &Dependency{health.New(name, limits)}
}

// A DependencyOption states a limit that a service is known to have. An attempt
// waits for its turn under it, before its attempt timeout begins.
type DependencyOption struct{ apply func(*health.Limits) }

// MaxInFlight lets at most n attempts run at once. It panics if n < 1.
func MaxInFlight(n int) DependencyOption {
	argument.AtLeast("retry.MaxInFlight", "n", n, 1)
	return DependencyOption{func(l *health.Limits) { l.InFlight = n }}
}

// PacedBy makes each attempt wait for limiter, such as a *rate.Limiter of
// golang.org/x/time/rate. If Wait fails, the attempt is held. A hedge does not
// wait: it is sent only if limiter has a method Allow() bool, and that allows it.
func PacedBy(limiter interface{ Wait(context.Context) error }) DependencyOption {
	argument.Given("retry.PacedBy", "limiter", limiter != nil)
	var allow func() bool
	if l, ok := limiter.(interface{ Allow() bool }); ok {
		allow = l.Allow
	}
	return DependencyOption{func(l *health.Limits) { l.Pace, l.TryPace = limiter.Wait, allow }}
}

// A DependencyStatus is a [Dependency] at one moment.
type DependencyStatus struct {
	// Name is the name given to [NewDependency].
	Name string
	// Health is Healthy, Down or Overloaded. Only attempts change it.
	Health attempt.Health
	// Since is when Health last changed, and zero if it never has.
	Since time.Time
	// Sent and Held count all attempts so far.
	Sent, Held uint64
}

// Status returns d's present state.
func (d *Dependency) Status() DependencyStatus { return DependencyStatus(d.health.Status()) }

func (d *Dependency) core() *health.Dependency {
	if d == nil {
		return nil
	}
	return d.health
}

package driver

import (
	"context"
	"math"
	"time"

	"github.com/retry/retry/attempt"
	"github.com/retry/retry/internal/health"
	"github.com/retry/retry/internal/ruletree"
)

// Options are what a driver brings to a call. The zero value serves.
type Options struct {
	// Filter applies wherever the policy names no errors. Get it from a
	// rules.Rule with opaque.Reveal.
	Filter ruletree.Rule
	// MaxHint, unless 0, is the longest hint that is waited for. A failure with
	// a longer one is Rejected. Shorter ones extend retry.Default's time limit.
	MaxHint time.Duration
	// Dependency applies if the policy has none, and holds only retries. A
	// [health.Table] keeps one for each origin.
	Dependency *health.Dependency
}

// Progress is all that a call must remember between attempts to be decided alike.
type Progress struct {
	Attempts  int
	Started   time.Time
	PrevDelay time.Duration
	Remaining int  // attempts left, if Resumed
	Resumed   bool // whether Remaining replaces the limits
	Counts    ruletree.Counts
}

func (p *Progress) count() {
	if p.Attempts < math.MaxInt {
		p.Attempts++
	}
	if p.Resumed {
		p.Remaining--
	}
}

// A Call is one operation through all its attempts. One goroutine uses it at a
// time, and each Start is followed by one Finish.
type Call struct {
	policy   *Policy
	options  Options
	durable  bool // the wait happens elsewhere, and Progress is stored
	progress Progress

	last      Decision
	extension time.Duration       // the hinted waits so far
	lastErr   error               // of the last attempt that ran, or else of the last that was held
	lastHint  time.Duration       // of lastErr
	ran       bool                // whether any attempt has run
	counters  ruletree.CounterSet // those that lastErr matched
	history   health.History

	// These describe the attempt between Start and Finish.
	stage  stage
	began  time.Time
	ctx    context.Context // the attempt's, if it has a timeout
	ticket health.Ticket
	hold   health.Hold
}

type stage uint8

const (
	idle    stage = iota // no attempt has started, or its context had ended
	running              // the driver is making the attempt
	held                 // the dependency is spared the attempt
)

// Begin returns a call that has made no attempt.
func Begin(p *Policy, options Options) Call { return Call{policy: p, options: options} }

// Init is [Begin] in place, for a zero Call that is a field: assigning one copies
// it, which shows in the time of a call that succeeds at once.
func (c *Call) Init(p *Policy, options Options) { c.policy, c.options = p, options }

// Start begins an attempt, after waiting for its turn under a dependency's known
// limits. If ok, the driver makes the attempt under actx, and calls cancel once
// it is over, which may be after Finish. If not, ctx has ended or the attempt is
// held, and the driver goes straight to Finish.
func (c *Call) Start(ctx context.Context) (actx context.Context, cancel context.CancelFunc, ok bool) {
	if ctx.Err() != nil {
		return nil, nil, false
	}
	p := c.policy
	if !p.Made {
		panic("retry: the Policy is a zero value, which would never retry; make one with retry.New, retry.Parse or a retry.Config")
	}
	c.stage = running
	if dep := c.dependency(); dep != nil && !dep.Pass(p, &c.history, &c.ticket) {
		if ctx, c.hold = dep.Admit(ctx, p, c.mode(), c.history, &c.ticket); c.hold.Err != nil {
			c.stage = held
		}
	}
	if c.durable || p.timed && (c.progress.Attempts == 0 || p.ResetAfter > 0) {
		c.began = c.now()
	}
	if c.stage == held || p.AttemptTimeout == 0 {
		return ctx, noCancel, c.stage == running
	}
	c.ctx, cancel = p.WithTimeout(ctx, p.AttemptTimeout)
	return c.ctx, cancel, true
}

func (c *Call) mode() health.Mode {
	switch {
	case c.durable:
		return health.HoldWork
	case c.policy.Dependency == nil:
		return health.HoldRetries
	}
	return health.HoldAny
}

// Abandon gives back what a running attempt holds of its dependency, for an
// attempt that will not reach Finish. At any other time it does nothing.
func (c *Call) Abandon() {
	if c.stage == running {
		c.report(health.NoEvidence)
		c.stage = idle
	}
}

// Try makes one attempt of op, which ends when op returns, and decides on it.
func (c *Call) Try(ctx context.Context, op func(context.Context) error) Decision {
	return c.Finish(ctx, c.run(ctx, op), ByPolicy)
}

func (c *Call) run(ctx context.Context, op func(context.Context) error) error {
	actx, cancel, ok := c.Start(ctx)
	if !ok {
		return nil
	}
	if c.ctx != nil {
		defer cancel()
	}
	return op(actx)
}

// dependency returns the one that the call reports to, or nil.
func (c *Call) dependency() *health.Dependency {
	if c.policy.Dependency != nil {
		return c.policy.Dependency
	}
	return c.options.Dependency
}

// SetDependency replaces Options.Dependency for the attempts that follow, which
// go to another origin.
func (c *Call) SetDependency(d *health.Dependency) { c.options.Dependency = d }

// now returns a wall-clock time to a durable call, which stores it.
func (c *Call) now() time.Time {
	if c.durable {
		return c.policy.ClockOrSystem().Now()
	}
	return c.policy.Now()
}

// Do takes a call of op to its end.
func (p *Policy) Do(ctx context.Context, op func(context.Context) error) error {
	if !p.quiet || ctx.Err() != nil {
		return p.loop(ctx, op, nil, 0)
	}
	// Most calls succeed at once, and then a quiet policy needs no Call.
	var began time.Duration
	if p.timed {
		began = time.Since(processTime)
	}
	if err := op(ctx); err != nil {
		return p.loop(ctx, op, err, began)
	}
	return nil
}

// loop takes a call to its end. If first is not nil, it is the error of a first
// attempt that began that long after processTime.
func (p *Policy) loop(ctx context.Context, op func(context.Context) error, first error, began time.Duration) error {
	var c Call
	c.policy = p
	defer c.Abandon()
	err := first
	if err == nil {
		err = c.run(ctx, op)
	} else {
		c.stage, c.began = running, processTime.Add(began)
	}
	for {
		if c.finish(ctx, err, ByPolicy); c.last.Outcome != attempt.Retrying {
			return c.last.Err
		}
		c.Wait(ctx)
		err = c.run(ctx, op)
	}
}

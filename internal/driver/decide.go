package driver

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/retry/retry/attempt"
	"github.com/retry/retry/internal/durations"
	"github.com/retry/retry/internal/health"
	"github.com/retry/retry/internal/ruletree"
	"github.com/retry/retry/listeners"
)

// GaveUp makes a *retry.Error. Package retry sets it, since it declares that
// type and imports this package.
var GaveUp func(outcome attempt.Outcome, attempts int, last, ctxErr, cause error) error

// A Verdict is what a driver knows of a failure that its error does not say. It
// binds this call alone, and no policy around it. Verdicts combine with |.
type Verdict uint8

const (
	// Final means that this call must not repeat the attempt. The filters still
	// say whether it counts against the dependency.
	Final Verdict = 1 << iota
	// Local means that the attempt failed before it reached the dependency, and
	// says nothing of its health.
	Local
	// Free means that the retry puts no load on a failing dependency, as after a
	// refused token, and spends none of the policy's budget.
	Free
	// unfiltered means that the attempt has no error of its own for filters to see.
	unfiltered

	// ByPolicy leaves everything to the policy.
	ByPolicy Verdict = 0
)

// A Decision is what follows an attempt.
type Decision struct {
	Outcome attempt.Outcome
	// Delay is the wait before the next attempt, if Outcome is Retrying.
	Delay time.Duration
	// Err is what the call returns, or if Outcome is Retrying, the error of the
	// last attempt that ran.
	Err error
	// Held is true if the dependency held the attempt.
	Held bool
	// Retryable is true if the filters would retry the failure, whatever the
	// limits and the verdict say.
	Retryable bool
}

// Finish is the one place where a policy is applied. It records the attempt
// that Start began, tells the dependency and the listeners, and says what
// follows. If Start did not allow an attempt, err and verdict are ignored.
func (c *Call) Finish(ctx context.Context, err error, verdict Verdict) Decision {
	if err != nil || c.stage != running || c.policy.listeners != nil || c.durable {
		return c.finish(ctx, err, verdict)
	}
	// Nobody asks how a success went, so it needs no record.
	if dep := c.Dependency(); c.policy.Budget != nil || dep != nil && !dep.Ignores(&c.ticket) {
		c.answered()
	}
	c.stage = idle
	return Decision{Outcome: attempt.Succeeded}
}

func (c *Call) finish(ctx context.Context, err error, verdict Verdict) Decision {
	switch {
	case c.stage == idle || c.stage == held && ctx.Err() != nil:
		return c.interrupted(ctx)
	case c.stage == held && c.durable:
		return c.postponed(ctx)
	}

	var f attempt.Failure
	c.record(&f, err)
	d := Decision{Outcome: attempt.Succeeded, Held: c.stage == held}
	var change *listeners.Change
	switch poll, isPoll := err.(*pending); { //nolint:errorlint // one that is deeper belongs to another call
	case d.Held:
		c.decide(ctx, &d, &f, Marks{Hint: c.lastHint}, unfiltered)
	case err == nil:
		change = c.answered()
	case isPoll:
		f.Err, c.lastErr = poll.error, poll.error
		change = c.answered()
		c.decide(ctx, &d, &f, Marks{}, unfiltered)
	default:
		marks := MarksOf(err)
		c.decide(ctx, &d, &f, marks, verdict)
		if c.Dependency() != nil {
			change = c.report(c.evidence(ctx, marks, verdict, d.Retryable))
		}
	}
	c.stage, c.delay = idle, d.Delay
	if c.policy.listeners != nil {
		c.policy.emit(ctx, listeners.Event{Number: f.Number, Err: f.Err, Elapsed: f.Elapsed, Delay: d.Delay, Outcome: d.Outcome, Held: d.Held, Change: change})
	}
	return d
}

// record counts the attempt, and describes it in f.
func (c *Call) record(f *attempt.Failure, err error) {
	p, s := c.policy, &c.progress
	if c.stage == running {
		c.lastErr, c.ran = err, true
	} else if !c.ran {
		c.lastErr = c.hold.Err
	}
	if s.Started.IsZero() {
		s.Started = c.began
	}
	if p.timed {
		ended := c.now()
		if err != nil && p.ResetAfter > 0 && ended.Sub(c.began) >= p.ResetAfter {
			*s = Progress{Started: ended, Remaining: s.Remaining, Resumed: s.Resumed}
		}
		f.Elapsed = max(ended.Sub(s.Started), 0)
	}
	s.count()
	f.Number, f.Err, f.PrevDelay = s.Attempts, c.lastErr, s.PrevDelay
}

// decide fills in d with what follows a failure.
func (c *Call) decide(ctx context.Context, d *Decision, f *attempt.Failure, marks Marks, verdict Verdict) {
	p := c.policy
	d.Outcome, d.Err = attempt.Rejected, f.Err
	if marks.Permanent && verdict&Final == 0 {
		return
	}
	c.lastHint = marks.Hint
	timeLeft := c.timeLeft(ctx)
	c.setDelay(f, marks.Hint, timeLeft)
	var allowed bool
	allowed, d.Retryable = c.applyRule(f, marks.Hint, verdict)

	var ctxErr, cause error
	switch {
	case marks.Stops():
		return
	case ctx.Err() != nil:
		d.Outcome, ctxErr, cause = attempt.Canceled, ctx.Err(), context.Cause(ctx)
	case !allowed && !d.Retryable, verdict&Final != 0, c.options.MaxHint != 0 && marks.Hint > c.options.MaxHint:
		return
	case !c.durable && verdict&unfiltered == 0 && p.Nested != (ruletree.Rule{}) && p.Nested.Eval(f, ruletree.Setting{}).Matches():
		return
	case !allowed:
		d.Outcome = attempt.Exhausted
	case f.Delay > 0 && f.Delay >= timeLeft && timeLeft != durations.Max:
		d.Outcome, ctxErr = attempt.Exhausted, context.DeadlineExceeded
	case p.Budget != nil && !c.durable && verdict&(Free|unfiltered) == 0 && !p.Budget.Spend(p.Now()):
		d.Outcome = attempt.OverBudget
	default:
		d.Outcome, d.Delay, c.progress.PrevDelay = attempt.Retrying, f.Delay, f.Delay
		return
	}
	d.Err = GaveUp(d.Outcome, f.Number, f.Err, ctxErr, cause)
}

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

// applyRule reports whether the rule allows a retry after f, and whether it
// would with every limit lifted.
func (c *Call) applyRule(f *attempt.Failure, hint time.Duration, verdict Verdict) (allowed, retryable bool) {
	p, s := c.policy, &c.progress
	if hint > 0 && c.options.MaxHint != 0 {
		c.extension = durations.Add(c.extension, f.Delay)
	}
	setting := ruletree.Setting{Extension: c.extension, Counters: p.counters}
	if verdict&unfiltered == 0 {
		if p.counters != nil {
			setting.Reached = p.counters.Count(&s.Counts, f)
		}
		setting.Default = c.options.Filter
		result := p.Rule.Eval(f, setting)
		allowed, retryable = result.Matches(), result.Lifted()
	} else {
		rule := p.limits
		if !rule.Bounded() {
			// Whatever else could end the call must, or it would never end.
			if p.counters != nil {
				setting.Reached = p.counters.Count(&s.Counts, nil)
			}
			if c.stage == held && p.Rule.HasFunc() {
				rule = p.Rule
			}
		}
		allowed, retryable = rule.Eval(f, setting).Matches(), true
	}
	if s.Resumed {
		allowed = retryable && s.Remaining > 0
	}
	return allowed, retryable
}

// evidence returns what a failure says of the dependency's health.
func (c *Call) evidence(ctx context.Context, marks Marks, verdict Verdict, retryable bool) health.Evidence {
	expired := func(ctx context.Context) bool { return ctx != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) }
	switch {
	case verdict&Local != 0:
		return health.NoEvidence
	case expired(c.ctx) || expired(ctx):
		return health.TimedOut
	case ctx.Err() != nil:
		return health.NoEvidence
	case !retryable:
		return health.Answered
	case marks.Timeout:
		return health.TimedOut
	case marks.Hint > 0:
		return health.Throttled
	}
	return health.Failed
}

// answered tells the budget and the dependency of an attempt that went well.
func (c *Call) answered() *listeners.Change {
	if c.policy.Budget != nil {
		c.policy.Budget.Earn()
	}
	return c.report(health.Answered)
}

func (c *Call) report(e health.Evidence) *listeners.Change {
	dep := c.Dependency()
	if dep == nil {
		return nil
	}
	if from, to := dep.Report(c.policy, &c.ticket, e, &c.history); from != to {
		return &listeners.Change{Dependency: dep.Name(), From: from, To: to}
	}
	return nil
}

// postponed answers a held attempt of a durable call, which counts for nothing.
func (c *Call) postponed(ctx context.Context) Decision {
	c.stage = idle
	number := c.progress.Attempts + 1
	// The jitter is never seeded, or all the work that is held would return together.
	delay := durations.Between(c.hold.Wait, 2*c.hold.Wait, rand.Uint64())
	c.policy.emit(ctx, listeners.Event{Number: number, Err: c.hold.Err, Delay: delay, Outcome: attempt.Retrying, Held: true})
	return Decision{Outcome: attempt.Retrying, Delay: delay, Err: c.hold.Err, Held: true, Retryable: true}
}

// interrupted ends a call whose context ended before an attempt could start.
func (c *Call) interrupted(ctx context.Context) Decision {
	c.stage = idle
	p, s := c.policy, &c.progress
	if c.lastErr != nil && p.listeners != nil {
		elapsed := max(p.Now().Sub(s.Started), 0)
		p.emit(ctx, listeners.Event{Number: s.Attempts, Err: c.lastErr, Elapsed: elapsed, Outcome: attempt.Canceled, DuringWait: true})
	}
	return Decision{Outcome: attempt.Canceled, Err: GaveUp(attempt.Canceled, s.Attempts, c.lastErr, ctx.Err(), context.Cause(ctx))}
}

func (p *Policy) emit(ctx context.Context, e listeners.Event) {
	e.Policy = p.Name
	for _, listen := range p.Listeners() {
		listen(ctx, e)
	}
}

// rand returns the jitter for an attempt. A seeded policy derives it from the
// attempt's number, so that it needs no state and survives a restart.
func (p *Policy) rand(number int) uint64 {
	if !p.Seeded {
		return rand.Uint64()
	}
	return rand.NewPCG(p.Seed, uint64(number)).Uint64()
}

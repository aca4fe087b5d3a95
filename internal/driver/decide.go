package driver

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/retry/retry/attempt"
	"github.com/retry/retry/internal/durations"
	"github.com/retry/retry/internal/ruletree"
	"github.com/retry/retry/listeners"
)

// GaveUp makes a *retry.Error. Package retry sets it, since it declares that
// type and imports this package.
var GaveUp func(outcome attempt.Outcome, attempts int, last, ctxErr, cause error) error

var errNoTime = Mark(context.DeadlineExceeded, Marks{noTime: true})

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
	// unfiltered means that only the limits apply.
	unfiltered
	// noError means that the attempt was held or lost, and has no error of its own.
	noError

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
	// limits and the verdict say. They are not asked once ctx has ended.
	Retryable bool
}

// Finish is the one place where a policy is applied. It records the attempt
// that Start began, tells the dependency and the listeners, and says what
// follows. If Start did not allow an attempt, err and verdict are ignored.
func (c *Call) Finish(ctx context.Context, err error, verdict Verdict) Decision {
	c.finish(ctx, err, verdict)
	return c.last
}

// finish leaves its decision in c.last, since copying one through each layer costs
// as much as making it.
func (c *Call) finish(ctx context.Context, err error, verdict Verdict) {
	switch {
	case c.stage == running && err == nil && c.policy.listeners == nil && !c.durable:
		// Nobody asks how this success went, so it needs no record.
		if dep := c.dependency(); c.policy.Budget != nil || dep != nil && !dep.Ignores(&c.ticket) {
			c.answered()
		}
		c.last = Decision{} // a literal with a field is built aside, and copying it stalls
		c.stage, c.last.Outcome = idle, attempt.Succeeded
	case c.stage == idle || c.stage == held && ctx.Err() != nil:
		c.last = c.interrupted(ctx)
	case c.stage == held && c.durable:
		c.last = c.postponed(ctx)
	case c.durable && err == ErrWithdrawn: //nolint:errorlint // one that is deeper belongs to another call
		c.last = c.withdrawn()
	default:
		c.counted(ctx, err, verdict)
	}
}

// counted finishes an attempt that counts.
func (c *Call) counted(ctx context.Context, err error, verdict Verdict) {
	var f attempt.Failure
	earlier, ran := c.lastErr, c.ran
	c.record(&f, err)
	d := &c.last
	*d = Decision{Outcome: attempt.Succeeded, Held: c.stage == held}
	var change *listeners.Change
	switch poll, isPoll := err.(*pending); { //nolint:errorlint // one that is deeper belongs to another call
	case d.Held:
		c.decide(ctx, &f, Marks{Hint: c.lastHint}, unfiltered|noError)
	case err == nil:
		change = c.answered()
	case isPoll:
		f.Err, c.lastErr = poll.error, poll.error
		change = c.answered()
		c.decide(ctx, &f, Marks{}, unfiltered)
	default:
		marks := MarksOf(err)
		if marks.held && c.durable {
			verdict |= unfiltered // no filter expects it, and the work must not be lost
		} else if marks.held && ran && !marks.Stops() {
			f.Err, c.lastErr = earlier, earlier // ErrHeld would say that this call sent nothing
		}
		c.decide(ctx, &f, marks, verdict)
		if c.dependency() != nil {
			change = c.report(c.evidence(ctx, marks, verdict, d.Retryable))
		}
	}
	c.stage = idle
	if c.policy.listeners != nil {
		c.policy.emit(ctx, listeners.Event{Number: f.Number, Err: f.Err, Elapsed: f.Elapsed, Delay: d.Delay, Outcome: d.Outcome, Held: d.Held, Change: change})
	}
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

// decide fills in c.last with what follows a failure.
func (c *Call) decide(ctx context.Context, f *attempt.Failure, marks Marks, verdict Verdict) {
	p, d := c.policy, &c.last
	d.Outcome, d.Err = attempt.Rejected, f.Err
	switch ended := ctx.Err(); {
	case marks.Permanent && verdict&Final == 0, marks.Stops() && ended != nil:
		return
	case ended != nil:
		d.Outcome, d.Err = attempt.Canceled, GaveUp(attempt.Canceled, f.Number, f.Err, ended, context.Cause(ctx))
		return
	}
	c.lastHint = marks.Hint
	timeLeft := c.timeLeft(ctx)
	c.setDelay(f, marks.Hint, timeLeft)
	var allowed bool
	allowed, d.Retryable = c.applyRule(f, marks.Hint, verdict)

	var deadline error
	switch {
	case marks.Stops(), verdict&Final != 0, !allowed && !d.Retryable, c.options.MaxHint != 0 && marks.Hint > c.options.MaxHint:
		return
	case !c.durable && verdict&unfiltered == 0 && p.Nested != (ruletree.Rule{}) && c.innerGaveUp(ctx, f, marks):
		return
	case !allowed:
		d.Outcome = attempt.Exhausted
	case f.Delay > 0 && f.Delay >= timeLeft && timeLeft != durations.Max:
		d.Outcome, deadline = attempt.Exhausted, errNoTime
	case p.Budget != nil && !c.durable && verdict&(Free|unfiltered) == 0 && !p.Budget.Spend(p.Now()):
		d.Outcome = attempt.OverBudget
	default:
		d.Outcome, d.Delay, c.progress.PrevDelay = attempt.Retrying, f.Delay, f.Delay
		return
	}
	d.Err = GaveUp(d.Outcome, f.Number, f.Err, deadline, nil)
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

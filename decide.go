package retry

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/retry/retry/attempt"
	"github.com/retry/retry/internal/durations"
	"github.com/retry/retry/listeners"
)

// A Decision is what follows an attempt.
type Decision struct {
	Outcome attempt.Outcome
	// Delay is the wait before the next attempt, if Outcome is Retrying.
	Delay time.Duration
	// Err is what the call returns, as [Error] describes. If Outcome is
	// Retrying, it is the attempt's error.
	Err error
}

// decide is the one place where a policy is applied. It records in s an attempt
// that ran from began to ended and returned err, and tells the listeners.
func (p *Policy) decide(ctx context.Context, s *State, budget *Budget, err error, began, ended time.Time) Decision {
	if s.started.IsZero() {
		s.started = began
	}
	if err != nil && p.resetAfter > 0 && ended.Sub(began) >= p.resetAfter {
		s.attempts, s.prevDelay, s.started = 0, 0, ended
	}
	s.count()

	f := attempt.Failure{Number: s.attempts, Err: err, PrevDelay: s.prevDelay}
	if p.timed {
		f.Elapsed = max(ended.Sub(s.started), 0)
	}
	d := Decision{Outcome: attempt.Succeeded, Err: err}
	if err == nil {
		budget.earn()
	} else {
		d.Outcome = p.judge(ctx, s, budget, &f)
	}
	switch d.Outcome {
	case attempt.Retrying:
		d.Delay, s.prevDelay = f.Delay, f.Delay
	case attempt.Exhausted, attempt.OverBudget, attempt.Canceled:
		d.Err = gaveUp(ctx, d.Outcome, s.attempts, err)
	case attempt.Succeeded, attempt.Rejected:
	}
	if len(p.listeners) > 0 {
		p.emit(ctx, listeners.Event{Number: f.Number, Err: err, Elapsed: f.Elapsed, Delay: d.Delay, Outcome: d.Outcome})
	}
	return d
}

// judge returns the outcome of a failure, and fills in its Rand and Delay.
func (p *Policy) judge(ctx context.Context, s *State, budget *Budget, f *attempt.Failure) attempt.Outcome {
	permanent, hint := markers(f.Err)
	if permanent {
		return attempt.Rejected
	}
	if ctx.Err() != nil {
		return attempt.Canceled
	}

	f.Rand = p.rand(f.Number)
	delay, _ := p.backoff.Delay(f)
	if hint > 0 {
		// Without jitter, all the clients that got the same hint return together.
		delay = max(delay, durations.Between(hint, durations.Add(hint, hint/5), f.Rand))
	}
	f.Delay = delay

	matches, lifted := p.rule.Eval(f)
	if s.resumed {
		matches = lifted && s.remaining > 0
	}
	switch {
	case !matches && !lifted:
		return attempt.Rejected
	case !matches:
		return attempt.Exhausted
	case budget != nil && !budget.spend(p.now()):
		return attempt.OverBudget
	}
	return attempt.Retrying
}

// interrupted ends a call whose context ended before an attempt could start.
// last is the decision on the attempt before, if there was one.
func (p *Policy) interrupted(ctx context.Context, s *State, last Decision) error {
	if last.Outcome == attempt.Retrying && len(p.listeners) > 0 {
		elapsed := max(p.now().Sub(s.started), 0)
		p.emit(ctx, listeners.Event{Number: s.attempts, Err: last.Err, Elapsed: elapsed, Outcome: attempt.Canceled, DuringWait: true})
	}
	return gaveUp(ctx, attempt.Canceled, s.attempts, last.Err)
}

func (p *Policy) emit(ctx context.Context, e listeners.Event) {
	e.Policy = p.name
	for _, listen := range p.listeners {
		listen(ctx, e)
	}
}

// rand returns the jitter for an attempt. A seeded policy derives it from the
// attempt's number, so that it needs no state and survives a restart.
func (p *Policy) rand(number int) uint64 {
	if !p.seeded {
		return rand.Uint64()
	}
	return rand.NewPCG(p.seed, uint64(number)).Uint64()
}

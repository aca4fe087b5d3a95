package retry

import (
	"slices"
	"time"

	"github.com/benbjohnson/clock"

	"github.com/retry/retry/backoff"
	"github.com/retry/retry/internal/argument"
	"github.com/retry/retry/internal/durations"
	"github.com/retry/retry/internal/ruletree"
	"github.com/retry/retry/internal/waittree"
	"github.com/retry/retry/listeners"
	"github.com/retry/retry/rules"
)

// A Policy says which failures are retried, how often, and after what wait.
// It is immutable, so any number of calls can share it at once, and each
// method that changes something returns a copy.
type Policy struct {
	rule           ruletree.Rule
	backoff        waittree.Backoff
	name           string
	listeners      []listeners.Listener
	budget         *Budget
	clock          clock.Clock // nil for the system's
	attemptTimeout time.Duration
	resetAfter     time.Duration
	seed           uint64
	seeded         bool
	timed          bool // whether anything reads the elapsed time
	quiet          bool // whether a success needs nothing done, nor any clock but the system's
}

// New returns a policy that retries the failures which rule matches, after the
// waits that wait gives. It has no limit but those in rule.
func New(rule rules.Rule, wait backoff.Backoff) *Policy {
	return new(Policy).derive(func(p *Policy) {
		p.rule, p.backoff = ruletree.Rule(rule), waittree.Backoff(wait)
	})
}

var defaultPolicy = New(
	rules.MaxAttempts(3).And(rules.MaxTimeElapsed(time.Minute)),
	backoff.Exponential(100*time.Millisecond, 5*time.Second).FullJitter(),
).StopOn(rules.ErrorIn(ErrExhausted, ErrOverBudget).Described("after an inner policy gave up"))

// Default returns a policy of 3 attempts within a minute, with waits that
// double from 100 ms to 5 s, with full jitter. It does not retry what an inner
// policy gave up on, so three layers of it make 3 calls and not 27.
func Default() *Policy { return defaultPolicy }

func (p *Policy) derive(change func(*Policy)) *Policy {
	q := *p
	change(&q)
	q.timed = q.rule.ReadsTime() || q.backoff.Needs()&waittree.Failure != 0 || len(q.listeners) > 0 || q.resetAfter > 0
	q.quiet = len(q.listeners) == 0 && q.budget == nil && q.attemptTimeout == 0 && q.clock == nil
	return &q
}

// Named returns a copy of p that gives name to its listeners.
func (p *Policy) Named(name string) *Policy {
	return p.derive(func(q *Policy) { q.name = name })
}

// Only returns a copy of p that retries only where rule matches too.
func (p *Policy) Only(rule rules.Rule) *Policy {
	return p.derive(func(q *Policy) { q.rule = p.rule.And(ruletree.Rule(rule)) })
}

// StopOn returns a copy of p that does not retry where rule matches. It panics
// if rule holds a limit, whose sense it would invert.
func (p *Policy) StopOn(rule rules.Rule) *Policy {
	if ruletree.Rule(rule).HasLimit() {
		panic("retry.Policy.StopOn: rule holds a limit (" + rule.String() + "), whose sense StopOn would invert; pass limits to Only")
	}
	return p.Only(rules.Not(rule))
}

// WithDefaultFilter returns a copy of p that, wherever it names no errors,
// retries only those that filter matches. ErrorIn, ErrorAs and If name errors;
// Not, StopOn and Func only narrow. It lets a driver bring its own idea of a
// transient failure, which a user's policy can replace.
func (p *Policy) WithDefaultFilter(filter rules.Rule) *Policy {
	return p.derive(func(q *Policy) { q.rule = p.rule.Defaulting(ruletree.Rule(filter)) })
}

// WithSchedule returns a copy of p with the limits and the backoff of other,
// and its attempt timeout if it has one. It keeps all else, p's filters
// included.
func (p *Policy) WithSchedule(other *Policy) *Policy {
	argument.Given("retry.Policy.WithSchedule", "other", other != nil)
	return p.derive(func(q *Policy) {
		q.rule, q.backoff = p.rule.WithLimitsOf(other.rule), other.backoff
		if other.attemptTimeout > 0 {
			q.attemptTimeout = other.attemptTimeout
		}
	})
}

// ResetAfter returns a copy of p for reconnect loops: when an attempt fails
// after running for d or longer, it counts as a first attempt that took no
// time, so limits and backoff start afresh. It panics unless d is positive.
func (p *Policy) ResetAfter(d time.Duration) *Policy {
	argument.AtLeast("retry.Policy.ResetAfter", "d", d, 1)
	return p.derive(func(q *Policy) { q.resetAfter = d })
}

// WithAttemptTimeout returns a copy of p that ends each attempt's context after
// d, or when the attempt returns. A timeout is an ordinary failure. Zero means
// no timeout, and a negative d panics.
func (p *Policy) WithAttemptTimeout(d time.Duration) *Policy {
	argument.AtLeast("retry.Policy.WithAttemptTimeout", "d", d, 0)
	return p.derive(func(q *Policy) { q.attemptTimeout = d })
}

// WithListener returns a copy of p that also tells each of ls, in order, about
// every attempt.
func (p *Policy) WithListener(ls ...listeners.Listener) *Policy {
	for _, l := range ls {
		argument.Given("retry.Policy.WithListener", "each listener", l != nil)
	}
	return p.derive(func(q *Policy) { q.listeners = slices.Concat(p.listeners, ls) })
}

// WithBudget returns a copy of p whose retries draw on b, or on no budget if b
// is nil.
func (p *Policy) WithBudget(b *Budget) *Policy {
	return p.derive(func(q *Policy) { q.budget = b })
}

// WithClock returns a copy of p that reads the time from c, and waits on it.
func (p *Policy) WithClock(c clock.Clock) *Policy {
	argument.Given("retry.Policy.WithClock", "c", c != nil)
	return p.derive(func(q *Policy) { q.clock = c })
}

// WithSeed returns a copy of p whose jitter depends on seed and the attempt
// number alone. Every call then waits alike, so it is meant for tests.
func (p *Policy) WithSeed(seed uint64) *Policy {
	return p.derive(func(q *Policy) { q.seed, q.seeded = seed, true })
}

// Name returns the name given to [Policy.Named], if any.
func (p *Policy) Name() string { return p.name }

// Rule returns the rule that p applies.
func (p *Policy) Rule() rules.Rule { return rules.Rule(p.rule) }

// AttemptTimeout returns the time that an attempt may take, or 0 for any.
func (p *Policy) AttemptTimeout() time.Duration { return p.attemptTimeout }

// MaxAttempts returns the most attempts that p makes, whatever the errors, and
// false if it sets no such number. [Policy.ResetAfter] starts that count anew.
func (p *Policy) MaxAttempts() (n int, bounded bool) { return p.rule.MaxAttempts() }

// String returns p in words, and says so if it has no bound.
func (p *Policy) String() string {
	text := p.rule.String()
	if !p.rule.Bounded() {
		text += ", with no bound on attempts or time"
	}
	if n, _ := p.MaxAttempts(); n != 1 {
		text += ", waiting " + p.backoff.String()
	}
	if p.attemptTimeout > 0 {
		text += ", allowing " + durations.Format(p.attemptTimeout) + " an attempt"
	}
	if p.resetAfter > 0 {
		text += ", starting afresh after an attempt of " + durations.Format(p.resetAfter)
	}
	if p.budget != nil {
		text += ", on a budget"
	}
	if p.name != "" {
		text = p.name + ": " + text
	}
	return text
}

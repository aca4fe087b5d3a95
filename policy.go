package retry

import (
	"strconv"
	"time"

	"github.com/benbjohnson/clock"

	"github.com/retry/retry/backoff"
	"github.com/retry/retry/internal/argument"
	"github.com/retry/retry/internal/driver"
	"github.com/retry/retry/internal/durations"
	"github.com/retry/retry/internal/opaque"
	"github.com/retry/retry/internal/ruletree"
	"github.com/retry/retry/listeners"
	"github.com/retry/retry/rules"
)

// A Policy says which failures are retried, how often, and after what wait.
// It is immutable, so any number of calls can share it at once, and each
// method that changes something returns a copy. Running the zero Policy panics.
type Policy struct{ hiddenPolicy }

type hiddenPolicy = driver.Holder

func (p *Policy) core() *driver.Policy { return driver.In(&p.hiddenPolicy) }

// New returns a policy that retries the failures which rule matches, after the
// waits that wait gives. It has no limit but those in rule.
func New(rule rules.Rule, wait backoff.Backoff) *Policy {
	return new(Policy).derive(func(p *driver.Policy) {
		p.Made, p.Rule, p.Backoff = true, opaque.Reveal(rule), opaque.Reveal(wait)
	})
}

var defaultPolicy = New(
	rules.MaxAttempts(3), backoff.Exponential(100*time.Millisecond, 5*time.Second).FullJitter(),
).derive(func(p *driver.Policy) {
	p.Rule = p.Rule.And(ruletree.ExtensibleElapsed(time.Minute))
	p.Nested = opaque.Reveal(rules.ErrorIn(ErrExhausted, ErrOverBudget).Described("after an inner policy gave up"))
})

// Default returns a policy of 3 attempts within a minute, with waits that
// double from 100 ms to 5 s, with full jitter. In HTTP and gRPC, waits that the
// server asks for do not count towards the minute.
//
// It does not retry what an inner policy gave up on, so three layers of it make
// 3 calls and not 27. [Policy.Step] does, as durable work must outlast a call.
func Default() *Policy { return defaultPolicy }

func (p *Policy) derive(change func(*driver.Policy)) *Policy {
	q := *p
	change(q.core())
	q.core().Prepare()
	return &q
}

// Named returns a copy of p that gives name to its listeners.
func (p *Policy) Named(name string) *Policy {
	return p.derive(func(q *driver.Policy) { q.Name = name })
}

// Only returns a copy of p that retries only where rule matches too.
func (p *Policy) Only(rule rules.Rule) *Policy {
	return p.derive(func(q *driver.Policy) { q.Rule = q.Rule.And(opaque.Reveal(rule)) })
}

// StopOn returns a copy of p that does not retry where rule matches. It panics
// if rule holds a limit, whose sense it would invert.
func (p *Policy) StopOn(rule rules.Rule) *Policy {
	if opaque.Reveal(rule).HasLimit() {
		panic("retry.Policy.StopOn: rule holds a limit (" + rule.String() + "), whose sense StopOn would invert; pass limits to Only")
	}
	return p.Only(rules.Not(rule))
}

// WithDefaultFilter returns a copy of p that, wherever it names no errors,
// retries only those that filter matches. ErrorIn, ErrorAs and If name errors;
// Not, StopOn and Func only narrow. It lets a driver bring its own idea of a
// transient failure, which a user's policy can replace.
func (p *Policy) WithDefaultFilter(filter rules.Rule) *Policy {
	return p.derive(func(q *driver.Policy) { q.Rule = q.Rule.Defaulting(opaque.Reveal(filter)) })
}

// WithSchedule returns a copy of p with the limits and the backoff of other,
// and its attempt timeout if it has one. It keeps all else, p's filters
// included.
func (p *Policy) WithSchedule(other *Policy) *Policy {
	argument.Given("retry.Policy.WithSchedule", "other", other != nil)
	return p.derive(func(q *driver.Policy) {
		q.Rule, q.Backoff = q.Rule.WithLimitsOf(other.core().Rule), other.core().Backoff
		q.TimeoutGiven = q.TimeoutGiven || other.core().TimeoutGiven
		if other.core().AttemptTimeout > 0 {
			q.AttemptTimeout = other.core().AttemptTimeout
		}
	})
}

// ResetAfter returns a copy of p for reconnect loops: when an attempt fails
// after running for d or longer, it counts as a first attempt that took no
// time, so limits and backoff start afresh. It panics unless d is positive.
func (p *Policy) ResetAfter(d time.Duration) *Policy {
	argument.AtLeast("retry.Policy.ResetAfter", "d", d, 1)
	return p.derive(func(q *driver.Policy) { q.ResetAfter = d })
}

// WithAttemptTimeout returns a copy of p that ends each attempt's context after
// d, or when the attempt returns. A timeout is an ordinary failure. Zero means
// no timeout, and a negative d panics.
func (p *Policy) WithAttemptTimeout(d time.Duration) *Policy {
	argument.AtLeast("retry.Policy.WithAttemptTimeout", "d", d, 0)
	return p.derive(func(q *driver.Policy) { q.AttemptTimeout, q.TimeoutGiven = d, true })
}

// WithListener returns a copy of p that also tells each of ls, in order, about
// every attempt.
func (p *Policy) WithListener(ls ...listeners.Listener) *Policy {
	for _, l := range ls {
		argument.Given("retry.Policy.WithListener", "each listener", l != nil)
	}
	return p.derive(func(q *driver.Policy) { q.AddListeners(ls) })
}

// WithBudget returns a copy of p whose retries draw on b, or on no budget if b
// is nil.
func (p *Policy) WithBudget(b *Budget) *Policy {
	return p.derive(func(q *driver.Policy) { q.Budget = b.core() })
}

// WithDependency returns a copy of p whose calls share what they learn through
// d, or through no dependency if d is nil.
func (p *Policy) WithDependency(d *Dependency) *Policy {
	return p.derive(func(q *driver.Policy) { q.Dependency = d.core() })
}

// WithClock returns a copy of p that reads the time from c, and waits on it.
func (p *Policy) WithClock(c clock.Clock) *Policy {
	argument.Given("retry.Policy.WithClock", "c", c != nil)
	return p.derive(func(q *driver.Policy) { q.Clock = c })
}

// WithSeed returns a copy of p whose jitter depends on seed and the attempt
// number alone. Every call then waits alike, so it is meant for tests.
func (p *Policy) WithSeed(seed uint64) *Policy {
	return p.derive(func(q *driver.Policy) { q.Seed, q.Seeded = seed, true })
}

// Name returns the name given to [Policy.Named], if any.
func (p *Policy) Name() string { return p.core().Name }

// Rule returns the rule that p applies.
func (p *Policy) Rule() rules.Rule {
	var rule rules.Rule
	opaque.Set(&rule, p.core().WholeRule())
	return rule
}

// Clock returns the clock that p reads and waits on.
func (p *Policy) Clock() clock.Clock { return p.core().ClockOrSystem() }

// AttemptTimeout returns the time that an attempt may take, or 0 for any.
func (p *Policy) AttemptTimeout() time.Duration { return p.core().AttemptTimeout }

// MaxAttempts returns the most attempts that p makes, whatever the errors, and
// false if it sets no such number. [Policy.ResetAfter] starts that count anew.
func (p *Policy) MaxAttempts() (n int, bounded bool) { return p.core().Rule.MaxAttempts() }

// String returns p in words, and says so if it has no bound.
func (p *Policy) String() string {
	core := p.core()
	text := core.WholeRule().String()
	if !core.Rule.Bounded() {
		text += ", with no bound on attempts or time"
	}
	if n, _ := p.MaxAttempts(); n != 1 {
		text += ", waiting " + core.Backoff.String()
	}
	if core.AttemptTimeout > 0 {
		text += ", allowing " + durations.Format(core.AttemptTimeout) + " an attempt"
	}
	if core.ResetAfter > 0 {
		text += ", starting afresh after an attempt of " + durations.Format(core.ResetAfter)
	}
	if core.Budget != nil {
		text += ", on a budget"
	}
	if core.Dependency != nil {
		text += ", sparing " + strconv.Quote(core.Dependency.Name()) + " while it is unwell"
	}
	if core.Name != "" {
		text = core.Name + ": " + text
	}
	return text
}

package driver

import (
	"slices"
	"time"

	"github.com/benbjohnson/clock"

	"github.com/retry/retry/internal/budget"
	"github.com/retry/retry/internal/health"
	"github.com/retry/retry/internal/ruletree"
	"github.com/retry/retry/internal/waittree"
	"github.com/retry/retry/listeners"
)

// A Policy is what a retry.Policy is made of. Only package retry changes one,
// in a fresh copy, and then calls [Policy.Prepare].
type Policy struct {
	onFailure

	// Any other field that is set takes a call off Do's fast path, with no
	// list to keep: see Prepare.
	Budget         *budget.Budget
	Dependency     *health.Dependency
	Clock          clock.Clock // nil for the system's
	AttemptTimeout time.Duration
	listeners      *[]listeners.Listener // a pointer, so that a Policy is comparable
}

// onFailure holds the fields that no first-try success reads.
type onFailure struct {
	Made    bool // by retry.New, and not left zero by a decoder
	Rule    ruletree.Rule
	Backoff waittree.Backoff
	// Nested matches the failures that a loop in this process has already
	// retried. Only a durable call retries them again.
	Nested     ruletree.Rule
	Name       string
	ResetAfter time.Duration
	Seed       uint64
	Seeded     bool
	// TimeoutGiven tells an AttemptTimeout of 0 that the user asked for from one
	// that a driver may replace with its default.
	TimeoutGiven bool

	// Prepare derives these.
	limits         ruletree.Rule // Rule without its filters
	limitsAndFuncs ruletree.Rule // Rule without the filters that name errors
	counters       *ruletree.Counters
	timed          bool // whether anything reads the elapsed time
	showsErrors    bool
	quiet          bool // whether a first-try success needs nothing done
}

// A Holder is a Policy that no user can reach. retry.Policy embeds it.
type Holder struct{ hidden Policy }

func (h *Holder) policy() *Policy { return &h.hidden }

// Of returns what a *retry.Policy is made of.
func Of(p interface{ policy() *Policy }) *Policy { return p.policy() }

// In is [Of] for package retry, where it must be inlined.
func In(h *Holder) *Policy { return &h.hidden }

// DependencyOf returns the dependency of a *retry.Policy, or nil.
func DependencyOf(p interface{ policy() *Policy }) *health.Dependency { return Of(p).Dependency }

// Prepare must follow each change to p.
func (p *Policy) Prepare() {
	p.limits, p.limitsAndFuncs, p.counters = p.Rule.Limits(), p.Rule.LimitsAndFuncs(), p.Rule.Counters()
	p.timed = p.Rule.ReadsTime() || p.Backoff.Needs()&waittree.Failure != 0 || p.listeners != nil || p.ResetAfter > 0
	p.showsErrors = p.listeners != nil || p.Backoff.Needs()&waittree.Failure != 0 || p.Rule.CallsUser()
	p.quiet = p.Made && *p == Policy{onFailure: p.onFailure}
}

// AddListeners appends ls to p's listeners, and leaves those of its copies alone.
func (p *Policy) AddListeners(ls []listeners.Listener) {
	if all := slices.Concat(p.Listeners(), ls); len(all) > 0 {
		p.listeners = &all
	}
}

// Listeners returns p's listeners, which the caller must not change.
func (p *Policy) Listeners() []listeners.Listener {
	if p.listeners == nil {
		return nil
	}
	return *p.listeners
}

// TakeListeners removes p's listeners and returns them, for a driver that must
// tell them later. p must be of the driver's own copy of a retry.Policy.
func (p *Policy) TakeListeners() []listeners.Listener {
	taken := p.Listeners()
	p.listeners = nil
	p.Prepare()
	return taken
}

// ShowsErrors reports whether Finish may pass an attempt's error to a function
// of the user's.
func (p *Policy) ShowsErrors() bool { return p.showsErrors }

// WholeRule returns all that p demands of a failure in this process.
func (p *Policy) WholeRule() ruletree.Rule {
	if p.Nested == (ruletree.Rule{}) {
		return p.Rule
	}
	return p.Rule.And(p.Nested.Not())
}

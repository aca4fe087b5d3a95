// Package simulation runs many concurrent calls of a real policy against a model
// of a dependency. It is one more driver of the seam, whose waits are events on
// a virtual clock.
package simulation

import (
	"container/heap"
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/attempt"
	"github.com/retry/retry/internal/argument"
	"github.com/retry/retry/internal/driver"
	"github.com/retry/retry/internal/durations"
	"github.com/retry/retry/internal/health"
	"github.com/retry/retry/weather"
)

const (
	maxAttempts = 20_000_000
	maxCalls    = 10_000_000
	maxTotal    = 30 * durations.Day
)

var errRefused = errors.New("the service refused the attempt")

// A Setup says how a client uses its policy.
type Setup bool

const (
	// AsGiven is a plain call of the policy.
	AsGiven Setup = false
	// PerOrigin adds a dependency that holds only retries, as feign's clients do.
	PerOrigin Setup = true
)

// Run puts policy through w. Each client gets a fresh copy of its dependency and
// budget.
func Run(policy *retry.Policy, w weather.Weather, setup Setup) weather.Report {
	check(&w)
	s := &simulation{
		weather: &w, service: NewService(&w), ledger: NewLedger(&w),
		rand: rand.New(rand.NewPCG(w.Seed, 3)), clients: make([]client, max(w.Clients, 1)),
	}
	refused := refusal(policy, w.Err)
	s.errs = [...]error{Refused: refused, OverQuota: retry.After(refused, QuotaHint)}
	for i := range s.clients {
		s.clients[i].init(driver.Of(policy), &s.clock, setup)
	}
	cutShort := !s.run()
	r := s.ledger.Report()
	r.Held, r.CutShort = s.held, cutShort
	return r
}

func check(w *weather.Weather) {
	const fn = "retrytest.Simulate"
	argument.AtLeast(fn, "Start", w.Start, 0)
	argument.AtLeast(fn, "Length", w.Length, 0)
	argument.AtLeast(fn, "Total", w.Total, max(durations.Add(w.Start, w.Length), 1))
	argument.AtMost(fn, "Total", w.Total, maxTotal)
	argument.AtLeast(fn, "Workers", w.Workers, 0)
	for _, c := range []weather.Conditions{w.Normal, w.Trouble} {
		argument.AtLeast(fn, "Rate", c.Rate, 0)
		argument.AtLeast(fn, "each latency", min(c.Latency, c.SlowLatency, c.Refusal), 0)
		argument.AtLeast(fn, "each share", min(c.Slow, c.Fail, c.Hang, c.Doomed), 0)
		argument.AtMost(fn, "each share", max(c.Slow, c.Fail, c.Hang, c.Doomed), 1)
	}
	argument.AtMost(fn, "the number of calls", w.Normal.Rate*(w.Total-w.Length).Seconds()+w.Trouble.Rate*w.Length.Seconds(), maxCalls)
}

// refusal returns the error that weather.Weather.Err describes.
func refusal(policy *retry.Policy, given error) error {
	if given != nil {
		return given
	}
	for _, err := range driver.Of(policy).Rule.Targets() {
		if policy.Rule().Matches(attempt.Failure{Number: 1, Err: err}) {
			return err
		}
	}
	return errRefused
}

type simulation struct {
	weather *weather.Weather
	service *Service
	ledger  *Ledger
	rand    *rand.Rand
	clock   virtualClock
	clients []client
	errs    [OverQuota + 1]error
	events  events

	attempts, held int
}

// A client is one process.
type client struct {
	policy  driver.Policy
	options driver.Options
	// The simulation applies MaxInFlight itself, since Start would block.
	slots   int
	waiting []*caller
}

func (c *client) init(p *driver.Policy, clock *virtualClock, setup Setup) {
	c.policy, c.slots = *p, maxCalls
	c.policy.Clock, c.policy.Seeded = clock, true
	if p.Budget != nil {
		c.policy.Budget = p.Budget.Fresh()
	}
	if p.Dependency != nil {
		c.policy.Dependency = health.New(p.Dependency.Name(), health.Limits{})
		c.slots = min(c.slots, p.Dependency.MaxInFlight())
	} else if setup == PerOrigin {
		c.options.Dependency = health.New("origin", health.Limits{})
	}
	c.policy.Prepare()
}

// A caller is a call under way.
type caller struct {
	*Call
	driver  driver.Call
	ctx     virtualContext
	sending bool  // whether its next event ends an attempt, or begins one
	err     error // of that attempt
}

// run plays all events, and reports whether it got to the end. Calls get as long
// again as the weather to finish.
func (s *simulation) run() bool {
	for arrivals := s.ledger.Calls; s.attempts < maxAttempts; {
		switch {
		case len(arrivals) > 0 && (len(s.events) == 0 || arrivals[0].At < s.events[0].at):
			s.arrive(&arrivals[0])
			arrivals = arrivals[1:]
		case len(s.events) == 0 || s.events[0].at > 2*s.weather.Total:
			return true
		default:
			next := s.events.pop()
			if s.clock.now = next.at; next.sending {
				s.receive(next.caller)
			} else {
				s.start(next.caller)
			}
		}
	}
	return false
}

func (s *simulation) arrive(call *Call) {
	s.clock.now = call.At
	owner := &s.clients[call.Client]
	c := &caller{Call: call, driver: driver.Begin(&owner.policy, owner.options)}
	c.ctx = virtualContext{context.Background(), &s.clock, durations.Max}
	if s.weather.Deadline > 0 {
		c.ctx.until = durations.Add(call.At, s.weather.Deadline)
	}
	s.start(c)
}

func (s *simulation) start(c *caller) {
	owner, now := &s.clients[c.Client], s.clock.now
	if owner.slots == 0 {
		owner.waiting = append(owner.waiting, c)
		return
	}
	s.attempts++
	if _, _, ok := c.driver.Start(&c.ctx); !ok {
		s.finish(c, nil)
		return
	}
	owner.slots--
	s.ledger.Sent(now, c.Call)
	answer, took := s.service.Attempt(now, c.Call)
	c.sending, c.err = true, s.errs[answer]
	allowed := c.ctx.until - now
	if timeout := owner.policy.AttemptTimeout; timeout > 0 {
		allowed = min(allowed, timeout)
	}
	if took >= allowed {
		took, c.err = allowed, context.DeadlineExceeded
	}
	s.events.push(event{now + took, c})
}

func (s *simulation) receive(c *caller) {
	owner := &s.clients[c.Client]
	c.sending = false
	s.finish(c, c.err)
	for owner.slots++; owner.slots > 0 && len(owner.waiting) > 0; {
		next := owner.waiting[0]
		owner.waiting = owner.waiting[1:]
		s.start(next)
	}
}

func (s *simulation) finish(c *caller, err error) {
	s.clients[c.Client].policy.Seed = s.rand.Uint64() // one seed would give all calls the same jitter
	d := c.driver.Finish(&c.ctx, err, driver.ByPolicy)
	if d.Held {
		s.held++
	}
	switch d.Outcome {
	case attempt.Succeeded:
		s.ledger.Succeeded(s.clock.now, c.Call)
	case attempt.Retrying:
		s.events.push(event{min(durations.Add(s.clock.now, d.Delay), c.ctx.until), c})
	default:
	}
}

type event struct {
	at time.Duration
	*caller
}

// events is a heap, with the earliest first.
type events []event

func (e events) Len() int           { return len(e) }
func (e events) Less(i, j int) bool { return e[i].at < e[j].at }
func (e events) Swap(i, j int)      { e[i], e[j] = e[j], e[i] }
func (e *events) Push(x any)        { *e = append(*e, x.(event)) }

func (e *events) Pop() any {
	last := (*e)[len(*e)-1]
	*e = (*e)[:len(*e)-1]
	return last
}

func (e *events) push(next event) { heap.Push(e, next) }
func (e *events) pop() event      { return heap.Pop(e).(event) }

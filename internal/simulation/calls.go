package simulation

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/retry/retry/weather"
)

// A Call is one arrival, and what became of it.
type Call struct {
	At     time.Duration
	Client int
	doomed bool

	attempts int
	served   bool
	took     time.Duration
}

// A Ledger holds all the calls of a weather, in order of arrival.
type Ledger struct {
	Calls    []Call
	weather  *weather.Weather
	timeline []weather.Second
}

// NewLedger draws w's calls, which are the same for any policy.
func NewLedger(w *weather.Weather) *Ledger {
	l := &Ledger{weather: w, timeline: make([]weather.Second, (w.Total+time.Second-1)/time.Second)}
	r := rand.New(rand.NewPCG(w.Seed, 2))
	from := time.Duration(0)
	for _, until := range []time.Duration{w.Start, w.Start + w.Length, w.Total} {
		c := conditionsAt(w, from)
		for at := from.Seconds() + r.ExpFloat64()/c.Rate; at < until.Seconds(); at += r.ExpFloat64() / c.Rate {
			l.Calls = append(l.Calls, Call{
				At: time.Duration(at * float64(time.Second)), Client: r.IntN(max(w.Clients, 1)), doomed: r.Float64() < c.Doomed,
			})
		}
		from = until
	}
	return l
}

// Sent records that an attempt of call reached the service.
func (l *Ledger) Sent(now time.Duration, call *Call) {
	call.attempts++
	if now < l.weather.Total {
		l.timeline[now/time.Second].Attempts++
	}
}

// Succeeded records that call did.
func (l *Ledger) Succeeded(now time.Duration, call *Call) { call.served, call.took = true, now-call.At }

// Report sums up the calls. It may be called once.
func (l *Ledger) Report() weather.Report {
	r := weather.Report{Timeline: l.timeline}
	end := l.weather.Start + l.weather.Length
	var during, after weather.Second
	var latencies []time.Duration
	for _, c := range l.Calls {
		r.Attempts += c.attempts
		count(&r.Timeline[c.At/time.Second], c)
		switch {
		case inTrouble(l.weather, c.At):
			count(&during, c)
			during.Attempts += c.attempts
			if c.served {
				latencies = append(latencies, c.took)
			}
		case c.At >= end && c.At < end+10*time.Second:
			count(&after, c)
		}
	}
	r.Served, r.After = share(during), share(after)
	r.Load = float64(during.Attempts) / float64(max(during.Calls, 1))
	if n := len(latencies); n > 0 {
		slices.Sort(latencies)
		r.P50, r.P99 = latencies[n/2], latencies[n*99/100]
	}

	well := len(r.Timeline) // the second from which all are good
	for ; well > 0 && share(r.Timeline[well-1]) >= 0.9; well-- {
		r.Recovered = r.Recovered || r.Timeline[well-1].Served > 0
	}
	r.Recovery = max(time.Duration(well)*time.Second-end, 0)
	return r
}

func count(s *weather.Second, c Call) {
	s.Calls++
	if c.served {
		s.Served++
	}
}

// share returns the share of s's calls that were served. With no calls, none was lost.
func share(s weather.Second) float64 {
	if s.Calls == 0 {
		return 1
	}
	return float64(s.Served) / float64(s.Calls)
}

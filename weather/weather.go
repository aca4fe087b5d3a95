// Package weather describes the ways in which a dependency can be unwell, and
// how calls fared in one. retrytest.Simulate and "retry simulate" run a policy
// through them.
package weather

import (
	"slices"
	"time"
)

// A Weather is a stream of calls to a service that has a spell of trouble.
type Weather struct {
	// Name is one word, and Summary one line.
	Name, Summary string
	// Trouble holds from Start for Length, and Normal for the rest of Total.
	Normal, Trouble      Conditions
	Start, Length, Total time.Duration
	// Clients is the number of processes that share the calls, each with a
	// dependency and a budget of its own. Zero means one.
	Clients int
	// Deadline, unless zero, is that of each call's context.
	Deadline time.Duration
	// Workers, unless zero, serve one unbounded queue in order, and also do the
	// work of callers who have left.
	Workers int
	// Err is what a refused attempt returns. Nil means the first error that the
	// policy's ErrorIn rules name and it retries, or else some plain error.
	Err error
	// Seed decides all that is random.
	Seed uint64
}

// Conditions are the demand on a service, and how it answers. A share is from 0 to 1.
type Conditions struct {
	// Rate is the number of calls a second, which arrive at random.
	Rate float64
	// Latency is the mean time that an attempt takes, log-normal with sigma 0.3.
	// The share Slow takes SlowLatency instead.
	Latency, SlowLatency time.Duration
	Slow                 float64
	// Refusal is the time that a refusal takes.
	Refusal time.Duration
	// Fail and Hang are the shares of attempts that are refused, and never answered.
	Fail, Hang float64
	// Doomed is the share of calls whose every attempt is refused.
	Doomed float64
	// Quota, unless zero, is the number of attempts served in each second. The
	// rest are refused, and told to wait for a second.
	Quota int
	// Stalled stops the workers.
	Stalled bool
}

// Named returns the one of [All] that has a name. It panics if there is none.
func Named(name string) Weather {
	all := All()
	i := slices.IndexFunc(all, func(w Weather) bool { return w.Name == name })
	if i < 0 {
		panic("weather.Named: no weather is called " + name + "; weather.All lists them")
	}
	return all[i]
}

// All returns the standard weathers: growth, slow, flaky, hiccups, half, mostly,
// doomed, blip, outage, hang, stall, overload, crowd and quota. Calls arrive at
// 200 a second for two minutes, and take 20 ms. The trouble starts at 30 s and
// lasts for 60 s, unless its summary says otherwise.
func All() []Weather {
	const ms = time.Millisecond
	return []Weather{
		standard("growth", "Traffic grows 4x, and 30% of attempts take 300 ms", func(w *Weather) {
			w.Trouble.Rate, w.Trouble.Slow, w.Trouble.SlowLatency = 800, 0.3, 300*ms
		}),
		standard("slow", "Slow but well: 600 ms, and 3% take over 1 s", func(w *Weather) { w.Trouble.Latency = 600 * ms }),
		standard("flaky", "10% fail", func(w *Weather) { w.Trouble.Fail = 0.1 }),
		standard("hiccups", "5% hang", func(w *Weather) { w.Trouble.Hang = 0.05 }),
		standard("half", "Half fail", func(w *Weather) { w.Trouble.Fail = 0.5 }),
		standard("mostly", "90% fail", func(w *Weather) { w.Trouble.Fail = 0.9 }),
		standard("doomed", "30% of calls can never succeed", func(w *Weather) { w.Trouble.Doomed = 0.3 }),
		standard("blip", "All fail for 0.5 s, at 1,000 calls a second", func(w *Weather) {
			w.Normal.Rate, w.Trouble.Rate, w.Trouble.Fail, w.Length, w.Total = 1000, 1000, 1, 500*ms, 45*time.Second
		}),
		standard("outage", "All fail", func(w *Weather) { w.Trouble.Fail = 1 }),
		standard("hang", "All hang", func(w *Weather) { w.Trouble.Hang = 1 }),
		standard("stall", "The five workers stall for 10 s", func(w *Weather) {
			w.Workers, w.Trouble.Stalled, w.Length = 5, true, 10*time.Second
		}),
		standard("overload", "Capacity falls to half the demand", func(w *Weather) { w.Workers, w.Trouble.Latency = 5, 50*ms }),
		standard("crowd", "Eight clients share 42% of what they need", func(w *Weather) {
			w.Workers, w.Clients, w.Trouble.Latency = 5, 8, 60*ms
		}),
		standard("quota", "A quota of half the demand, with Retry-After: 1", func(w *Weather) { w.Trouble.Quota = 100 }),
	}
}

func standard(name, summary string, trouble func(*Weather)) Weather {
	normal := Conditions{Rate: 200, Latency: 20 * time.Millisecond, Refusal: 2 * time.Millisecond}
	w := Weather{
		Name: name, Summary: summary, Normal: normal, Trouble: normal,
		Start: 30 * time.Second, Length: time.Minute, Total: 2 * time.Minute,
	}
	trouble(&w)
	return w
}

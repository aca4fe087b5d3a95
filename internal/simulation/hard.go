package simulation

import (
	"time"

	"github.com/retry/retry/weather"
)

// Hard returns weathers that were made to mislead a dependency, most of them into
// holding calls that a service could have answered.
func Hard() []weather.Weather {
	const ms = time.Millisecond
	vary := func(base, name, summary string, change func(*weather.Weather)) weather.Weather {
		w := weather.Named(base)
		w.Name, w.Summary = name, summary
		change(&w)
		return w
	}
	afterHang := func(name, summary string, normal func(*weather.Conditions)) weather.Weather {
		return vary("hang", name, "All hang for 10 s, on a service where "+summary, func(w *weather.Weather) {
			w.Length = 10 * time.Second
			normal(&w.Normal)
		})
	}
	return []weather.Weather{
		vary("slow", "slower", "Well, but so slow that 55% time out", func(w *weather.Weather) { w.Trouble.Latency = 1100 * ms }),
		vary("slow", "slowest", "Well, but so slow that 75% time out", func(w *weather.Weather) { w.Trouble.Latency = 1300 * ms }),
		vary("flaky", "jump", "Latency jumps to 600 ms as 10% fail at once", func(w *weather.Weather) { w.Trouble.Latency = 600 * ms }),
		vary("flaky", "burst", "5,000 calls at once take 400 ms, and 30% fail at once", func(w *weather.Weather) {
			w.Normal.Rate, w.Length = 1, 100*ms
			w.Trouble.Rate, w.Trouble.Fail, w.Trouble.Latency = 50_000, 0.3, 400*ms
		}),
		vary("quota", "batch", "500 calls at once meet a quota of 100 a second", func(w *weather.Weather) {
			w.Normal.Rate, w.Normal.Quota, w.Trouble.Rate, w.Length = 0, 100, 5000, 100*ms
		}),
		vary("hang", "blackhole", "Half hang", func(w *weather.Weather) { w.Trouble.Hang = 0.5 }),
		vary("hang", "pause", "All hang for 0.9 s", func(w *weather.Weather) { w.Length = 900 * ms }),
		vary("half", "seventy", "70% fail", func(w *weather.Weather) { w.Trouble.Fail = 0.7 }),
		vary("doomed", "route", "97% of calls go to one broken route", func(w *weather.Weather) { w.Trouble.Doomed = 0.97 }),
		afterHang("sluggish", "30% always time out", func(c *weather.Conditions) { c.Latency = 900 * ms }),
		afterHang("uneven", "30% always take 700 ms", func(c *weather.Conditions) { c.Slow, c.SlowLatency = 0.3, 700*ms }),
		afterHang("lossy", "half always hang", func(c *weather.Conditions) { c.Hang = 0.5 }),
		vary("stall", "flood", "Demand grows to ten times the capacity", func(w *weather.Weather) {
			w.Length, w.Trouble.Stalled, w.Trouble.Rate = time.Minute, false, 2500
		}),
		vary("crowd", "swarm", "64 clients, of 3 calls a second each, share 42% of what they need", func(w *weather.Weather) { w.Clients = 64 }),
	}
}

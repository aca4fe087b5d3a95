package weather

import (
	"fmt"
	"time"
)

// A Report is how calls fared in a [Weather]. The trouble's calls are those that
// began during it.
type Report struct {
	// Served is the share of the trouble's calls that succeeded.
	Served float64
	// Load is the number of attempts that reached the service, for each of them.
	Load float64
	// P50 and P99 are quantiles of the time that those which succeeded took.
	P50, P99 time.Duration
	// After is the share served of the calls in the ten seconds that followed.
	After float64
	// Recovery is the time from the trouble's end until nine in ten calls were
	// served again in every second. It means nothing unless Recovered, which also
	// needs a call that was served.
	Recovery  time.Duration
	Recovered bool
	// Attempts and Held count what all calls sent, and what a dependency held.
	Attempts, Held int
	// CutShort is true if the simulation was stopped at 20 million attempts. The
	// calls that had not succeeded by then count as failed.
	CutShort bool
	// Timeline has an entry for each second of the weather.
	Timeline []Second
}

// A Second is one entry in a timeline.
type Second struct {
	// Calls began in this second, and Served of those succeeded.
	Calls, Served int
	// Attempts reached the service in this second.
	Attempts int
}

// String returns r in one line.
func (r Report) String() string {
	ending := "stays down"
	if r.Recovered {
		ending = fmt.Sprintf("recovers in %v", r.Recovery)
	}
	return fmt.Sprintf("%.1f%% served at %.2fx load, %.1f%% after, %s", 100*r.Served, r.Load, 100*r.After, ending)
}

package cron_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// The model walks through two days in quarters of an hour, and watches the clock.
func TestTicksAroundAClockChangeFollowTheRule(t *testing.T) {
	const step = 15 * time.Minute
	for _, name := range []string{"Europe/Berlin", "America/Santiago", "America/Nuuk", "Australia/Lord_Howe", "Antarctica/Troll"} {
		zone, err := time.LoadLocation(name)
		require.NoError(t, err)
		clock := func(at time.Time) time.Time {
			_, offset := at.In(zone).Zone()
			return at.UTC().Add(time.Duration(offset) * time.Second)
		}
		change := time.Date(2027, 1, 15, 0, 0, 0, 0, zone)
		for range 2 {
			_, change = change.ZoneBounds()
			start, end := change.Add(-24*time.Hour).UTC(), change.Add(24*time.Hour).UTC()
			for hour := range 24 {
				schedule := parse(t, fmt.Sprintf("CRON_TZ=%s 0,15,45 %d,%d * * *", name, hour, (hour+1)%24))
				matches := func(reading time.Time) bool { return reading.Minute() != 30 && (reading.Hour()-hour+24)%24 < 2 }

				var want []time.Time
				highest := clock(start)
				for at := start.Add(step); at.Before(end); at = at.Add(step) {
					for wouldBe := at; highest.Before(clock(at)); wouldBe = wouldBe.Add(step) {
						if highest = highest.Add(step); matches(highest) && highest.Equal(clock(at)) {
							want = append(want, at)
						} else if matches(highest) {
							want = append(want, wouldBe)
						}
					}
				}
				slices.SortFunc(want, time.Time.Compare)

				// From any moment, as after a restart.
				for at := start; at.Before(want[len(want)-1]); at = at.Add(step) {
					require.Equal(t, want[slices.IndexFunc(want, at.Before)], schedule.Next(at), "%v after %v", schedule, at)
				}
			}
		}
	}
}

// Package durations does arithmetic on waits that saturates instead of
// overflowing, and writes them for people.
package durations

import (
	"math"
	"math/bits"
	"strconv"
	"strings"
	"time"
)

// Max is the longest duration, at which all arithmetic here stops.
const Max = time.Duration(math.MaxInt64)

// Day is 24 hours, whatever the calendar says.
const Day = 24 * time.Hour

// Add returns a+b. Neither may be negative.
func Add(a, b time.Duration) time.Duration {
	return a + min(b, Max-a)
}

// Times returns d*n. Neither may be negative.
func Times(d time.Duration, n int) time.Duration {
	if d != 0 && time.Duration(n) > Max/d {
		return Max
	}
	return d * time.Duration(n)
}

// Scale returns d*factor, rounded. Neither may be negative.
func Scale(d time.Duration, factor float64) time.Duration {
	if d == 0 || factor == 1 {
		return d
	}
	scaled := math.Round(float64(d) * factor)
	if scaled >= float64(Max) {
		return Max
	}
	return time.Duration(scaled)
}

// Between maps rand evenly and in order onto lo to hi, both included.
// It needs 0 <= lo <= hi.
func Between(lo, hi time.Duration, rand uint64) time.Duration {
	offset, _ := bits.Mul64(rand, uint64(hi-lo)+1)
	return lo + time.Duration(offset)
}

// Format is like d.String, but counts days and leaves out units that are
// zero: "5m", "1h30m", "2d12h".
func Format(d time.Duration) string {
	if d < time.Minute {
		return d.String()
	}
	var b strings.Builder
	for _, unit := range []struct {
		size time.Duration
		name string
	}{{Day, "d"}, {time.Hour, "h"}, {time.Minute, "m"}} {
		if d >= unit.size {
			b.WriteString(strconv.FormatInt(int64(d/unit.size), 10) + unit.name)
			d %= unit.size
		}
	}
	if d > 0 {
		b.WriteString(strconv.FormatFloat(float64(d)/float64(time.Second), 'f', -1, 64) + "s")
	}
	return b.String()
}

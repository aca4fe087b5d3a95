package cron

import (
	"math"
	"slices"
	"time"
)

const (
	everyHour set = 1<<24 - 1

	// longestWait is the most years from a given weekday on 29 February to the next.
	longestWait = 40

	secondsPerDay = 24 * 60 * 60
	never         = math.MaxInt64
)

// A Schedule is a set of readings of a clock, in a zone. It is immutable.
type Schedule struct {
	text, layout string
	zone         *time.Location

	seconds, minutes, hours, months set
	days                            monthDays
	weekdays                        weekdays
	eitherDay                       bool
	years                           []int // sorted; nil for all
}

// String returns s in a standard spelling, which [Parse] reads as the same.
func (s *Schedule) String() string { return s.text }

// Zone returns the zone whose clock s follows.
func (s *Schedule) Zone() *time.Location { return s.zone }

// Reading says in sentences how the text of s was understood.
func (s *Schedule) Reading() string {
	text := "The fields are " + s.layout + ". Times are in " + s.zone.String() + "."
	switch {
	case s.eitherDay:
		text += " Either kind of day suffices."
	case !s.days.isEvery() && !s.weekdays.isEvery():
		text += " Both kinds of day must match."
	}
	return text
}

// Next returns the first tick after t, or the zero time if there is none.
//
// A reading that a clock change skips ticks when it would have without the
// change, and one that it repeats ticks the first time. But a schedule that has
// every hour ticks whenever the clock shows one of its readings.
func (s *Schedule) Next(t time.Time) time.Time {
	// Each round searches a period in which the zone has one offset.
	for from := t.Unix() + 1; ; {
		p := s.periodAt(from)
		tick := s.nextAtOffset(from, p.offset)
		if changeEnds := p.start + max(p.jump, -p.jump); s.hours != everyHour && from < changeEnds {
			if p.jump < 0 {
				tick = s.nextAtOffset(changeEnds, p.offset)
			} else if skipped := s.nextAtOffset(from, p.offset-p.jump); skipped < changeEnds {
				tick = min(tick, skipped)
			}
		}
		switch {
		case tick == never:
			return time.Time{}
		case tick < p.end:
			return time.Unix(tick, 0).In(t.Location())
		}
		from = p.end
	}
}

// A period is a span of Unix time in which a zone keeps its offset, in seconds.
type period struct {
	start, end int64
	offset     int64
	jump       int64 // how far the clock was put forward at start
}

func (s *Schedule) periodAt(unix int64) period {
	t := time.Unix(unix, 0).In(s.zone)
	start, end := t.ZoneBounds()
	_, offset := t.Zone()
	p := period{start: start.Unix(), end: end.Unix(), offset: int64(offset)}
	if !start.IsZero() {
		_, before := start.Add(-time.Second).Zone()
		p.jump = int64(offset - before)
	}
	switch {
	case end.IsZero():
		p.end = never
	case p.end <= unix: // past a zone's table, ZoneBounds ends a leap year a day early
		p.end = unix + secondsPerDay
	}
	return p
}

// nextAtOffset returns the first tick from a Unix time on, for a clock that keeps
// its offset for ever.
func (s *Schedule) nextAtOffset(from, offset int64) int64 {
	reading, ok := s.nextOnClock(from + offset)
	if !ok {
		return never
	}
	return reading - offset
}

// nextOnClock returns the first of s's readings from the given one on. A reading
// is counted like Unix time, in seconds from when the clock showed 1970.
func (s *Schedule) nextOnClock(from int64) (int64, bool) {
	t := time.Unix(from, 0).UTC()
	year, m, day := t.Date()
	second, ok := s.timeOfDayFrom(t.Clock())
	firstSecond, _ := s.timeOfDayFrom(0, 0, 0)
	if !ok {
		day, second = day+1, firstSecond
	}

	lastYear := year + longestWait
	if s.years != nil {
		lastYear = s.years[len(s.years)-1]
	}
	for ; year <= lastYear; year, m = year+1, time.January {
		_, listed := slices.BinarySearch(s.years, year)
		for ; m <= time.December; m, day, second = m+1, 1, firstSecond {
			if !s.months.has(int(m)) || s.years != nil && !listed {
				continue
			}
			if found := s.daysIn(monthOf(year, m)).from(day); found <= 31 {
				if found > day {
					second = firstSecond
				}
				return time.Date(year, m, found, 0, 0, second, 0, time.UTC).Unix(), true
			}
		}
	}
	return 0, false
}

// timeOfDayFrom returns the first of s's times of day from the given one on, in
// seconds since midnight.
func (s *Schedule) timeOfDayFrom(hour, minute, second int) (int, bool) {
	for h := s.hours.from(hour); h < 24; h = s.hours.from(h + 1) {
		if h > hour {
			minute, second = 0, 0
		}
		for m := s.minutes.from(minute); m < 60; m = s.minutes.from(m + 1) {
			if m > minute {
				second = 0
			}
			if found := s.seconds.from(second); found < 60 {
				return (h*60+m)*60 + found, true
			}
		}
	}
	return 0, false
}

func (s *Schedule) daysIn(m month) set {
	if s.eitherDay {
		return s.days.in(m) | s.weekdays.in(m)
	}
	return s.days.in(m) & s.weekdays.in(m)
}

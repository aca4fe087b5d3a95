package cron

import (
	"errors"
	"strconv"
	"strings"
	"time"
)

// A month is what the day fields need to know of one.
type month struct {
	length  int
	weekday time.Weekday // of its first day
}

func monthOf(year int, m time.Month) month {
	last := time.Date(year, m+1, 0, 0, 0, 0, 0, time.UTC)
	return month{length: last.Day(), weekday: (last.Weekday() + 36 - time.Weekday(last.Day())) % 7}
}

func (m month) all() set { return 1<<(m.length+1) - 2 }

// nearestWorkday returns the Monday to Friday that is closest to day, within m.
func (m month) nearestWorkday(day int) int {
	switch weekday := (m.weekday + time.Weekday(day-1)) % 7; {
	case weekday == time.Saturday && day == 1:
		return 3
	case weekday == time.Saturday:
		return day - 1
	case weekday == time.Sunday && day == m.length:
		return day - 2
	case weekday == time.Sunday:
		return day + 1
	}
	return day
}

// monthDays is the field for the day of the month.
type monthDays struct {
	plain    set
	relative []relativeDay
}

// A relativeDay is one written with L, W or both.
type relativeDay struct {
	number  int  // with fromEnd, the days before the last
	fromEnd bool // L
	workday bool // W
}

func parseMonthDays(text string) (days monthDays, err error) {
	err = dayField.eachItem(text, func(item string) (err error) {
		rest, workday := strings.CutSuffix(item, "w")
		rest, fromEnd := strings.CutPrefix(rest, "l")
		day := relativeDay{fromEnd: fromEnd, workday: workday}
		switch {
		case !fromEnd && !workday:
			values, err := dayField.span(item, item == text)
			days.plain |= setOf(values...)
			return err
		case !fromEnd:
			day.number, err = dayField.value(rest)
		case rest != "":
			offset, ok := strings.CutPrefix(rest, "-")
			if day.number = number(offset); !ok || day.number < 0 || day.number > 30 {
				err = errors.New("write L for the last day, or L-1 to L-30 for the days before it")
			}
		}
		days.relative = append(days.relative, day)
		return err
	})
	return days, err
}

func (d monthDays) isEvery() bool { return d.plain == month{length: 31}.all() }

func (d monthDays) in(m month) set {
	days := d.plain & m.all()
	for _, r := range d.relative {
		day := r.number
		if r.fromEnd {
			day = m.length - r.number
		}
		if day < 1 || day > m.length {
			continue
		}
		if r.workday {
			day = m.nearestWorkday(day)
		}
		days |= setOf(day)
	}
	return days
}

// weekdays is the field for the day of the week. For each day from Sunday on, it
// holds which of its occurrences in a month match.
type weekdays [7]set

const (
	lastOccurrence      = 0 // the others are 1 to 5
	everyOccurrence set = 1<<6 - 1
)

var weekdayNames = strings.Fields("sunday monday tuesday wednesday thursday friday saturday")

// Dialects number the days in two ways.
var (
	sundayZero = field{name: "day of week", first: 0, last: 7, cycle: 7, names: weekdayNames}
	sundayOne  = field{name: "day of week", first: 1, last: 7, cycle: 7, names: weekdayNames}
)

func parseWeekdays(text string, f field) (days weekdays, err error) {
	err = f.eachItem(text, func(item string) error {
		name, which, numbered := strings.Cut(item, "#")
		occurrence := lastOccurrence
		switch {
		case item == "l":
			return errors.New("the last day of the week differs by dialect; write SAT or SUN, or FRIL for a month's last Friday")
		case numbered && which != "l":
			if occurrence = number(which); occurrence < 1 || occurrence > 5 {
				return errors.New("after # comes a number from 1 to 5, or L for the last")
			}
		case !numbered && strings.HasSuffix(item, "l"):
			name = strings.TrimSuffix(item, "l")
		case !numbered:
			values, err := f.span(item, item == text)
			for _, n := range values {
				days[n-f.first] = everyOccurrence
			}
			return err
		}
		n, err := f.value(name)
		if err == nil {
			days[(n-f.first)%7] |= setOf(occurrence)
		}
		return err
	})
	return days, err
}

func (d weekdays) isEvery() bool {
	const all = everyOccurrence
	return d == weekdays{all, all, all, all, all, all, all}
}

func (d weekdays) in(m month) (days set) {
	if d.isEvery() {
		return m.all()
	}
	for i := range m.length {
		if wanted := d[(int(m.weekday)+i)%7]; wanted.has(i/7+1) || wanted.has(lastOccurrence) && i+7 >= m.length {
			days |= setOf(i + 1)
		}
	}
	return days
}

// String returns d with names, which all dialects read alike.
func (d weekdays) String() string {
	name := func(day int) string { return strings.ToUpper(weekdayNames[day][:3]) }
	var items []string
	for day := 0; day < 7; day++ {
		if d[day] == everyOccurrence {
			item, start := name(day), day
			for day < 6 && d[day+1] == everyOccurrence {
				day++
			}
			if day > start {
				item += "-" + name(day)
			}
			items = append(items, item)
			continue
		}
		for n := d[day].from(1); n <= 5; n = d[day].from(n + 1) {
			items = append(items, name(day)+"#"+strconv.Itoa(n))
		}
		if d[day].has(lastOccurrence) {
			items = append(items, name(day)+"L")
		}
	}
	return strings.Join(items, ",")
}

package cron

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A dialect is a layout of the fields, with the systems that use it.
type dialect int

const (
	crontab     dialect = iota // five fields
	aws                        // those, and the year
	withSeconds                // Spring, Quartz and others, which do not agree on all
)

// An expression is cron text, with each field in its place.
type expression struct {
	dialect                                         dialect
	second, minute, hour, day, month, weekday, year string
	mayBeQuartz                                     bool
}

// split tells the dialect from the fields. AWS demands a ? for one of the days,
// and so has it where a schedule with seconds has its hour or its month.
func split(text string) (expression, error) {
	inner, wrapped := strings.CutPrefix(text, "cron(")
	if wrapped {
		if inner, wrapped = strings.CutSuffix(inner, ")"); !wrapped {
			return expression{}, errors.New("the ) that closes cron( is missing")
		}
	}
	f := strings.Fields(inner)
	e := expression{dialect: withSeconds, mayBeQuartz: len(f) == 7 || slices.Contains(f, "?")}
	switch {
	case len(f) == 6 && (wrapped || f[2] == "?" || f[4] == "?"):
		e, f = expression{dialect: aws}, slices.Insert(f, 0, "0")
	case wrapped:
		return e, fmt.Errorf("AWS's cron(...) has 6 fields, and this has %d", len(f))
	case len(f) == 5:
		e, f = expression{dialect: crontab}, slices.Insert(f, 0, "0")
	case len(f) != 6 && len(f) != 7:
		return e, fmt.Errorf("a schedule has 5 to 7 fields, and this has %d; write minute, hour, day of month, month and day of week, as in 30 2 * * *", len(f))
	}
	f = append(f, "*")
	for _, day := range []int{3, 5} {
		if f[day] == "?" {
			f[day] = "*"
		}
	}
	e.second, e.minute, e.hour, e.day, e.month, e.weekday, e.year = f[0], f[1], f[2], f[3], f[4], f[5], f[6]
	return e, nil
}

var (
	openStep      = regexp.MustCompile(`(^|,)[^,-]+/0*([2-9]|[1-9]\d+)(,|$)`)
	stepAfterName = regexp.MustCompile(`[a-z]/`)
)

// weekdays reads the day of the week, unless the systems that e may come from
// would read different days.
func (e expression) weekdays() (weekdays, error) {
	text := strings.TrimPrefix(e.weekday, "+")
	if e.dialect == aws {
		return parseWeekdays(text, sundayOne)
	}
	days, err := parseWeekdays(text, sundayZero)
	if err != nil || e.dialect == crontab {
		return days, err
	}
	if e.mayBeQuartz {
		if quartz, err := parseWeekdays(text, sundayOne); err == nil && quartz != days {
			return days, fmt.Errorf("day of week %q: Sunday is 1 in Quartz, but 0 in Spring; write %v for Quartz's days, or %v for Spring's", text, quartz, days)
		}
	}
	if openStep.MatchString(text) {
		return days, fmt.Errorf("day of week %q: a step counts through a week that begins on Monday in Spring, but on Sunday elsewhere; name the days, as in %v", text, days)
	}
	return days, nil
}

// checkSteps refuses what Quartz accepts and then reads unlike all others.
func (e expression) checkSteps() error {
	for _, text := range []string{e.month, e.weekday} {
		if e.mayBeQuartz && stepAfterName.MatchString(text) {
			return fmt.Errorf("%q: Quartz ignores a step after a name, and Spring does not; list the names with commas", text)
		}
	}
	return nil
}

// eitherDay reports whether one of the two day fields suffices for a match.
func (e expression) eitherDay(days monthDays, week weekdays) (bool, error) {
	switch {
	case strings.HasPrefix(e.weekday, "+") || e.day == "*" || e.weekday == "*":
		return false, nil
	case e.dialect == crontab: // crontab looks no further than a field's first character
		return e.day[0] != '*' && e.weekday[0] != '*', nil
	case days.isEvery() && week.isEvery():
		return false, nil
	}

	both := fmt.Sprintf("write +%v as the day of week", week)
	for n := 1; n <= 4; n++ {
		if days.relative == nil && days.plain == 0x7f<<(7*n-6) && len(week.String()) == len("MON") {
			both = fmt.Sprintf("write ? and %v#%d as the days", week, n)
		}
	}
	return false, fmt.Errorf("a day of month and a day of week are given, which in Spring must both match, while elsewhere either suffices; "+
		"for both, %s; for either, use crontab's five fields", both)
}

// layout says in words how e's fields were read.
func (e expression) layout() string {
	const five = "minute, hour, day of month, month"
	switch {
	case e.dialect == crontab:
		return five + " and day of week"
	case e.dialect == aws:
		return five + ", day of week and year, as AWS has them"
	case e.year != "*":
		return "second, " + five + ", day of week and year"
	}
	return "second, " + five + " and day of week"
}

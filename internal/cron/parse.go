// Package cron reads schedules as crontab, Spring, Quartz and AWS write them,
// and finds their ticks. It refuses text that those systems read differently.
package cron

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
)

const maxText = 1 << 10

var (
	zonePrefix  = regexp.MustCompile(`^(?i:(?:CRON_)?TZ) ?= ?(\S*) ?`)
	spacedMark  = regexp.MustCompile(` ?([,-]) ?`)
	notAField   = regexp.MustCompile(`^([#/.~$]|[a-z]{4})`)
	weekdayName = regexp.MustCompile(`^(sun|mon|tue|wed|thu|fri|sat)`)
	typography  = strings.NewReplacer("\uFEFF", "", "–", "-", "“", `"`, "”", `"`, "‘", "'", "’", "'")

	words = map[string]string{
		"@yearly": "0 0 1 1 *", "@annually": "0 0 1 1 *", "@monthly": "0 0 1 * *", "@weekly": "0 0 * * 0",
		"@daily": "0 0 * * *", "@midnight": "0 0 * * *", "@hourly": "0 * * * *",
	}
)

// Parse reads a schedule. Its errors quote text, and name no package.
func Parse(text string) (*Schedule, error) {
	if len(text) > maxText {
		return nil, fmt.Errorf("cron text of %d bytes is over the limit of %d", len(text), maxText)
	}
	s, err := parse(text)
	if err != nil {
		return nil, fmt.Errorf("cron %q: %w", text, err)
	}
	return s, nil
}

func parse(text string) (*Schedule, error) {
	text = unquote(strings.Join(strings.Fields(typography.Replace(text)), " "))
	s := &Schedule{zone: time.UTC}
	if m := zonePrefix.FindStringSubmatch(text); m != nil {
		var err error
		name := unquote(m[1])
		if s.zone, err = time.LoadLocation(name); err != nil || name == "" {
			return nil, fmt.Errorf("unknown time zone %q; write it as in Europe/Berlin, and import time/tzdata if the system has no zones", name)
		}
		text, s.text = text[len(m[0]):], "CRON_TZ="+name+" "
	}
	text = strings.ToLower(spacedMark.ReplaceAllString(text, "$1"))

	switch {
	case text == "":
		return nil, errors.New("the schedule is empty; write one such as 30 2 * * *")
	case strings.HasPrefix(text, "@every") || strings.HasPrefix(text, "rate("):
		return nil, errors.New("for a fixed period use tasks.Every")
	case text[0] == '@' && words[text] == "":
		return nil, errors.New("the words are @hourly, @daily, @weekly, @monthly and @yearly")
	}
	e, err := split(cmp.Or(words[text], text))
	if err == nil {
		err = s.read(e)
	}
	if err != nil {
		return nil, cmp.Or(checkTrailingText(text), err)
	}
	if _, ok := s.nextOnClock(0); !ok {
		return nil, errors.New("no date matches it, so it would never fire")
	}
	if e.dialect == aws && !strings.HasPrefix(text, "cron(") {
		text = "cron(" + text + ")"
	}
	s.text += text
	return s, nil
}

// checkTrailingText recognizes a whole line of a crontab, whose command or
// comment would otherwise be reported as a bad day of week or year.
func checkTrailingText(text string) error {
	f := strings.Fields(text)
	if len(f) <= 5 || !notAField.MatchString(f[5]) || weekdayName.MatchString(f[5]) {
		return nil
	}
	return fmt.Errorf("%q follows a crontab's five fields; leave out a user, command or comment, and put a zone first, as in CRON_TZ=Europe/Berlin", f[5])
}

// unquote removes the quotes that an environment file leaves around a value.
func unquote(text string) string {
	if n := len(text); n >= 2 && text[0] == text[n-1] && (text[0] == '"' || text[0] == '\'') {
		return strings.TrimSpace(text[1 : n-1])
	}
	return text
}

// read fills in s from e's fields, and returns the first error among them.
func (s *Schedule) read(e expression) (err error) {
	list := func(f field, text string) []int {
		values, listErr := f.list(text)
		err = cmp.Or(err, listErr)
		return values
	}
	s.layout = e.layout()
	s.seconds = setOf(list(secondField, e.second)...)
	s.minutes = setOf(list(minuteField, e.minute)...)
	s.hours = setOf(list(hourField, e.hour)...)
	s.months = setOf(list(monthField, e.month)...)
	if e.year != "*" {
		s.years = list(yearField, e.year)
	}

	var dayErr, weekdayErr, eitherErr error
	s.days, dayErr = parseMonthDays(e.day)
	s.weekdays, weekdayErr = e.weekdays()
	s.eitherDay, eitherErr = e.eitherDay(s.days, s.weekdays)
	return cmp.Or(err, dayErr, weekdayErr, e.checkSteps(), eitherErr)
}

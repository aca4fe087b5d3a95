package tasks

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	cron "github.com/netresearch/go-cron"

	"github.com/retry/retry/internal/argument"
	"github.com/retry/retry/internal/durations"
)

// Schedule says when a [Periodic] task runs.
type Schedule interface {
	// Next returns the first tick after t, or the zero time if there is none.
	Next(t time.Time) time.Time
	// String describes the schedule. A change in it is how a deploy is noticed.
	String() string
}

// Every returns the schedule whose ticks are d apart, counted from the start of
// the previous one. The first comes d after the kind first runs anywhere. It
// panics if d is under a millisecond.
func Every(d time.Duration) Schedule {
	argument.AtLeast("tasks.Every", "d", d, time.Millisecond)
	return period(d)
}

type period time.Duration

func (p period) Next(t time.Time) time.Time { return t.Add(time.Duration(p)) }
func (p period) String() string             { return "every " + durations.Format(time.Duration(p)) }

// Cron parses a crontab schedule: minute, hour, day of month, month and day of
// week, optionally after a field for seconds; or a word such as @daily. When
// both kinds of day are given, either one suffices.
//
// Times are in UTC unless the text begins with a zone:
//
//	CRON_TZ=Europe/Berlin 30 2 * * *
//
// A time that a clock change skips runs after the gap, and one that it repeats
// runs at its first occurrence. A schedule that covers every hour keeps its pace
// through both. Text that is wrong, or can never fire, gives an error.
func Cron(text string) (Schedule, error) {
	if len(text) > maxCronText {
		return nil, fmt.Errorf("tasks: cron text of %d bytes is over the limit of %d", len(text), maxCronText)
	}
	schedule, err := parseCron(text)
	if err != nil {
		return nil, fmt.Errorf("tasks: cron %q: %w", text, err)
	}
	return schedule, nil
}

const (
	maxCronText = 1 << 10
	everyHour   = 1<<24 - 1
)

var (
	zonePrefix = regexp.MustCompile(`^(?i:(?:CRON_)?TZ) ?= ?(\S*) ?`)
	comma      = regexp.MustCompile(` ?, ?`)

	// Forty years is the longest wait for a given weekday on 29 February.
	cronParser = cron.MustNewParser(cron.SecondOptional | cron.Minute | cron.Hour | cron.Dom | cron.Month |
		cron.Dow | cron.Descriptor | cron.DowOrDom | cron.StepWildcard).WithMaxSearchYears(40)
)

func parseCron(text string) (Schedule, error) {
	fields := comma.ReplaceAllString(strings.Join(strings.Fields(strings.TrimPrefix(text, "\uFEFF")), " "), ",")
	zone, prefix := time.UTC, ""
	if m := zonePrefix.FindStringSubmatch(fields); m != nil {
		var err error
		if zone, err = time.LoadLocation(m[1]); err != nil || m[1] == "" {
			return nil, fmt.Errorf("unknown time zone %q; write it as in Europe/Berlin, and import time/tzdata if the system has no zones", m[1])
		}
		fields, prefix = fields[len(m[0]):], "CRON_TZ="+m[1]+" "
	}
	fields = strings.ToLower(fields)
	if strings.HasPrefix(fields, "@every") {
		return nil, errors.New("for a fixed period use tasks.Every")
	}

	parsed, err := cronParser.Parse(fields)
	if err != nil {
		return nil, err
	}
	spec, ok := parsed.(*cron.SpecSchedule)
	if ok {
		spec.Location = zone
	}
	if !ok || spec.Next(time.Unix(0, 0)).IsZero() {
		return nil, errors.New("no date matches it, so it would never fire")
	}
	return crontab{spec, prefix + fields}, nil
}

type crontab struct {
	spec *cron.SpecSchedule
	text string
}

func (c crontab) String() string { return c.text }

func (c crontab) Next(t time.Time) time.Time {
	next := c.spec.Next(t)
	for c.spec.Hour&everyHour != everyHour && isRepeat(next.In(c.spec.Location)) {
		next = c.spec.Next(next)
	}
	return next
}

// isRepeat reports whether the clock has shown t before, having been set back.
func isRepeat(t time.Time) bool {
	change, _ := t.ZoneBounds()
	if change.IsZero() {
		return false
	}
	_, before := change.Add(-time.Second).Zone()
	_, after := t.Zone()
	return t.Sub(change) < time.Duration(before-after)*time.Second
}

package tasks

import (
	"fmt"
	"time"

	"github.com/retry/retry/internal/argument"
	"github.com/retry/retry/internal/cron"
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

// Cron parses a schedule as crontab, Spring, Quartz or AWS write it:
//
//	30 2 * * *               minute, hour, day of month, month and day of week
//	0 30 2 ? * MON-FRI       the same after a second, and optionally before a year
//	cron(30 2 ? * MON#1 *)   AWS's form, with or without cron(...)
//	@daily                   also @hourly, @weekly, @monthly and @yearly
//
// Five fields mean what they do in a crontab. Days may be written with L, W and
// #. Text that is wrong, that can never fire, or that those systems would read
// differently gives an error, which names a form that is clear. The command
// "retry explain" prints a schedule's next ticks.
//
// Times are in UTC unless the text begins with a zone:
//
//	CRON_TZ=Europe/Berlin 30 2 * * *
//
// A time that a clock change skips runs when it would have without the change,
// and one that it repeats runs at its first occurrence. A schedule that covers
// every hour keeps its pace through both.
func Cron(text string) (Schedule, error) {
	schedule, err := cron.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("tasks: %w", err)
	}
	return schedule, nil
}

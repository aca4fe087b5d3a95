package main

import (
	"fmt"
	"regexp"
	"strings"
	"time"
	_ "time/tzdata" // for systems that have no zones

	"github.com/retry/retry/internal/cron"
)

// resemblesCron matches how a cron schedule begins, and no policy does.
var resemblesCron = regexp.MustCompile(`(?i)^[\s\pZ\x{FEFF}"'“‘]*(@|(cron|rate)\(|(cron_)?tz\s*=|([*?\d]|h\b)[^\s\pZ]*[\s\pZ]+[^\s\pZ])`)

// explainCron prints how a schedule is read, and its next n ticks.
func explainCron(text, from string, n int, asJSON bool) int {
	schedule, err := cron.Parse(text)
	if err != nil {
		return fail(statusUsage, fmt.Errorf("retry: %w", err))
	}
	at, err := parseTime(from, schedule.Zone())
	if err != nil {
		return fail(statusUsage, err)
	}
	ticks := []time.Time{}
	for at = schedule.Next(at); !at.IsZero() && len(ticks) < n; at = schedule.Next(at) {
		ticks = append(ticks, at)
	}

	if asJSON {
		err = printJSON(struct {
			Schedule string      `json:"schedule"`
			Reading  string      `json:"reading"`
			Ticks    []time.Time `json:"ticks"`
			More     bool        `json:"more"`
		}{schedule.String(), schedule.Reading(), ticks, !at.IsZero()})
	} else {
		_, err = fmt.Print(schedule.Reading(), "\n\n", tickList(ticks, !at.IsZero()))
	}
	if err != nil {
		return fail(statusFailed, fmt.Errorf("retry: %w", err))
	}
	return 0
}

func tickList(ticks []time.Time, more bool) string {
	var b strings.Builder
	for _, tick := range ticks {
		b.WriteString(tick.Format("Mon 2006-01-02 15:04:05 MST\n"))
	}
	if more {
		return b.String() + "...\n"
	}
	return b.String() + "There are no more ticks.\n"
}

// parseTime reads the value of -from, and returns it in zone.
func parseTime(text string, zone *time.Location) (time.Time, error) {
	if text == "" {
		return time.Now().In(zone), nil
	}
	for _, layout := range []string{time.DateOnly, "2006-01-02T15:04", "2006-01-02T15:04:05", time.RFC3339} {
		if t, err := time.ParseInLocation(layout, strings.ToUpper(strings.Join(strings.Fields(text), "T")), zone); err == nil {
			return t.In(zone), nil
		}
	}
	return time.Time{}, fmt.Errorf("retry: -from is %q; write a time such as 2030-03-31 or 2030-03-31T01:30", text)
}

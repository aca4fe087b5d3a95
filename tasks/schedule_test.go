package tasks_test

import (
	"fmt"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/stretchr/testify/require"

	"github.com/retry/retry/tasks"
)

func cron(t *testing.T, text string) tasks.Schedule {
	t.Helper()
	schedule, err := tasks.Cron(text)
	require.NoError(t, err)
	return schedule
}

func TestCronTicks(t *testing.T) {
	const berlin = "CRON_TZ=Europe/Berlin "
	for _, c := range []struct{ name, text, ticks string }{
		{"UTC whatever the zone of the argument", "30 2 * * *", "2027-01-01T00:00 2027-01-01T02:30 2027-01-02T02:30"},
		{"a skipped time runs after the gap", berlin + "30 2 * * *", "2027-03-27T01:30 2027-03-28T01:30 2027-03-29T00:30"},
		{"a repeated time runs the first time", berlin + "30 2 * * *", "2027-10-30T00:30 2027-10-31T00:30 2027-11-01T01:30"},
		{"nor after a restart in between", berlin + "30 2 * * *", "2027-10-31T01:10 2027-11-01T01:30"},
		{"hourly keeps its pace in spring", berlin + "0 * * * *", "2027-03-28T00:00 2027-03-28T01:00 2027-03-28T02:00"},
		{"hourly keeps its pace in autumn", berlin + "0 * * * *", "2027-10-30T23:00 2027-10-31T00:00 2027-10-31T01:00 2027-10-31T02:00"},
		{"either kind of day suffices", "0 0 13 * fri", "2027-01-07T00:00 2027-01-08T00:00 2027-01-13T00:00 2027-01-15T00:00"},
		{"seven is Sunday", "0 0 * * 7", "2027-01-01T00:00 2027-01-03T00:00"},
		{"a leap day eight years on", "0 0 29 2 *", "2096-02-29T00:00 2104-02-29T00:00"},
		{"a word", "@Monthly", "2027-01-15T00:00 2027-02-01T00:00"},
		{"with seconds", "0 */20 * * * *", "2027-01-01T00:00 2027-01-01T00:20"},
	} {
		t.Run(c.name, func(t *testing.T) {
			const layout = "2006-01-02T15:04"
			schedule, want := cron(t, c.text), strings.Fields(c.ticks)
			at, err := time.Parse(layout, want[0])
			require.NoError(t, err)
			for _, tick := range want[1:] {
				at = schedule.Next(at.In(time.FixedZone("", 5*3600)))
				require.Equal(t, tick, at.UTC().Format(layout))
			}
		})
	}
}

// The zones change at midnight, by half an hour, by two hours, and backwards.
func TestADailyTaskRunsOnceEveryDayOfTheYear(t *testing.T) {
	for _, name := range []string{"Europe/Berlin", "America/New_York", "America/Santiago", "America/Havana", "Australia/Lord_Howe", "Antarctica/Troll", "Europe/Dublin"} {
		zone, err := time.LoadLocation(name)
		require.NoError(t, err)
		for _, minutes := range []int{0, 30, 60, 90, 105, 120, 135, 150, 180, 23 * 60, 23*60 + 30} {
			schedule := cron(t, fmt.Sprintf("CRON_TZ=%s %d %d * * *", name, minutes%60, minutes/60))
			at := time.Date(2026, 12, 31, 23, 59, 0, 0, zone)
			for day := 1; day <= 365; day++ {
				at = schedule.Next(at.Add(time.Second)).In(zone)
				require.Equal(t, day, at.YearDay(), "%v gave %v", schedule, at)
				require.GreaterOrEqual(t, at.Hour()*60+at.Minute(), minutes, "%v gave %v", schedule, at)
			}
		}
	}
}

func TestCronTakesTextAsTyped(t *testing.T) {
	for _, text := range []string{
		"CRON_TZ=Europe/Berlin 0,30 2 * JAN Mon",
		"  cron_tz = Europe/Berlin\t0, 30   2 * jan MON\r\n",
		"\uFEFFTZ=Europe/Berlin\u00a00 ,30 2 * Jan mon",
	} {
		require.Equal(t, "CRON_TZ=Europe/Berlin 0,30 2 * jan mon", cron(t, text).String())
	}
}

func TestCronNamesWhatIsWrong(t *testing.T) {
	for text, want := range map[string]string{
		"":                               "empty",
		"* * * *":                        "fields",
		"60 * * * *":                     "60",
		"*/0 * * * *":                    "step",
		"0 0 30 2 *":                     "never fire",
		"0 0 31 4,6 *":                   "never fire",
		"TZ=0":                           "time zone",
		"CRON_TZ= 0 0 * * *":             "time zone",
		"CRON_TZ=Mars/Base 0 0 * * *":    `"Mars/Base"`,
		"TZ=UTC TZ=UTC 0 0 * * *":        "tz=utc",
		"@every 5m":                      "tasks.Every",
		"@reboot":                        "@reboot",
		strings.Repeat("1,", 1e6) + " *": "limit",
	} {
		_, err := tasks.Cron(text)
		require.ErrorContains(t, err, want, "%.40q", text)
	}
}

func FuzzCron(f *testing.F) {
	for _, seed := range []string{"* * * * *", "CRON_TZ=Europe/Berlin 30 2 * * *", "@daily", "TZ=0", "0 0 29 2 */7", "1-5/2 22-2 ? nov-feb fri-mon"} {
		f.Add(seed, uint32(1_800_000_000))
	}
	f.Fuzz(func(t *testing.T, text string, seconds uint32) {
		schedule, err := tasks.Cron(text)
		if err != nil {
			return
		}
		at := time.Unix(int64(seconds), 0)
		require.True(t, schedule.Next(at).After(at))
		require.Equal(t, schedule.Next(at), cron(t, schedule.String()).Next(at))
	})
}

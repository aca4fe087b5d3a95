package cron_test

import (
	"fmt"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/stretchr/testify/require"

	"github.com/retry/retry/internal/cron"
)

func parse(t *testing.T, text string) *cron.Schedule {
	t.Helper()
	schedule, err := cron.Parse(text)
	require.NoError(t, err)
	return schedule
}

func TestTicks(t *testing.T) {
	const berlin = "CRON_TZ=Europe/Berlin "
	for _, c := range []struct{ name, text, ticks string }{
		{"UTC whatever the zone of the argument", "30 2 * * *", "2027-01-01T00:00 2027-01-01T02:30 2027-01-02T02:30"},
		{"a skipped time runs after the gap", berlin + "30 2 * * *", "2027-03-27T01:30 2027-03-28T01:30 2027-03-29T00:30"},
		{"a repeated time runs the first time", berlin + "30 2 * * *", "2027-10-30T00:30 2027-10-31T00:30 2027-11-01T01:30"},
		{"nor after a restart in between", berlin + "30 2 * * *", "2027-10-31T01:10 2027-11-01T01:30"},
		{"hourly keeps its pace in spring", berlin + "0 * * * *", "2027-03-28T00:00 2027-03-28T01:00 2027-03-28T02:00"},
		{"hourly keeps its pace in autumn", berlin + "0 * * * *", "2027-10-30T23:00 2027-10-31T00:00 2027-10-31T01:00 2027-10-31T02:00"},
		{"either kind of day suffices", "0 0 13 * fri", "2027-01-07T00:00 2027-01-08T00:00 2027-01-13T00:00 2027-01-15T00:00"},
		{"but both must match if one begins with a star", "0 0 */2 * 1", "2027-01-01T00:00 2027-01-11T00:00 2027-01-25T00:00 2027-02-01T00:00"},
		{"or with a plus", "0 0 0 13 * +fri", "2027-01-01T00:00 2027-08-13T00:00 2028-10-13T00:00"},
		{"a step that adds nothing to a list", "0 0 */100,1-7 * mon", "2027-01-01T00:00 2027-01-04T00:00 2027-02-01T00:00"},
		{"five fields count from Sunday as 0", "0 9 ? * 5#2,1l", "2027-01-01T00:00 2027-01-08T09:00 2027-01-25T09:00"},
		{"a step as long as its field", "*/60 */24 * */12 *", "2027-01-30T00:00 2027-01-31T00:00 2028-01-01T00:00"},
		{"each skipped time runs", berlin + "*/15 2 * * *", "2027-03-28T00:00 2027-03-28T01:00 2027-03-28T01:15 2027-03-28T01:30 2027-03-28T01:45 2027-03-29T00:00"},
		{"but not twice at one instant", berlin + "30 2,3 * * *", "2027-03-28T00:00 2027-03-28T01:30 2027-03-29T00:30"},
		{"each repeated time runs once", berlin + "*/30 2 * * *", "2027-10-30T23:00 2027-10-31T00:00 2027-10-31T00:30 2027-11-01T01:00"},
		{"the end of a leap year past the zone's table", berlin + "0 12 * * *", "2040-12-30T11:00 2040-12-31T11:00 2041-01-01T11:00"},
		{"AWS, daily", "0 12 * * ? *", "2027-01-01T00:00 2027-01-01T12:00 2027-01-02T12:00"},
		{"AWS, in minutes", "0/15 * * * ? *", "2027-01-01T00:00 2027-01-01T00:15 2027-01-01T00:30"},
		{"AWS counts from Sunday as 1", "cron(0 9 ? * 2-6 *)", "2027-01-01T00:00 2027-01-01T09:00 2027-01-04T09:00"},
		{"AWS, the last Friday in some years", "15 10 ? 1 6L 2029,2031", "2027-01-01T00:00 2029-01-26T10:15 2031-01-31T10:15 0001-01-01T00:00"},
		{"a workday stays in its month", "0 0 1w,31w 5 *", "2027-01-01T00:00 2027-05-03T00:00 2027-05-31T00:00"},
		{"and a month may lack the day", "0 0 31w,l-30 2,4,10 *", "2027-01-01T00:00 2027-10-01T00:00 2027-10-29T00:00"},
		{"the longest wait", "0 0 29 2 +sun", "2088-02-29T00:00 2128-02-29T00:00"},
		{"seven is Sunday", "0 0 * * 7", "2027-01-01T00:00 2027-01-03T00:00"},
		{"a leap day eight years on", "0 0 29 2 *", "2096-02-29T00:00 2104-02-29T00:00"},
		{"a word", "@Monthly", "2027-01-15T00:00 2027-02-01T00:00"},
		{"with seconds", "0 */20 * * * *", "2027-01-01T00:00 2027-01-01T00:20"},
	} {
		t.Run(c.name, func(t *testing.T) {
			const layout = "2006-01-02T15:04"
			schedule, want := parse(t, c.text), strings.Fields(c.ticks)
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
			schedule := parse(t, fmt.Sprintf("CRON_TZ=%s %d %d * * *", name, minutes%60, minutes/60))
			at := time.Date(2026, 12, 31, 23, 59, 0, 0, zone)
			for day := 1; day <= 365; day++ {
				at = schedule.Next(at.Add(time.Second)).In(zone)
				require.Equal(t, day, at.YearDay(), "%v gave %v", schedule, at)
				require.GreaterOrEqual(t, at.Hour()*60+at.Minute(), minutes, "%v gave %v", schedule, at)
			}
		}
	}
}

func TestTextIsTakenAsTyped(t *testing.T) {
	for _, text := range []string{
		"CRON_TZ=Europe/Berlin 0,30 2 * JAN Mon",
		"  cron_tz = Europe/Berlin\t0, 30   2 * jan MON\r\n",
		"\uFEFFTZ=Europe/Berlin\u00a00 ,30 2 * Jan mon",
		`"CRON_TZ=Europe/Berlin 0,30 2 * JAN Mon"`,
		"“CRON_TZ=Europe/Berlin 0,30 2 * JAN Mon”",
		"CRON_TZ='Europe/Berlin'\n0,30 2 * JAN Mon\n",
	} {
		require.Equal(t, "CRON_TZ=Europe/Berlin 0,30 2 * jan mon", parse(t, text).String())
	}
	require.Equal(t, ticks(parse(t, "0 9 * 1 1-5")), ticks(parse(t, "0 9 * January Monday – Friday")))
}

// A scheduler notices a change of meaning by a change of text.
func TestAWSFormSaysWhatItIs(t *testing.T) {
	require.Equal(t, "cron(0 12 * * ? *)", parse(t, "0 12 * * ? *").String())
	require.Equal(t, "cron(0 12 * * ? *)", parse(t, "CRON(0 12 * * ? *)").String())
}

func TestErrorsNameTheCauseAndAClearForm(t *testing.T) {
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
		"0 0 9 ? * 2-6":                  "write MON-FRI for Quartz's days, or TUE-SAT for Spring's",
		"0 0 9 * * 6L *":                 "write FRIL for Quartz's days, or SATL for Spring's",
		"0 0 9 1-7 * MON":                "write ? and MON#1 as the days",
		"0 0 9 13 * 5":                   "write +FRI as the day of week",
		"0 0 9 * * */2":                  "name the days, as in SUN,TUE,THU,SAT",
		"0 0 9 1 JAN/3 ?":                "list the names",
		"0 0 9 ? * L":                    "write SAT or SUN",
		"0 0 9 ? * MON#6":                "from 1 to 5",
		"0 0 9 L-31 * ?":                 "L-1 to L-30",
		"0 0 9 1-5W * ?":                 `day of month "1-5w"`,
		"*/90 * * * *":                   "means just 0",
		"* /15 * * * *":                  `minute "/15"`,
		"H 2 * * *":                      "Jenkins",
		"? 2 * * *":                      "write *",
		"0 12 * * * 2030":                "cron(0 12 * * ? 2030)",
		"0 0 9 * * ? 2030-2028":          "backwards",
		"cron(0 12 * * *)":               "has 6 fields",
		"cron(0 12 * * ? *":              "is missing",
		"30 2 * * * root":                `"root" follows a crontab's five fields`,
		"30 2 * * * /bin/backup a b c":   `"/bin/backup" follows a crontab's five fields`,
		"30 2 * * MON # weekly":          `"#" follows a crontab's five fields`,
		"0 9 * * 1 Europe/Berlin":        "put a zone first",
		"0 0 9 * * mun":                  "a name such as MON",
		"0 0 25 * * MON":                 `hour "25"`,
		"rate(5 minutes)":                "tasks.Every",
		"@every 5m":                      "tasks.Every",
		"@reboot":                        "@reboot",
		strings.Repeat("1,", 1e6) + " *": "limit",
	} {
		_, err := cron.Parse(text)
		require.ErrorContains(t, err, want, "%.40q", text)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"* * * * *", "CRON_TZ=Europe/Berlin 30 2 * * *", "@daily", "TZ=0", "0 0 29 2 */7", "cron(0 9 ? * 6L,2#1 2030/2)", "0 0 9 l-2w,3w * +mon *", "1-5/2 22-2 ? nov-feb fri-mon"} {
		f.Add(seed, uint32(1_800_000_000))
	}
	f.Fuzz(func(t *testing.T, text string, seconds uint32) {
		schedule, err := cron.Parse(text)
		if err != nil {
			return
		}
		at := time.Unix(int64(seconds), 0)
		next := schedule.Next(at)
		require.True(t, next.After(at) || next.IsZero() && strings.Contains(schedule.Reading(), "year"))
		require.Equal(t, next, parse(t, schedule.String()).Next(at))
	})
}

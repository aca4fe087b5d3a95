package tasks_test

import (
	"fmt"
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

func TestCronGivesNoScheduleWithAnError(t *testing.T) {
	schedule, err := tasks.Cron("0 0 30 2 *")
	require.EqualError(t, err, `tasks: cron "0 0 30 2 *": no date matches it, so it would never fire`)
	require.Equal(t, tasks.Schedule(nil), schedule)
}

func ExampleCron_dialects() {
	newYear := time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)
	for _, text := range []string{"0 12 * * ? *", "0 0 9 ? * MON#1", "0 18 L * *", "0 0 9 ? * 2-6"} {
		schedule, err := tasks.Cron(text)
		if err != nil {
			fmt.Println(err)
			continue
		}
		fmt.Println(schedule.Next(newYear).Format("Mon Jan 2 15:04"))
	}
	// Output:
	// Tue Jan 1 12:00
	// Mon Jan 7 09:00
	// Thu Jan 31 18:00
	// tasks: cron "0 0 9 ? * 2-6": day of week "2-6": Sunday is 1 in Quartz, but 0 in Spring; write MON-FRI for Quartz's days, or TUE-SAT for Spring's
}

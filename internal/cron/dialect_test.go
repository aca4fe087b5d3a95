package cron_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry/internal/cron"
)

// ticks lists the first ticks of s as testdata/dialects.tsv does.
func ticks(s *cron.Schedule) string {
	var list []string
	for at := s.Next(time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)); !at.IsZero() && len(list) < 8; at = s.Next(at) {
		list = append(list, at.Format("060102.150405"))
	}
	return strings.Join(list, " ")
}

func TestTextMeansWhatItDoesInSpringAndQuartzOrIsRefused(t *testing.T) {
	table, err := os.ReadFile("testdata/dialects.tsv")
	require.NoError(t, err)
	renumbered := regexp.MustCompile(`write (\S+) for Quartz's days, or (\S+) for Spring's`)
	read, advised := 0, 0
	for _, line := range strings.Split(strings.TrimSpace(string(table)), "\n")[1:] {
		row := strings.Split(line, "\t")
		text, spring, quartz := row[0], row[1], strings.Replace(row[2], "same", row[1], 1)
		check := func(text, want string) {
			if want != "refused" {
				assert.Equal(t, want, ticks(parse(t, text)), "%s, for %s", text, row[0])
			}
		}

		_, err := cron.Parse(text)
		if err == nil {
			read++
			check(text, spring)
			check(text, quartz)
			continue
		}
		if strings.Contains(text, "/") { // a step's difference may show only in later ticks
			continue
		}
		assert.NotEqual(t, "same", row[2], "%v", err)
		if advice, fields := renumbered.FindStringSubmatch(err.Error()), strings.Fields(text); advice != nil && fields[3] == "?" {
			advised++
			for i, want := range []string{quartz, spring} {
				fields[5] = advice[i+1]
				check(strings.Join(fields, " "), want)
			}
		}
	}
	assert.Greater(t, read, 80)
	assert.Greater(t, advised, 10)
}

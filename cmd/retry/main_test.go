package main

import (
	"bytes"
	"encoding/xml"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// TestMain lets the test binary stand in for the command.
func TestMain(m *testing.M) {
	if os.Getenv("RETRY_TEST_AS_COMMAND") != "" {
		main()
	}
	// Under nohup or &, commands would inherit that these are ignored. A handler
	// is not inherited.
	for _, sig := range []os.Signal{syscall.SIGINT, syscall.SIGHUP} {
		if signal.Ignored(sig) {
			signal.Notify(make(chan os.Signal, 1), sig)
		}
	}
	os.Exit(m.Run())
}

// An invocation is the command, set up to run in a folder of its own.
type invocation struct {
	*exec.Cmd
	stdout, stderr bytes.Buffer
}

func invoke(t *testing.T, args ...string) *invocation {
	t.Helper()
	self, err := os.Executable()
	require.NoError(t, err)
	in := &invocation{Cmd: exec.CommandContext(t.Context(), self, args...)}
	in.Env = append(os.Environ(), "RETRY_TEST_AS_COMMAND=1", "GORACE=atexit_sleep_ms=0")
	in.Dir, in.Stdout, in.Stderr, in.WaitDelay = t.TempDir(), &in.stdout, &in.stderr, 5*time.Second
	return in
}

// status starts the command if need be, and waits for it.
func (in *invocation) status() int {
	if in.Process == nil {
		_ = in.Start()
	}
	_ = in.Wait()
	return in.ProcessState.ExitCode()
}

func TestExplainPrintsASentenceATableAndAVerdict(t *testing.T) {
	in := invoke(t, "explain", "attempts=4", "delay=10s", "-n", "2", "multiplier=3 jitter=equal")
	require.Zero(t, in.status())
	assert.Equal(t, `Up to 4 attempts, waiting 10s growing 3x with equal jitter.

attempt   starts after   wait before
1         0s             -
2         5s to 10s      5s to 10s    █████░░░░░
3         20s to 40s     15s to 30s   ███████████████░░░░░░░░░░░░░░░
...

The last attempt, number 4, starts after 1m5s to 2m10s.
`, in.stdout.String())
}

func TestExplainSaysHowEachKindOfPolicyEnds(t *testing.T) {
	for policy, want := range map[string]string{
		"R0/PT1M":                              "Nothing is retried.",
		"R/PT1M":                               "It never gives up.",
		"R2000000000/PT1S":                     "It goes on past attempt 100001, which starts after 1d3h46m40s.",
		"max-elapsed=1m delay=10s jitter=20%":  "after 6 to 8 attempts",
		"max-elapsed=1m delay=10s jitter=full": "after 7 or more attempts",
		"attempts=99 multiplier=1000":          "292 years or more",
		"R2/PT0S":                              "number 3, starts after 0s.",
	} {
		in := invoke(t, "explain", "-svg", "out.svg", policy)
		require.Zero(t, in.status(), policy)
		assert.Contains(t, in.stdout.String(), want)

		drawing, err := os.ReadFile(filepath.Join(in.Dir, "out.svg"))
		require.NoError(t, err)
		var svg struct {
			Title string     `xml:"title"`
			Bands []struct{} `xml:"g"`
		}
		require.NoError(t, xml.Unmarshal(drawing, &svg))
		assert.True(t, strings.HasPrefix(in.stdout.String(), svg.Title+"\n"))
		assert.NotEmpty(t, svg.Bands)
		assert.NotRegexp(t, `NaN|Inf|="-`, string(drawing))
	}
}

func TestExplainPrintsJSON(t *testing.T) {
	in := invoke(t, "explain", "PT1.5S", "-json")
	require.Zero(t, in.status())
	assert.JSONEq(t, `{"policy": "Up to 2 attempts, waiting 1.5s.", "bounded": true, "more": false, "retries": [{"attempt": 2, "certain": true,
		"shortest_wait_seconds": 1.5, "longest_wait_seconds": 1.5, "earliest_start_seconds": 1.5, "latest_start_seconds": 1.5}]}`, in.stdout.String())
}

func TestExplainPointsOutSettingsThatHaveNoEffect(t *testing.T) {
	for policy, want := range map[string][]string{
		"attempts=10 delay=100ms max-delay=30s":        {"max-delay has no effect, as the wait does not grow; add a multiplier, such as multiplier=2."},
		"attempts=unlimited max-delay=30s jitter=full": {"max-delay has no effect, as the wait does not grow; add a multiplier, such as multiplier=2."},
		"attempts=3 multiplier=2 max-delay=30s":        {"max-delay has no effect, as no wait would be longer."},
		"attempts=2 multiplier=2":                      {"multiplier has no effect, as no wait is longer than the first."},
		"attempts=9 multiplier=2 max-delay=1s":         {"multiplier has no effect, as no wait is longer than the first."},
		"attempts=100 max-elapsed=10s":                 {"attempts has no effect, as max-elapsed ends the retries first."},
		"delay=0 jitter=full":                          {"jitter has no effect, as there is no wait to vary."},
		"attempts=1 delay=2s max-elapsed=1m":           {"delay has no effect, as nothing is retried.", "max-elapsed has no effect, as nothing is retried."},

		"attempts=9 multiplier=2 max-delay=30s jitter=full max-elapsed=1h": nil,
		"attempts=3 delay=1s multiplier=1 max-delay=0 jitter=none":         nil,
		"attempts=1 attempt-timeout=1s":                                    nil,
		"jitter=20% max-delay=1s":                                          nil,
		"R3/PT1S":                                                          nil,
	} {
		in := invoke(t, "explain", policy)
		require.Zero(t, in.status(), policy)
		var notes []string
		for line := range strings.Lines(in.stdout.String()) {
			if note, ok := strings.CutPrefix(line, "Note: "); ok {
				notes = append(notes, strings.TrimSpace(note))
			}
		}
		assert.Equal(t, want, notes, policy)
	}

	in := invoke(t, "explain", "-json", "max-delay=30s")
	require.Zero(t, in.status())
	assert.Regexp(t, `"notes": \[\s+"Note: max-delay has no effect`, in.stdout.String())
}

func TestExplainListsASchedulesTicks(t *testing.T) {
	in := invoke(t, "explain", "-n", "3", "-from", "2030-03-30 02:40", "CRON_TZ=Europe/Berlin */30 2 */2 * 0")
	require.Zero(t, in.status(), in.stderr.String())
	assert.Equal(t, `The fields are minute, hour, day of month, month and day of week. Times are in Europe/Berlin. Both kinds of day must match.

Sun 2030-03-31 03:00:00 CEST
Sun 2030-03-31 03:30:00 CEST
Sun 2030-04-07 02:00:00 CEST
...
`, in.stdout.String())

	in = invoke(t, "explain", "-json", "-from", "2030-01-01", "0 12 L 2 ? 2032")
	require.Zero(t, in.status(), in.stderr.String())
	assert.JSONEq(t, `{"schedule": "cron(0 12 l 2 ? 2032)", "ticks": ["2032-02-29T12:00:00Z"], "more": false,
		"reading": "The fields are minute, hour, day of month, month, day of week and year, as AWS has them. Times are in UTC."}`, in.stdout.String())
}

func TestMistakesAreNamed(t *testing.T) {
	for args, want := range map[string]string{
		"":                       "Usage:",
		"frobnicate":             "unknown command",
		"explain":                "needs a policy",
		"explain R3/P5M":         "for minutes write PT5M",
		"explain -n 0 R3/PT5M":   "-n is 0",
		"explain 0 0 9 ? * 2-6":  "write MON-FRI",
		"explain -from x @daily": "-from is \"x\"",
		"explain -svg f @daily":  "-svg draws a policy",
		"explain 30 2 . . .":     "put the schedule in quotes",
		"explain “0 24 * * *”":   `hour "24"`,
		"explain 5m":             "not a policy",
		"run":                    "needs a command",
		"run -policy 5m -- true": "not a policy",
		"run -on 1,300 -- true":  `"300" is not the status`,
		"run -on 9-3 -- true":    "write 3-9",
		"run -on 3- -- true":     "nor a range",
		"run -on , -- true":      "no status is given",
	} {
		in := invoke(t, strings.Fields(args)...)
		assert.Equal(t, statusUsage, in.status(), args)
		assert.Contains(t, in.stderr.String(), want)
	}
}

func TestHelpListsFlagsAndForms(t *testing.T) {
	for command, flag := range map[string]string{"explain": "-svg FILE", "run": "-on statuses"} {
		in := invoke(t, command, "-h")
		assert.Zero(t, in.status())
		assert.Contains(t, in.stderr.String(), flag)
		assert.Contains(t, in.stderr.String(), "R3/PT5M")
	}
}

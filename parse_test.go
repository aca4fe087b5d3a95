package retry_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
)

var goodPolicies = map[string][]string{
	"up to 4 attempts, waiting 5m": {
		"R3/PT5M", " r3 / pt5m\r\n", "R03/PT300S", "\uFEFFR 3/P T\u00a05 M", "attempts=4 delay=5m", "DELAY = pt5m;Attempts =4;", "attempts=4\r\ndelay=5 M\r\n",
		"attempts=4, delay=5m, multiplier=0, max-delay=0, jitter=none", "attempts=4 delay=5m multiplier=1 attempt-timeout=0",
		`"R3/PT5M"`, "# was attempts=9\nR3/PT5M # three retries\n", `'attempts=4 delay=5m'`, `attempts="4" delay='5 m'`, "attempts=“4”, delay=‘5m’",
		"\uFEFF# Payments\r\nattempts = 4 # it's enough; delay=1s\r\n#delay=2s\r\n\r\n\"delay\" = \"5m\"# slow", "# old\rattempts=4\rdelay=5m",
	},
	"1 attempt":                                             {"R0/PT2M", "attempts=1 delay=0"},
	"up to 2 attempts, waiting 10m":                         {"PT10M", "R1/PT10M"},
	"up to 2 attempts, waiting 1.5s":                        {"PT1.5S", "PT0.025M"},
	"up to 2 attempts, waiting 9d3h4m5.25s":                 {"P1W2DT3H4M5.25S"},
	"up to 2 attempts, waiting 3d12h":                       {"P0.5W", "P3.5D", "PT84H"},
	"up to 3 attempts, waiting 0s":                          {"R2/P0D"},
	"up to 3 attempts, waiting 1s":                          {"jitter=none"},
	"up to 2147483647 attempts, waiting 1s":                 {"R2147483646/PT1S"},
	"up to 4 attempts, waiting 5m then 10m then 1d":         {"PT5M,PT10M,P1D", "pt5m ,\n pt10m, p1d"},
	"always, with no bound on attempts or time, waiting 1s": {"R/PT1S", "attempts=Unlimited"},
	"up to 5 attempts, waiting 500ms growing 4x to 20s": {
		"attempts=5 delay=500ms multiplier=4 max-delay=20s", "attempts=5,delay=PT0.5S,multiplier=4.0,MAX_DELAY=20 s", "\tattempts =\n5 maxDelay=20s delay=.5s multiplier=4",
	},
	"within 1h30m, waiting 1s doubling with full jitter":                                   {"max-elapsed=1h 30m multiplier=2 jitter=Full"},
	"up to 9 attempts and within 1m, waiting 1s with equal jitter, allowing 5s an attempt": {"attempts=9 max-elapsed=1m jitter=equal attempt-timeout=5s"},
	"up to 3 attempts, waiting 1s capped at 1s with 12.5% jitter":                          {"jitter=12.5 % max-delay=1s"},
}

var badPolicies = map[string]string{
	"":                                  `"": not a policy`,
	"5m":                                `"5m": not a policy`,
	"R3/P5M":                            `retry: "R3/P5M": months have no fixed length; for minutes write PT5M`,
	"PT1M, P1Y":                         `"P1Y": wait 2 of 2: years have no fixed length`,
	"P2H":                               "write PT2H",
	"P":                                 "empty",
	"R2/PT":                             "empty",
	"R2/":                               "empty",
	"PT1M,":                             "wait 2 of 2: the duration is empty",
	"P1DT":                              "nothing follows the T",
	"R2/PT-1M":                          "negative",
	"-PT1M":                             "negative",
	"R-1/PT1M":                          "whole number",
	"R99999999999999999999/PT1M":        "too large",
	"R9223372036854775807/PT1M":         "too large",
	"P106752D":                          "too long",
	"P106751DT24H":                      "too long",
	"PT99999999999999999999S":           "too long",
	"PT5":                               "no unit",
	"PT0,5S":                            "fractions with a point",
	"PT1.2.3S":                          "not an ISO 8601 duration",
	"PT1S1M":                            "largest first",
	"PT500MS":                           "ISO 8601",
	"PT5M PT10M":                        "separate waits with commas",
	"R2":                                "a cycle is",
	"R2/PT1M,PT2M":                      "a cycle is",
	"R2/2030-01-01T00:00:00Z/PT1M":      "a cycle is",
	"PT1M,R2/PT2M":                      `"R2/PT2M": wait 2 of 2`,
	"R/PT0S":                            "would spin",
	"attempts=unlimited delay=0s":       "would spin",
	"max-elapsed=1m delay=0":            "would spin",
	"attempts=5 delay=500":              `"delay=500": the number has no unit`,
	"delay=-1s":                         "negative",
	"delay= attempts=2":                 `"delay=": the duration is empty`,
	"delay=1,5s":                        "fractions with a point",
	"delay=1 5s":                        "not a duration",
	"delay=2d":                          "P2D",
	"delay=P5M":                         "PT5M",
	"delay=9999999h":                    "too long",
	"retries=3":                         `"retries=3": unknown setting; the settings are attempts, delay`,
	"=3":                                "unknown setting",
	"delay=1s Delay=2s":                 `"Delay=2s": the setting is given twice`,
	"R3/PT5M jitter=full":               `"R3/PT5M": not a setting`,
	"# attempts=5":                      "not a policy",
	"attempts=5#3":                      "whole number",
	"delay=1s\n; attempts=9":            "begin a comment with #",
	`delay="1s`:                         "quotes must stand in a pair",
	`attempts=2 delay="1s jitter=full"`: "quotes must stand in a pair",
	`delay="" attempts=2`:               "the duration is empty",
	"attempts=0":                        "attempts=1",
	"attempts=5 3":                      "whole number",
	"attempts=5 fast":                   `"attempts=5 fast"`,
	"multiplier=0.5":                    "from 1 up",
	"multiplier=NaN":                    "from 1 up",
	"multiplier=Inf":                    "from 1 up",
	"max-delay=500ms":                   "below the delay of 1s",
	"max-elapsed=0":                     "above zero",
	"jitter=0.2":                        "percentage",
	"jitter=150%":                       "percentage",
	"jitter=NaN%":                       "percentage",
}

func TestParseReadsEachSpelling(t *testing.T) {
	for want, texts := range goodPolicies {
		for _, text := range texts {
			policy, err := retry.Parse(text)
			if assert.NoError(t, err, text) {
				assert.Equal(t, want, policy.String(), text)
			}
		}
	}
}

func TestParseSaysWhatIsWrong(t *testing.T) {
	for text, want := range badPolicies {
		_, err := retry.Parse(text)
		assert.ErrorContains(t, err, want, text)
	}
}

func TestParseTakes64KiBAndQuotesLittleOfIt(t *testing.T) {
	list := strings.Repeat("P1D,", 16383) + "PT1S"
	policy, err := retry.Parse(list)
	require.NoError(t, err)
	n, _ := policy.MaxAttempts()
	assert.Equal(t, 16385, n)
	assert.Less(t, len(policy.String()), 200)

	digits := strings.Repeat("9", 60_000)
	for text, want := range map[string]string{
		list + " ": "64 KiB", "P" + digits + "M": "months", "R" + digits + "/PT1S": "too large", "delay=" + digits + "s": "too long", digits + "=1": "unknown",
	} {
		_, err := retry.Parse(text)
		require.ErrorContains(t, err, want)
		assert.Less(t, len(err.Error()), 200)
	}
}

func FuzzParse(f *testing.F) {
	for _, texts := range goodPolicies {
		for _, text := range texts {
			f.Add(text)
		}
	}
	for text := range badPolicies {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		policy, err := retry.Parse(text)
		if err != nil {
			require.Less(t, len(err.Error()), 600)
			return
		}
		again, err := retry.Parse(" " + strings.ToLower(text) + "\r\n")
		require.NoError(t, err)
		require.Equal(t, policy.String(), again.String())
		for _, r := range policy.Preview(70).Retries {
			require.True(t, 0 <= r.ShortestWait && r.ShortestWait <= r.LongestWait && r.EarliestStart <= r.LatestStart, "%+v", r)
		}
	})
}

package retry_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
)

func ExampleConfig() {
	file := []byte(`{"payments": {"attempts": 5, "delay": "200ms", "multiplier": 2}, "search": "R2/PT1S"}`)

	var config struct{ Payments, Search retry.Config }
	if err := json.Unmarshal(file, &config); err != nil {
		log.Fatal(err)
	}
	policy, err := config.Payments.Policy()
	if err != nil {
		log.Fatal(err)
	}

	fmt.Println(policy)
	fmt.Println(config.Search.Policy())
	// Output:
	// up to 5 attempts, waiting 200ms doubling
	// up to 3 attempts, waiting 1s <nil>
}

func described(t *testing.T, c retry.Config) string {
	t.Helper()
	policy, err := c.Policy()
	require.NoError(t, err)
	return policy.String()
}

func TestConfigReadsAndWritesEachStringAsParseDoes(t *testing.T) {
	for want, texts := range goodPolicies {
		for _, text := range texts {
			data, err := json.Marshal(text)
			require.NoError(t, err)
			var c retry.Config
			require.NoError(t, json.Unmarshal(data, &c))
			assert.Equal(t, want, described(t, c))
			assert.Equal(t, text, c.String())
			written, err := json.Marshal(c)
			require.NoError(t, err)
			assert.Equal(t, data, written)
		}
	}
	for text, want := range badPolicies {
		if text != "" { // which is the empty Config
			assert.ErrorContains(t, new(retry.Config).UnmarshalText([]byte(text)), want, text)
		}
	}
}

func TestConfigReadsAndWritesObjects(t *testing.T) {
	for object, want := range map[string]string{
		`{"attempts":5}`:       "up to 5 attempts, waiting 1s",
		`{"attempts":1000000}`: "up to 1000000 attempts, waiting 1s",
		`{"attempts":"unlimited","delay":"PT1M","Max_Elapsed":"1 h"}`:  "within 1h, waiting 1m",
		`{"multiplier":1.5,"maxDelay":"1m","jitter":0,"attempts":"4"}`: "up to 4 attempts, waiting 1s growing 1.5x to 1m",
	} {
		c := retry.Config{"attempt-timeout": "1s"} // replaced, and not merged
		require.NoError(t, json.Unmarshal([]byte(object), &c))
		assert.Equal(t, want, described(t, c))
		written, err := json.Marshal(c)
		require.NoError(t, err)
		assert.JSONEq(t, object, string(written))

		text, err := c.MarshalText()
		require.NoError(t, err)
		require.NoError(t, c.UnmarshalText(text))
		assert.Equal(t, want, described(t, c))
	}
}

func TestConfigRefusesWhatIsWrongAndStaysAsItWas(t *testing.T) {
	for data, want := range map[string]string{
		`{"retries":5}`:                        `"retries=5": unknown setting`,
		`{"":"R3/PT1S"}`:                       "unknown setting",
		`{"delay":500}`:                        "no unit",
		`{"delay":null}`:                       "empty",
		`{"delay":"1s attempts=9"}`:            "not a duration",
		`{"attempts":2.5}`:                     "whole number",
		`{"attempts":[5]}`:                     "whole number",
		`{"attempts":0}`:                       "attempts=1",
		`{"attempts":5,"attempts":6}`:          "given twice",
		`{"max-delay":"5s","maxDelay":"6s"}`:   "given twice",
		`{"attempts":"unlimited","delay":0}`:   "would spin",
		`{"delay":"2s","max-delay":"1s"}`:      "below the delay",
		`5`:                                    "a string such as R3/PT5M or an object",
		`["PT1S"]`:                             "a string such as R3/PT5M or an object",
		`"` + strings.Repeat(" ", 1<<20) + `"`: "64 KiB",
	} {
		c := retry.Config{"attempts": 7}
		assert.ErrorContains(t, json.Unmarshal([]byte(data), &c), want, "%.40s", data)
		assert.Equal(t, retry.Config{"attempts": 7}, c)
	}
}

func TestAConfigThatWasNotDecodedIsCheckedToo(t *testing.T) {
	c := retry.Config{"attempts": 2, "delay": 90 * time.Second}
	assert.Equal(t, "up to 2 attempts, waiting 1m30s", described(t, c))
	written, err := json.Marshal(c)
	require.NoError(t, err)
	assert.JSONEq(t, `{"attempts":2,"delay":"1m30s"}`, string(written))

	c["delay"] = "1s jitter=full"
	_, err = c.Policy()
	assert.ErrorContains(t, err, "not a duration")
	_, err = c.MarshalText()
	assert.ErrorContains(t, err, "not a duration")
}

func TestAnAbsentConfigIsTheDefault(t *testing.T) {
	for _, data := range []string{`{}`, `{"Retry":null}`, `{"Retry":{}}`} {
		var config struct{ Retry retry.Config }
		require.NoError(t, json.Unmarshal([]byte(data), &config))
		policy, err := config.Retry.Policy()
		require.NoError(t, err)
		assert.Same(t, retry.Default(), policy)
	}
}

func TestDecodingLeavesACopyOfAConfigAlone(t *testing.T) {
	defaults := retry.Config{"attempts": 2}
	c := defaults
	require.NoError(t, json.Unmarshal([]byte(`{"attempts":9}`), &c))
	assert.Equal(t, retry.Config{"attempts": 2}, defaults)
}

func TestConfigIsAFlag(t *testing.T) {
	var a, b, c retry.Config
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.Var(&a, "a", "")
	flags.TextVar(&b, "b", retry.Config{}, "")
	flags.TextVar(&c, "c", retry.Config{"attempts": 7}, "")
	require.NoError(t, flags.Parse([]string{"-a", "R1/PT1S", "-b", "attempts=4"}))
	assert.Equal(t, "up to 2 attempts, waiting 1s", described(t, a))
	assert.Equal(t, "up to 4 attempts, waiting 1s", described(t, b))
	assert.Equal(t, "up to 7 attempts, waiting 1s", described(t, c))
	assert.Equal(t, "attempts=7", flags.Lookup("c").DefValue)
	assert.ErrorContains(t, flags.Parse([]string{"-a", "R3/P5M"}), "PT5M")
}

func TestJSONDoesNotDecodeIntoAPolicy(t *testing.T) {
	before := retry.Default().String()
	for _, data := range []string{`{"Retry":{"attempts":5}}`, `{"Retry":"R3/PT5M"}`} {
		for _, policy := range []*retry.Policy{nil, retry.Default()} {
			assert.Error(t, json.Unmarshal([]byte(data), &struct{ Retry *retry.Policy }{policy}))
		}
	}
	assert.Equal(t, before, retry.Default().String())
}

func FuzzConfig(f *testing.F) {
	for _, seed := range []string{`{"attempts":5,"delay":"1 s","jitter":"20%"}`, `"R3/PT5M # x"`, `{"multiplier":1e3, "Max_Delay":"PT1M"}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var c, fromJSON, fromText retry.Config
		if json.Unmarshal(data, &c) != nil || len(c) == 0 {
			return
		}
		written, err := json.Marshal(c)
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(written, &fromJSON))
		require.Equal(t, c, fromJSON)
		require.NoError(t, fromText.Set(c.String()))
		require.Equal(t, described(t, c), described(t, fromText))
	})
}

func TestAnEmptyConfigReadsBackTheTextThatItWrites(t *testing.T) {
	text, err := retry.Config{}.MarshalText()
	require.NoError(t, err)
	var c retry.Config
	require.NoError(t, c.UnmarshalText(text))
	policy, err := c.Policy()
	require.NoError(t, err)
	require.Equal(t, retry.Default().String(), policy.String())
}

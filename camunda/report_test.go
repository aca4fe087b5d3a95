package camunda_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry/camunda"
)

type sentReport struct {
	Retries        int
	RetryTimeout   int64
	Variables      json.RawMessage
	LocalVariables map[string]struct{ Value string }
}

// reportFor gives a worker one task, whose JSON has these further fields, and returns its report.
func reportFor(t *testing.T, fields string, handler camunda.Handler, options ...camunda.Option) (report sentReport) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), maxWait)
		defer cancel()
		var fetched atomic.Bool
		engine := stub(func(r *http.Request) (*http.Response, error) {
			switch {
			case r.Method == http.MethodGet:
				return respond(http.StatusOK, "{}")
			case path.Base(r.URL.Path) != "fetchAndLock":
				assert.NoError(t, json.NewDecoder(r.Body).Decode(&report))
				cancel()
				return respond(http.StatusNoContent, "")
			case fetched.Swap(true):
				return respond(http.StatusOK, "[]")
			}
			return respond(http.StatusOK, `[{"id":"task-1","topicName":"t",`+fields+`}]`)
		})
		require.NoError(t, subscribed(nowhere, handler, append(options, engine.option())...).Run(ctx))
	})
	return report
}

// The table holds what viadee's external-task-retry-aspect 1.10 reports.
func TestReportsMatchThoseOfViadeesAspect(t *testing.T) {
	rows := strings.Split(strings.TrimSpace(string(must(os.ReadFile("testdata/retry-config.tsv")))), "\n")[1:]
	require.Len(t, rows, 62)
	for _, row := range rows {
		cell := strings.Split(row, "\t")
		fields := fmt.Sprintf(`"extensionProperties":{"RETRY_CONFIG":%s},"retries":%s`, cell[0], cell[2])
		got := reportFor(t, fields, alwaysBusy().handle, camunda.WithPolicy(policy(must(strconv.Unquote(cell[1])))))
		assert.Equal(t, cell[3]+" "+cell[4], fmt.Sprint(got.Retries, got.RetryTimeout), row)
		assert.Empty(t, got.LocalVariables, row)
	}
}

func TestTheDefaultIsThreeRetriesFiveMinutesApart(t *testing.T) {
	assert.Equal(t, sentReport{Retries: 3, RetryTimeout: 300_000}, reportFor(t, `"retries":null`, alwaysBusy().handle))
}

func TestThePropertyIsFoundAsItWasTyped(t *testing.T) {
	for properties, want := range map[string]int{
		`" retry_config ":"R7/PT1S"`:                          7,
		`"retry_config":"R7/PT1S","RETRY_CONFIG":"R8/PT1S\n"`: 8,
	} {
		assert.Equal(t, want, reportFor(t, `"extensionProperties":{`+properties+`}`, alwaysBusy().handle).Retries, properties)
	}
}

func TestModelsCanBeIgnored(t *testing.T) {
	got := reportFor(t, `"extensionProperties":{"RETRY_CONFIG":"R7/PT1S","":"R7/PT1S"}`, alwaysBusy().handle, camunda.WithRetryProperty(""))
	assert.Equal(t, 3, got.Retries)
}

// Every later release must read this.
const stateVersion1 = `{"v":1,"task":"task-1","retries":3,"state":{"v":1,"attempts":4,"started":"1999-12-31T23:00:00Z","prev_delay_ns":8000000000}}`

func withState(state string) string {
	return fmt.Sprintf(`"retries":3,"variables":{"retryState":{"type":"String","value":%s}}`, must(json.Marshal(state)))
}

func TestVersion1OfTheState(t *testing.T) {
	doubling := camunda.WithPolicy(policy("max-elapsed=2h delay=1s multiplier=2"))
	got := reportFor(t, withState(stateVersion1), alwaysBusy().handle, doubling)
	assert.EqualValues(t, 16_000, got.RetryTimeout)
	assert.Equal(t, strings.NewReplacer(`"attempts":4`, `"attempts":5`, "8000", "16000").Replace(stateVersion1), got.LocalVariables["retryState"].Value)

	late := reportFor(t, withState(stateVersion1), alwaysBusy().handle, camunda.WithPolicy(policy("max-elapsed=1h")))
	assert.Zero(t, late.Retries, "the hour is over")

	for _, foreign := range []string{
		strings.Replace(stateVersion1, `"v":1`, `"v":2`, 1),
		strings.Replace(stateVersion1, "task-1", "task-2", 1),
		strings.Replace(stateVersion1, `"retries":3`, `"retries":4`, 1),
		`{"v":1,"task":"task-1","retries":3}`,
	} {
		assert.Equal(t, 2, reportFor(t, withState(foreign), alwaysBusy().handle, doubling).Retries, foreign)
	}
	shortened := camunda.WithPolicy(policy("attempts=2 max-elapsed=2h"))
	assert.Equal(t, 2, reportFor(t, withState(stateVersion1), alwaysBusy().handle, shortened).Retries)
}

// No engine with an XML data format is at hand.
func TestXMLRoundTrips(t *testing.T) {
	const variables = `{"doc":{"type":"Xml","value":"<a b=\"ü\"/>"}}`
	echo := func(_ context.Context, task *camunda.Task) (camunda.Variables, error) { return readAll(task) }
	assert.JSONEq(t, variables, string(reportFor(t, `"variables":`+variables, echo).Variables))
}

func FuzzWhateverTheEngineSendsIsReportedOn(f *testing.F) {
	f.Add("Long", []byte("9007199254740993"), stateVersion1, "R3/PT5M")
	f.Add("Date", []byte(`"2031-02-03T04:05:06.789+0100"`), `{"v":1,"state":null}`, "max-elapsed=1h")
	f.Add("Json", []byte(`"{\"id\":"`), "[", "attempts=unlimited")
	f.Add("Double", []byte(`"NaN"`), "", "P1M")
	f.Fuzz(func(t *testing.T, engineType string, value []byte, state, config string) {
		if !json.Valid(value) || engineType == "File" {
			return
		}
		quote := func(s string) []byte { return must(json.Marshal(s)) }
		fields := fmt.Sprintf(`"retries":3,"extensionProperties":{"RETRY_CONFIG":%s},"variables":{"v":{"type":%s,"value":%s},"retryState":{"type":"String","value":%s}}`,
			quote(config), quote(engineType), value, quote(state))
		read := false
		got := reportFor(t, fields, func(_ context.Context, task *camunda.Task) (camunda.Variables, error) {
			for _, target := range []any{new(any), new(int8), new(float32), new(*string), new([]byte), new(time.Time), new(order), new(map[string]any), new(camunda.File), new(error)} {
				if err := task.Scan("v", target); err != nil {
					assert.ErrorContains(t, err, `variable "v"`)
				}
			}
			read = true
			return nil, errBusy
		})
		assert.True(t, read)
		assert.GreaterOrEqual(t, got.RetryTimeout, int64(0))
	})
}

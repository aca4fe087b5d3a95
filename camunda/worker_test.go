package camunda_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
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

// The tests in this file need no engine: they are about what the worker sends, and when.

const nowhere = "http://127.0.0.1/engine-rest"

// stub answers in place of the network.
type stub func(*http.Request) (*http.Response, error)

func (s stub) RoundTrip(r *http.Request) (*http.Response, error) { return s(r) }

func (s stub) option() camunda.Option { return camunda.WithHTTPClient(&http.Client{Transport: s}) }

func respond(status int, body string) (*http.Response, error) {
	return &http.Response{StatusCode: status, Body: io.NopCloser(strings.NewReader(body))}, nil
}

// runOnce runs a worker that should stop by itself.
func runOnce(tb testing.TB, worker *camunda.Worker) error {
	tb.Helper()
	ctx, cancel := context.WithTimeout(tb.Context(), patience)
	defer cancel()
	return worker.Run(ctx)
}

func subscribed(url string, handler camunda.Handler, options ...camunda.Option) *camunda.Worker {
	worker := must(camunda.NewWorker(url, append([]camunda.Option{new(logBook).option()}, options...)...))
	if err := worker.Subscribe("t", handler); err != nil {
		panic(err)
	}
	return worker
}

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
		var fetched atomic.Bool
		engine := stub(func(r *http.Request) (*http.Response, error) {
			switch {
			case path.Base(r.URL.Path) != "fetchAndLock":
				assert.NoError(t, json.NewDecoder(r.Body).Decode(&report))
				return respond(http.StatusNoContent, "")
			case fetched.Swap(true):
				return respond(http.StatusOK, "[]")
			}
			return respond(http.StatusOK, `[{"id":"task-1","topicName":"t",`+fields+`}]`)
		})
		require.NoError(t, runOnce(t, subscribed(nowhere, handler, append(options, engine.option())...)))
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

// pollTimes runs a worker for the test's patience in virtual time, and returns when each of its fetches began.
func pollTimes(t *testing.T, answer func(n int, wait time.Duration) (*http.Response, error), options ...camunda.Option) (times []time.Duration, err error) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		engine := stub(func(r *http.Request) (*http.Response, error) {
			var fetch struct{ MaxTasks, AsyncResponseTimeout int }
			if path.Base(r.URL.Path) != "fetchAndLock" || json.NewDecoder(r.Body).Decode(&fetch) != nil || fetch.MaxTasks == 0 {
				return respond(http.StatusNoContent, "")
			}
			times = append(times, time.Since(began))
			return answer(len(times), time.Duration(fetch.AsyncResponseTimeout)*time.Millisecond)
		})
		err = runOnce(t, subscribed(nowhere, alwaysBusy().handle, append(options, engine.option())...))
	})
	return times, err
}

func idle(_ int, wait time.Duration) (*http.Response, error) {
	time.Sleep(wait)
	return respond(http.StatusOK, "[]")
}

func longestGap(times []time.Duration) (gap time.Duration) {
	for i := 1; i < len(times); i++ {
		gap = max(gap, times[i]-times[i-1])
	}
	return gap
}

func TestAnIdleWorkerAsksEveryTwoSeconds(t *testing.T) {
	times, err := pollTimes(t, idle)
	require.NoError(t, err)
	assert.Equal(t, 2*time.Second, longestGap(times))
	assert.Less(t, len(times), 55)
}

func TestAPollEndsWhenARetryFallsDue(t *testing.T) {
	times, err := pollTimes(t, func(n int, wait time.Duration) (*http.Response, error) {
		if n == 1 {
			return respond(http.StatusOK, `[{"id":"1","topicName":"T "}]`)
		}
		return idle(n, wait)
	}, camunda.WithPolicy(policy("R1/PT10S")))
	require.NoError(t, err)
	assert.Contains(t, times, 10*time.Second+4*time.Millisecond)
}

func TestAWaitingPollIsNudgedWhenARetryFallsDue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var fetched atomic.Bool
		failed, nudged := make(chan time.Time, 1), make(chan time.Time, 10)
		engine := stub(func(r *http.Request) (*http.Response, error) {
			var fetch struct{ MaxTasks, AsyncResponseTimeout int }
			assert.NoError(t, json.NewDecoder(r.Body).Decode(&fetch))
			switch {
			case path.Base(r.URL.Path) == "failure":
				failed <- time.Now()
				return respond(http.StatusNoContent, "")
			case fetch.MaxTasks == 0:
				nudged <- time.Now()
			case !fetched.Swap(true):
				return respond(http.StatusOK, `[{"id":"1","topicName":"t"}]`)
			}
			return idle(0, time.Duration(fetch.AsyncResponseTimeout)*time.Millisecond)
		})
		require.NoError(t, runOnce(t, subscribed(nowhere, func(context.Context, *camunda.Task) (camunda.Variables, error) {
			time.Sleep(3500 * time.Millisecond) // by then, a poll has begun that waits for 2 s
			return nil, errBusy
		}, engine.option(), camunda.WithPolicy(policy("R1/PT1S")))))
		require.Len(t, nudged, 1)
		assert.Equal(t, time.Second+4*time.Millisecond, (<-nudged).Sub(<-failed))
	})
}

func TestAnEngineThatNeverWaitsIsNotHammered(t *testing.T) {
	times, err := pollTimes(t, func(int, time.Duration) (*http.Response, error) { return respond(http.StatusOK, "[]") })
	require.NoError(t, err)
	assert.Less(t, len(times), 6*int(patience/time.Second))
}

func TestAnOutageIsWaitedOutWithBackoff(t *testing.T) {
	for name, fault := range map[string]func() (*http.Response, error){
		"refused":     func() (*http.Response, error) { return nil, &net.OpError{Op: "dial", Err: os.ErrClosed} },
		"name gone":   func() (*http.Response, error) { return nil, &net.DNSError{IsNotFound: true} },
		"gateway":     func() (*http.Response, error) { return respond(http.StatusServiceUnavailable, "") },
		"redeploying": func() (*http.Response, error) { return respond(http.StatusNotFound, "<html>") },
	} {
		logs := new(logBook)
		times, err := pollTimes(t, func(n int, wait time.Duration) (*http.Response, error) {
			if n == 1 {
				return idle(n, wait)
			}
			return fault()
		}, logs.option())
		require.NoError(t, err, name)
		assert.LessOrEqual(t, longestGap(times), 3*time.Second, name)
		assert.InDelta(t, 50, len(times), 20, name)
		assert.Equal(t, 2, strings.Count(logs.String(), "cannot fetch tasks"), name)
	}
}

func TestRevokedCredentialsAreTriedTooFewTimesToLockTheUser(t *testing.T) {
	times, err := pollTimes(t, func(n int, wait time.Duration) (*http.Response, error) {
		if n == 1 {
			return idle(n, wait)
		}
		return respond(http.StatusUnauthorized, "")
	})
	assert.ErrorContains(t, err, "did not accept the credentials")
	assert.Len(t, times, 1+3)
}

func TestWhatIsNoEngineIsAnErrorAtOnce(t *testing.T) {
	for name, handler := range map[string]http.HandlerFunc{
		"page":       func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Header) },
		"other JSON": func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `[{"name":"x"}]`) },
		"redirect":   func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/login", http.StatusFound) },
		"echo": func(w http.ResponseWriter, r *http.Request) {
			http.Error(w, fmt.Sprintf(`{"message":%q}`, r.Header), http.StatusForbidden)
		},
	} {
		server := httptest.NewServer(handler)
		err := runOnce(t, subscribed(server.URL, failing().handle, camunda.WithBearerToken("hunter2")))
		server.Close()
		require.ErrorContains(t, err, server.URL, name)
		assert.ErrorContains(t, err, "check the URL", name)
		assert.NotContains(t, err.Error(), "hunter2", name)
	}

	untrusted := httptest.NewUnstartedServer(nil)
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()
	assert.ErrorContains(t, runOnce(t, subscribed(untrusted.URL, failing().handle)), "certificate")

	_, err := pollTimes(t, func(int, time.Duration) (*http.Response, error) { return nil, &net.DNSError{IsNotFound: true} })
	assert.ErrorContains(t, err, "check the URL")
}

func TestCredentialsAreSentAndNeverPrinted(t *testing.T) {
	for _, c := range []struct {
		url, header string
		options     []camunda.Option
	}{
		{" http://bob:hunter2@127.0.0.1/engine-rest/\n", "Basic Ym9iOmh1bnRlcjI=", nil},
		{nowhere, "Basic Ym9iOmh1bnRlcjI=", []camunda.Option{camunda.WithBasicAuth("bob", "hunter2")}},
		{nowhere, "Bearer hunter2", []camunda.Option{camunda.WithBearerToken("hunter2\r\n")}},
	} {
		engine := stub(func(r *http.Request) (*http.Response, error) {
			assert.Equal(t, nowhere+"/external-task/fetchAndLock", r.URL.String())
			assert.Equal(t, c.header, r.Header.Get("Authorization"))
			return respond(http.StatusUnauthorized, "")
		})
		worker := subscribed(c.url, failing().handle, append(c.options, engine.option())...)
		err := runOnce(t, worker)
		require.ErrorContains(t, err, "credentials")
		assert.NotContains(t, fmt.Sprintf("%+v %+v %#v", err, worker, worker), "hunter2")
	}
}

func TestBadSettingsAreErrors(t *testing.T) {
	for _, url := range []string{"", "localhost:8080", "ftp://localhost", "http://", nowhere + "?key=hunter2", "http://bob:hunter2/x@localhost", "http://bob:12/hunter2@localhost"} {
		_, err := camunda.NewWorker(url)
		require.ErrorContains(t, err, "must look like", url)
		assert.NotContains(t, err.Error(), "hunter2")
	}
	for want, option := range map[string]camunda.Option{
		"WithPolicy":              camunda.WithPolicy(nil),
		"WithLogger":              camunda.WithLogger(nil),
		"concurrency is 0":        camunda.WithConcurrency(0),
		"lock duration is 30ns":   camunda.WithLockDuration(30),
		"grace period is -1s":     camunda.WithGracePeriod(-time.Second),
		"token is empty":          camunda.WithBearerToken(" "),
		"that no header can hold": camunda.WithBearerToken("a\nb"),
	} {
		_, err := camunda.NewWorker(nowhere, option)
		assert.ErrorContains(t, err, want)
	}
}

func TestBadSubscriptionsAreErrorsAndAreLogged(t *testing.T) {
	logs := new(logBook)
	handler := failing().handle
	worker := subscribed(nowhere, handler, logs.option())
	for want, err := range map[string]error{
		"already has a handler": worker.Subscribe(" t", handler),
		"has no name":           worker.Subscribe("", handler),
		"handler is nil":        worker.SubscribeAsync("u", nil),
		"needs a policy":        worker.Subscribe("u", handler, camunda.WithTopicPolicy(nil)),
		"ForTenants needs":      worker.Subscribe("u", handler, camunda.ForTenants()),
		"ForBusinessKey needs":  worker.Subscribe("u", handler, camunda.ForBusinessKey("")),
		"exclude each other":    worker.Subscribe("u", handler, camunda.ForTenants("a"), camunda.ForNoTenant()),
		"ForVariable needs":     worker.Subscribe("u", handler, camunda.ForVariable("v", []int{1})),
		"takes one value":       worker.Subscribe("u", handler, camunda.ForVariable("v", 1), camunda.ForVariable("v", 2)),
	} {
		assert.ErrorContains(t, err, want)
		assert.Contains(t, logs.String(), want)
	}
}

func TestAWorkerRunsOnceAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		worker := must(camunda.NewWorker(nowhere, new(logBook).option(), stub(func(*http.Request) (*http.Response, error) { return idle(0, time.Second) }).option()))
		assert.NotEqual(t, worker.ID(), must(camunda.NewWorker(nowhere)).ID())
		assert.ErrorContains(t, worker.Run(t.Context()), "no topics")
		require.NoError(t, worker.Subscribe("t", failing().handle))
		for range 2 {
			stop := run(t, worker)
			synctest.Wait()
			assert.ErrorContains(t, worker.Run(t.Context()), "already running")
			assert.ErrorContains(t, worker.Subscribe("u", failing().handle), "subscribe before Run")
			require.NoError(t, stop())
		}
	})
}

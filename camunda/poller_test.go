package camunda_test

import (
	"context"
	"encoding/json"
	"net"
	"net/http"
	"os"
	"path"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry/camunda"
)

// pollTimes runs a worker for maxWait in virtual time, and returns when each of its fetches began.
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

func TestAPollIsShorterThanTheClientsTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		longest := 0
		client := &http.Client{Timeout: time.Second, Transport: stub(func(r *http.Request) (*http.Response, error) {
			var fetch struct{ AsyncResponseTimeout int }
			assert.NoError(t, json.NewDecoder(r.Body).Decode(&fetch))
			longest = max(longest, fetch.AsyncResponseTimeout)
			return respond(http.StatusOK, "[]")
		})}
		require.NoError(t, runOnce(t, subscribed(nowhere, failing().handle, camunda.WithHTTPClient(client))))
		assert.Equal(t, 500, longest)
	})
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

func TestACompletionThatOutlastsTheLockGetsALongerOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var fetched, completed atomic.Bool
		var renewal struct{ NewDuration int }
		engine := stub(func(r *http.Request) (*http.Response, error) {
			switch action := path.Base(r.URL.Path); {
			case action == "extendLock":
				assert.NoError(t, json.NewDecoder(r.Body).Decode(&renewal))
			case action == "complete":
				select {
				case <-time.After(40 * time.Second):
					completed.Store(true)
				case <-r.Context().Done():
					return nil, r.Context().Err()
				}
			case fetched.Swap(true):
				return idle(0, time.Second)
			default:
				return respond(http.StatusOK, `[{"id":"1","topicName":"t"}]`)
			}
			return respond(http.StatusNoContent, "")
		})
		require.NoError(t, runOnce(t, subscribed(nowhere, failing().handle, engine.option())))
		assert.True(t, completed.Load())
		assert.Equal(t, 60_000, renewal.NewDuration)
	})
}

func TestAnEngineThatNeverWaitsIsNotHammered(t *testing.T) {
	times, err := pollTimes(t, func(int, time.Duration) (*http.Response, error) { return respond(http.StatusOK, "[]") })
	require.NoError(t, err)
	assert.Less(t, len(times), 6*int(maxWait/time.Second))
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

package controlplane_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/rules"
	"github.com/retry/retry/tasks"
	"github.com/retry/retry/tasks/controlplane"
)

func TestAButtonPressedTwiceActsOnceAndShowsNoConflict(t *testing.T) {
	inBubble(t, nil, func(s *site) {
		s.outage.Store(true)
		for _, step := range []struct {
			button, first, second string
			runs                  int64
		}{
			{"Cancel", "was canceled", "was canceled", 0},
			{"Retry", "was sent for a retry", "had been retried already", 1},
			{"Retry", "was sent for a retry", "had been retried already", 2},
		} {
			button := s.control(s.get("tasks"), step.button)
			assert.Contains(s, s.notice(s.post(button, "")), step.first)
			assert.Contains(s, s.notice(s.post(button, "")), step.second)
			assert.Equal(s, step.runs, s.runs.Load())
		}
		button := s.control(s.get(s.control(s.get("task?id=ID"), "Dismiss…")), "Dismiss")
		for range 2 {
			page := s.post(button, "")
			assert.Contains(s, s.notice(page), "was dismissed")
			assert.Contains(s, page, "<h1>0 failed tasks</h1>")
		}
	})
}

func TestRunNowPressedTwiceSpendsOneAttempt(t *testing.T) {
	var flaky *tasks.Task[int]
	inBubble(t, func(sched *tasks.Scheduler) {
		flaky = tasks.Register(sched, "flaky", func(context.Context, int) error { return errors.New("no") },
			tasks.WithPolicy(retry.New(rules.MaxAttempts(9), backoff.Fixed(time.Hour))))
	}, func(s *site) {
		info, err := flaky.EnqueueAfter(s.Context(), 1, time.Hour)
		require.NoError(s, err)
		button := s.control(s.get(fmt.Sprint("task?id=", info.ID)), "Run now")
		s.post(button, "")
		assert.Contains(s, s.notice(s.post(button, "")), "had begun already")
		assert.Contains(s, s.get(fmt.Sprint("api/task?id=", info.ID)), `"attempts":1,`)
	})
}

func TestPeriodicTasksRunOnceForEachRequest(t *testing.T) {
	var runs atomic.Int64
	inBubble(t, func(sched *tasks.Scheduler) {
		tasks.Periodic(sched, "report", tasks.Every(time.Minute), func(context.Context) error {
			runs.Add(1)
			return retry.Permanent(errors.New("no paper"))
		})
	}, func(s *site) {
		runKind := s.find(s.get(""), `action="(run-now\?kind=report[^"]*)"`)
		time.Sleep(150 * time.Second)
		require.EqualValues(s, 2, runs.Load())
		assert.Contains(s, s.notice(s.post(runKind, "")), "was made due", "the page is two ticks old")
		assert.Contains(s, s.notice(s.post(runKind, "")), "had just begun")
		assert.EqualValues(s, 3, runs.Load())

		failed := getJSON[struct{ Tasks []struct{ ID int64 } }](s, "api/tasks?kind=report&state=failed").Tasks[0]
		retryTick := s.control(s.get(fmt.Sprint("task?id=", failed.ID)), "Retry")
		s.post(retryTick, "")
		page := s.post(retryTick, "")
		assert.EqualValues(s, 4, runs.Load())
		assert.Contains(s, page, "has taken the place of this one")
		assert.Contains(s, page, "<button disabled>Retry")

		s.post("api/run-now?kind=report", "")
		assert.EqualValues(s, 5, runs.Load())
	})
}

func TestATaskWhoseKeyWasReusedOffersDismissAndNoRetry(t *testing.T) {
	inBubble(t, nil, func(s *site) {
		s.outage.Store(true)
		s.enqueue(1, "B-", "")
		stale := s.control(s.get("tasks?state=failed"), "Retry")
		s.outage.Store(false)
		s.enqueue(1, "B-", "")

		page := s.post(stale, "")
		assert.Contains(s, s.notice(page), "had taken its place")
		assert.NotContains(s, page, ">Retry<")
		assert.Contains(s, s.get(s.control(page, "replaced")), "succeeded")
		s.post(s.control(s.get(s.control(page, "Dismiss…")), "Dismiss"), "")
		assert.Zero(s, s.count(tasks.Failed))
		assert.EqualValues(s, 2, s.runs.Load())
	})
}

func TestANoticeExpiresAndCarriesNoSentenceFromItsAddress(t *testing.T) {
	inBubble(t, nil, func(s *site) {
		_, page, end := s.send(http.MethodPost, s.control(s.get("tasks"), "Cancel"), "")
		path := strings.TrimPrefix(end, "/ops/")
		assert.NotContains(s, page, "notice%3D", "the next button does not bring it back")
		assert.Contains(s, s.get(path), `id="notice"`)
		assert.NotContains(s, s.get(path+"+and+more+words"), `id="notice"`)
		time.Sleep(20 * time.Second)
		assert.NotContains(s, s.get(path), `id="notice"`)
	})
}

func TestPauseAndResume(t *testing.T) {
	inBubble(t, nil, func(s *site) {
		pause := s.control(s.get(""), "Pause")
		s.post(pause, "")
		page := s.post(pause, "")
		s.enqueue(3, "B-", "")
		assert.Zero(s, s.runs.Load())
		assert.Contains(s, s.get("task?id=ID"), "is paused")

		s.post(s.control(page, "Resume"), "")
		assert.EqualValues(s, 3, s.runs.Load())
		assert.Contains(s, s.post("api/pause?kind=invoice", ""), `"paused":true`)
		assert.Contains(s, s.post("api/resume?kind=invoice", ""), `"paused":false`)
	})
}

func TestRetryAllTakesWhatItsQuestionCountedOnce(t *testing.T) {
	inBubble(t, nil, func(s *site) {
		s.outage.Store(true)
		s.enqueue(1200, "B-", "")
		s.enqueue(5, "C-", " from the bank")
		question := s.get(s.control(s.get(""), "Retry all…"))
		assert.Contains(s, question, "<h1>Retry 1,200 failed tasks?</h1>")
		letTasksRun()
		s.enqueue(7, "D-", "")

		s.runs.Store(0)
		button := s.control(question, "Retry 1,200 tasks")
		assert.Equal(s, "Sent for a retry: 1,200.", s.notice(s.post(button, "")))
		assert.Contains(s, s.notice(s.post(button, "")), "No task was left", "though all have failed again")
		assert.EqualValues(s, 1200, s.runs.Load())
	})
}

func TestABulkActionSaysWhatItLeftAndReturnsToItsList(t *testing.T) {
	inBubble(t, nil, func(s *site) {
		s.outage.Store(true)
		s.enqueue(4, "B-", "")
		s.enqueue(2, "C-", " from the bank")
		s.outage.Store(false)
		s.enqueue(1, "B-", "")

		page := s.post(s.control(s.get(s.control(s.get("tasks?state=failed&search=b-"), "Retry all…")), "Retry 4 tasks"), "")
		assert.Contains(s, s.notice(page), "3 of 4")
		assert.Contains(s, page, `name="search" value="b-"`)
		s.post(s.control(s.get(s.control(s.get("tasks?state=failed&error=BANK&since=1h"), "Dismiss all…")), "Dismiss 2 tasks"), "")
		assert.Equal(s, 1, s.count(tasks.Failed))
	})
}

func TestABulkActionAsksAgainIfMoreTasksHaveComeToMatch(t *testing.T) {
	inBubble(t, nil, func(s *site) {
		s.outage.Store(true)
		s.enqueue(20, "B-", "")
		s.post("api/pause?kind=invoice", "")
		type question struct{ Confirm string }
		cancelOne := getJSON[question](s, "api/cancel-all?state=waiting")
		s.post("api/"+getJSON[question](s, "api/retry-all?state=failed").Confirm, "")

		status, text, _ := s.send(http.MethodPost, "api/"+cancelOne.Confirm, "")
		assert.Equal(s, http.StatusConflict, status)
		assert.Contains(s, text, "21 tasks match now, and the question counted 1")
		assert.Equal(s, 21, s.count(tasks.Waiting))
	})
}

func TestABulkActionAlsoNeedsConsentToTheSingleOne(t *testing.T) {
	for _, action := range []controlplane.Action{controlplane.Cancel, controlplane.CancelAll} {
		s := newSite(t, allowing(action))
		assert.NotContains(t, s.get("tasks?state=waiting"), "Cancel all")
		status, _, _ := s.send(http.MethodPost, "api/cancel-all?state=waiting&count=1&until=0s", "")
		assert.Equal(t, http.StatusForbidden, status)
		assert.Equal(t, tasks.Waiting, s.state())
	}
}

// typist returns a function that submits one form for invoices.
func (s *site) typist() func(request, button string) string {
	token := s.find(s.get("enqueue?kind=invoice"), `name="token" value="([^"]*)"`)
	return func(request, button string) string {
		return s.post("enqueue?kind=invoice", url.Values{"token": {token}, "request": {request}}.Encode()+"&"+button)
	}
}

func TestAFormWithoutAKeyEnqueuesOnce(t *testing.T) {
	inBubble(t, nil, func(s *site) {
		submit := s.typist()
		first := s.notice(submit(`{"card": "1"}`, ""))
		assert.Equal(s, first, s.notice(submit(`{"card": "1"}`, "")))
		assert.EqualValues(s, 1, s.runs.Load())

		submit(`{"card": "2"}`, "")
		s.typist()(`{"card": "1"}`, "")
		assert.EqualValues(s, 3, s.runs.Load(), "another request, or another form, is another task")
	})
}

func TestAKeyThatHasRunIsAskedAbout(t *testing.T) {
	inBubble(t, nil, func(s *site) {
		s.enqueue(1, "B-", "")
		submit := s.typist()
		assert.Contains(s, s.notice(submit(`{"number": "A-1"}`, "")), "had this key already")

		page := submit(`{"number": "B-0"}`, "")
		assert.Contains(s, page, "succeeded now. Run it again?")
		assert.EqualValues(s, 1, s.runs.Load())
		again := "repeat=" + s.find(page, `name="repeat" value="(\d+)"`)
		submit(`{"number": "B-0"}`, again)
		submit(`{"number": "B-0"}`, again)
		assert.EqualValues(s, 2, s.runs.Load())
	})
}

func TestTheBlankRequestIsAskedAbout(t *testing.T) {
	inBubble(t, nil, func(s *site) {
		blank := strings.ReplaceAll(s.find(s.get("enqueue?kind=invoice"), `(?s)autofocus>(.*)</textarea>`), "\n", "\r\n")
		submit := s.typist()
		assert.Contains(s, submit(blank, ""), "Nothing was filled in")
		assert.Zero(s, s.runs.Load())
		submit(blank, "blank=1")
		assert.EqualValues(s, 1, s.runs.Load())
	})
}

package listeners_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/url"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/retry/retry"
	"github.com/retry/retry/attempt"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/listeners"
	"github.com/retry/retry/retrytest"
	"github.com/retry/retry/rules"
)

var (
	errBusy = errors.New("busy")
	policy  = retry.New(rules.MaxAttempts(3), backoff.Fixed(time.Second))
)

func TestSelectorsPickTheirEvents(t *testing.T) {
	events := []listeners.Event{
		{Outcome: attempt.Succeeded}, {Outcome: attempt.Retrying}, {Outcome: attempt.Rejected}, {Outcome: attempt.Exhausted},
		{Outcome: attempt.OverBudget}, {Outcome: attempt.Canceled}, {Outcome: attempt.Canceled, DuringWait: true},
	}
	heard := func(selector func(listeners.Listener) listeners.Listener) (got []listeners.Event) {
		l := selector(func(_ context.Context, e listeners.Event) { got = append(got, e) })
		for _, e := range events {
			l(t.Context(), e)
		}
		return got
	}
	assert.Equal(t, events[:1], heard(listeners.OnSuccess))
	assert.Equal(t, events[1:2], heard(listeners.OnRetry))
	assert.Equal(t, events[1:6], heard(listeners.OnFailure))
	assert.Equal(t, events[2:], heard(listeners.OnGiveUp))
}

func timeless(w io.Writer) *slog.Logger {
	return slog.New(slog.NewTextHandler(w, &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey {
			return slog.Attr{}
		}
		return a
	}}))
}

func logOf(script retrytest.Script, options ...listeners.LogOption) string {
	var out bytes.Buffer
	retrytest.Run(policy.WithListener(listeners.Log(timeless(&out), options...)), script)
	return out.String()
}

func TestLogSaysNothingForAFirstTrySuccess(t *testing.T) {
	assert.Empty(t, logOf(retrytest.Play()))
}

func TestLogRulesChooseFailuresAndDetail(t *testing.T) {
	script := retrytest.Play(retrytest.Reply{Err: io.EOF}, retrytest.Reply{Err: errBusy}, retrytest.Reply{Err: fmt.Errorf("late: %w", io.EOF)})
	assert.Equal(t, `level=WARN msg="attempt failed, retrying" attempt=1 outcome=retrying elapsed=0s delay=1s error=EOF
level=ERROR msg="gave up" attempt=3 outcome=exhausted elapsed=2s error="late: EOF" detail="*fmt.wrapError: late: EOF\n*errors.errorString: EOF"
`, logOf(script, listeners.LogIf(rules.ErrorIn(io.EOF)), listeners.DetailIf(rules.Not(rules.MaxAttempts(3)))))
}

func TestLogHoldsNoURLSecrets(t *testing.T) {
	err := &url.Error{Op: "Get", URL: "https://ann:secret@example.com/a?key=secret", Err: io.EOF}
	log := logOf(retrytest.Fail(err, 1), listeners.DetailIf(rules.Always()))
	assert.Contains(t, log, "https://example.com/a")
	assert.NotContains(t, log, "secret")
}

func ExampleLog() {
	logger := timeless(os.Stdout)
	logged := policy.Named("billing").WithListener(
		listeners.Log(logger, listeners.DetailIf(rules.Not(rules.ErrorIn(errBusy)))),
	)
	retrytest.Run(logged, retrytest.Fail(errBusy, 1))
	// Output:
	// level=WARN msg="attempt failed, retrying" policy=billing attempt=1 outcome=retrying elapsed=0s delay=1s error=busy
	// level=INFO msg="succeeded after retrying" policy=billing attempt=2 outcome=succeeded elapsed=1s
}

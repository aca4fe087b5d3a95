package camunda

import (
	"errors"
	"log/slog"

	"github.com/retry/retry/internal/errtext"
)

// report tells the engine an outcome, or raises an incident if the engine will not have it.
func (j *job) report(l *lease, o outcome) {
	report, err := o.report()
	c := &reporter{job: j, lease: l, fetchedRetries: o.task.Retries, report: report}
	var cause string
	if err != nil {
		cause = errtext.Message(err)
	} else if err = c.deliver(); errors.Is(err, errRefused) {
		cause = explain(c.refusal, report)
	}
	if cause != "" {
		j.note(slog.LevelError, "a result was refused, and becomes an incident", errors.New(cause))
		c = &reporter{job: j, lease: l, report: o.incident(cause, err)}
		err = c.deliver()
	}
	switch {
	case err == nil && c.schedulesRetry():
		j.dueTimes.add(o.decision.Delay)
	case err == nil:
	case errors.Is(err, errGone) && c.unanswered:
		// An earlier send has ended it.
	case errors.Is(err, errGone), errors.Is(err, errTaken):
		j.note(slog.LevelWarn, "the lock was lost, so the result is dropped", err)
	default:
		j.giveUp("the result could not be reported, so the task will run again", err)
		if j.fetching.Err() != nil && c.mayTouchLock() {
			j.unlock()
		}
	}
}

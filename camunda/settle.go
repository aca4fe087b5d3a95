package camunda

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/enginerest"
	"github.com/retry/retry/internal/errtext"
)

// Why a report was not delivered, and will not be.
var (
	errGone    = errors.New("the task no longer exists")
	errTaken   = errors.New("the task is no longer this worker's")
	errRefused = errors.New("the engine refused the report")
)

// storageTries is how often a report may fail in a database that otherwise works, before it counts as refused.
const storageTries = 4

// settle tells the engine an outcome, or raises an incident if the engine will not have it.
func (j *job) settle(l *lease, o outcome) {
	report, err := o.report()
	c := &courier{job: j, lease: l, report: report}
	var cause string
	if err != nil {
		cause = errtext.Message(err)
	} else if err = c.deliver(); errors.Is(err, errRefused) {
		cause = explain(c.refusal, report)
	}
	if cause != "" {
		j.note(slog.LevelError, "a result was refused, and becomes an incident", errors.New(cause))
		c = &courier{job: j, lease: l, report: o.incident(cause, err)}
		err = c.deliver()
	}
	switch {
	case err == nil && c.schedulesRetry():
		j.dues.add(o.decision.Delay)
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

// courier sends one report until the engine has taken it or turned it down.
type courier struct {
	*job
	lease  *lease
	report enginerest.Report

	sends, storageFaults int
	logged               bool
	unanswered           bool // the engine may have acted on an earlier send
	refusal              enginerest.Error
}

func (c *courier) schedulesRetry() bool { return c.report.Failure != nil && c.report.Retries > 0 }

// mayTouchLock is false if a retry may have been scheduled, since the engine keeps its wait as the lock's time.
func (c *courier) mayTouchLock() bool { return !c.schedulesRetry() || !c.unanswered }

func (c *courier) deliver() error {
	return persistently.Do(c.reporting, func(ctx context.Context) error {
		err := c.send(ctx)
		if err != nil && !c.logged && !retry.IsPermanent(err) && enginerest.KindOf(err) != enginerest.Conflict {
			c.logged = true
			c.note(slog.LevelWarn, "cannot report, and will keep trying", err)
		}
		return err
	})
}

func (c *courier) send(ctx context.Context) error {
	if (c.sends > 0 || c.lease.hasLapsed()) && c.lease.untilRenewal() <= 0 && c.mayTouchLock() {
		c.lease.renew()
	}
	err := c.lease.taken
	if err == nil {
		c.sends++
		ctx, cancel := context.WithTimeout(ctx, reportTimeout)
		defer cancel()
		if err = c.client.Report(ctx, c.id, c.report); err == nil {
			return nil
		}
		c.unanswered = c.unanswered || mayHaveArrived(err)
	}
	switch enginerest.KindOf(err) {
	case enginerest.Taken:
		return final(errTaken, err)
	case enginerest.Gone, enginerest.Storage, enginerest.Refused:
		return c.examine(ctx, err)
	case enginerest.Suspended:
		c.yieldSlot() // it may be for days, and other instances need not wait
	case enginerest.Unauthorized:
		return retry.After(err, loginPause)
	default:
	}
	return err
}

// examine looks the task up to learn what an error is about. A failing engine gives errors of any kind,
// and a healthy one says that the task does not exist when it is a later step that lacks something.
func (c *courier) examine(ctx context.Context, err error) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_, lookup := c.client.Lookup(ctx, c.id)
	switch {
	case enginerest.KindOf(lookup) == enginerest.Gone:
		return final(errGone, err)
	case lookup != nil && isPassing(lookup):
		return err
	case enginerest.KindOf(err) == enginerest.Storage:
		if c.storageFaults++; c.storageFaults < storageTries {
			return retry.After(err, time.Duration(c.storageFaults)*250*time.Millisecond)
		}
	}
	c.refusal = answer(err)
	return final(errRefused, err)
}

func final(reason, err error) error { return retry.Permanent(fmt.Errorf("%w: %w", reason, err)) }

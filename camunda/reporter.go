package camunda

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/enginerest"
)

// Why a report was not delivered, and will not be.
var (
	errGone    = errors.New("the task no longer exists")
	errTaken   = errors.New("the task is no longer this worker's")
	errRefused = errors.New("the engine refused the report")
)

const (
	// storageTries is how often a report may fail in a database that otherwise works, before it counts as refused.
	storageTries = 4
	// maxSend bounds how far slow sends stretch the lock and the timeout, which are twice the slowest.
	maxSend = 5 * time.Minute
)

// reporter sends one report until the engine has taken it or turned it down.
type reporter struct {
	*job
	lease          *lease
	report         enginerest.Report
	fetchedRetries *int

	storageFaults int
	slowest       time.Duration // of the sends that failed
	logged        bool
	unanswered    bool // the engine may have acted on an earlier send
	refusal       enginerest.Error
}

func (c *reporter) schedulesRetry() bool { return c.report.Failure != nil && c.report.Retries > 0 }

// mayTouchLock is false if a retry may have been scheduled, since the engine keeps its wait as the lock's time.
func (c *reporter) mayTouchLock() bool { return !c.schedulesRetry() || !c.unanswered }

func (c *reporter) deliver() error {
	return persistently.Do(c.reporting, func(ctx context.Context) error {
		err := c.send(ctx)
		if err != nil && !c.logged && !retry.IsPermanent(err) && enginerest.KindOf(err) != enginerest.Conflict {
			c.logged = true
			c.note(slog.LevelWarn, "cannot report, and will keep trying", err)
		}
		return err
	})
}

func (c *reporter) send(ctx context.Context) error {
	if !c.mayTouchLock() && c.hasArrived(ctx) {
		return nil
	}
	// A completion runs the process on, and no lock can be renewed meanwhile. If that took long, the next gets longer.
	span := max(c.lock, 2*c.slowest)
	if (c.slowest > 0 || c.lease.hasLapsed()) && c.lease.untilRenewal() <= 0 && c.mayTouchLock() {
		c.lease.renew(span)
	}
	if c.lease.taken != nil {
		return c.judge(ctx, c.lease.taken)
	}
	began := time.Now()
	limited, cancel := context.WithTimeout(ctx, max(span, requestTimeout))
	defer cancel()
	err := c.client.Report(limited, c.id, c.report)
	if err == nil {
		return nil
	}
	c.slowest = min(max(c.slowest, time.Since(began), 1), maxSend)
	c.unanswered = c.unanswered || mayHaveArrived(err)
	return c.judge(ctx, err)
}

// hasArrived reports whether the engine's count has moved on. A second copy of the failure would then
// start the wait afresh, or undo the attempts that have followed.
func (c *reporter) hasArrived(ctx context.Context) bool {
	task, err := c.lookup(ctx)
	return err == nil && task.Retries != nil && (c.fetchedRetries == nil || *task.Retries != *c.fetchedRetries)
}

// judge marks err as permanent, unless the report is worth sending again.
func (c *reporter) judge(ctx context.Context, err error) error {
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
func (c *reporter) examine(ctx context.Context, err error) error {
	_, lookup := c.lookup(ctx)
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

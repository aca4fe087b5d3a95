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

// Why a report was not delivered.
var (
	errGone    = errors.New("the task no longer exists")
	errTaken   = errors.New("the task is no longer this worker's")
	errRefused = errors.New("the engine refused the report")
)

const (
	// storageTries is how often a report may fail in a database that otherwise works, before it counts as refused.
	storageTries = 4
	// maxForbidden is how long a gateway that passes other requests may turn a report away, before it counts as refused.
	maxForbidden = time.Minute
	// maxSend bounds how far slow sends stretch the lock and the timeout, which are twice the slowest.
	maxSend = 5 * time.Minute
)

// sender sends a job's reports, each until the engine has taken it or turned it down.
type sender struct {
	job   *job
	lease *lease

	slowest time.Duration // of the sends that failed
	logged  bool

	// These are about the latest report.
	schedulesRetry bool
	unanswered     bool // the engine may have acted on an earlier send
	storageFaults  int
	forbiddenSince time.Time
}

// mayTouchLock is false if a retry may have been scheduled, since the engine keeps its wait as the lock's time.
func (s *sender) mayTouchLock() bool { return !s.schedulesRetry || !s.unanswered }

// deliver returns nil, an error that holds errGone, errTaken or errRefused, or that of a shutdown.
func (s *sender) deliver(report enginerest.Report) error {
	return s.deliverBy(outcomeOf(report) == Retried, func(ctx context.Context) error { return s.job.client.Report(ctx, s.job.id, report) })
}

// deliverBy is deliver for any request that may be repeated.
func (s *sender) deliverBy(schedulesRetry bool, request func(context.Context) error) error {
	s.schedulesRetry, s.unanswered, s.storageFaults, s.forbiddenSince = schedulesRetry, false, 0, time.Time{}
	err := persistently.Do(s.job.reporting, func(ctx context.Context) error {
		err := s.send(ctx, request)
		if err != nil && !s.logged && !retry.IsPermanent(err) && enginerest.KindOf(err) != enginerest.Conflict {
			s.logged = true
			s.job.note(slog.LevelWarn, "cannot report, and will keep trying", err)
		}
		return err
	})
	if err == nil || errors.Is(err, errGone) && s.unanswered { // then an earlier send has ended the task
		s.job.contact.accepted()
		return nil
	}
	return err
}

func (s *sender) send(ctx context.Context, request func(context.Context) error) error {
	if !s.mayTouchLock() && s.hasArrived(ctx) {
		return nil
	}
	// A completion runs the process on, and no lock can be renewed meanwhile. If that took long, the next gets longer.
	span := max(s.job.topic.lock, 2*s.slowest)
	if (s.slowest > 0 || s.lease.hasLapsed()) && s.lease.untilRenewal() <= 0 && s.mayTouchLock() {
		s.lease.renew(span)
	}
	if s.lease.taken != nil {
		return s.classify(ctx, s.lease.taken)
	}
	began := time.Now()
	limited, cancel := context.WithTimeout(ctx, max(span, requestTimeout))
	defer cancel()
	err := request(limited)
	if err == nil {
		return nil
	}
	s.slowest = min(max(s.slowest, time.Since(began), 1), maxSend)
	s.unanswered = s.unanswered || mayHaveArrived(err)
	return s.classify(ctx, err)
}

// hasArrived reports whether the engine's count has moved on. A second copy of the failure would then
// start the wait afresh, or undo the attempts that have followed.
func (s *sender) hasArrived(ctx context.Context) bool {
	task, err := s.job.lookup(ctx)
	before := s.job.fetched.Retries
	return err == nil && task.Retries != nil && (before == nil || *task.Retries != *before)
}

// classify marks err as permanent, unless the report is worth sending again.
func (s *sender) classify(ctx context.Context, err error) error {
	switch enginerest.KindOf(err) {
	case enginerest.Taken:
		return permanent(errTaken, err)
	case enginerest.Gone, enginerest.Storage, enginerest.Refused:
		return s.examine(ctx, err)
	case enginerest.Forbidden:
		return s.examineForbidden(ctx, err)
	case enginerest.Suspended:
		s.job.claim.moveTo(parked)
	case enginerest.Unauthorized:
		return retry.After(err, loginPause)
	default:
	}
	return err
}

// examine looks the task up to learn what an error is about. A failing engine gives errors of any kind,
// and a healthy one says that the task does not exist when it is a later step that lacks something.
func (s *sender) examine(ctx context.Context, err error) error {
	_, lookup := s.job.lookup(ctx)
	switch {
	case enginerest.KindOf(lookup) == enginerest.Gone:
		return permanent(errGone, err)
	case lookup != nil && isPassing(lookup):
		return err
	case enginerest.KindOf(err) == enginerest.Storage:
		if s.storageFaults++; s.storageFaults < storageTries {
			return retry.After(err, time.Duration(s.storageFaults)*250*time.Millisecond)
		}
	}
	return permanent(errRefused, err)
}

// examineForbidden tells a gateway that objects to this report from one that turns everything away for a while.
func (s *sender) examineForbidden(ctx context.Context, err error) error {
	switch _, lookup := s.job.lookup(ctx); {
	case enginerest.KindOf(lookup) == enginerest.Gone:
		return permanent(errGone, err)
	case lookup != nil || s.forbiddenSince.IsZero():
		s.forbiddenSince = time.Now()
	case time.Since(s.forbiddenSince) > maxForbidden:
		return permanent(errRefused, err)
	}
	return err
}

func permanent(reason, err error) error { return retry.Permanent(fmt.Errorf("%w: %w", reason, err)) }

package riverengine

import (
	"context"
	"time"

	"github.com/retry/retry/tasks/engine"
)

// On PostgreSQL a caller's transaction locks each job whose key it enqueues.
// Claims and results pass over locked jobs, so that they hold up no others. But
// callers that queue for one job keep it locked for good, and a session gets it
// only by queueing with them. It does so on one connection at a time.

const (
	// maxRetryDelay is the longest pause before another try at a locked job.
	maxRetryDelay = 128 * time.Millisecond
	// maxHold is how long a session keeps a lock for a claim that does not come.
	maxHold = 2 * maxRetryDelay
)

type lockWaiter struct {
	turn turn
	// handover reaches the goroutine that holds a lock for the next claim, if one does.
	handover chan claimTx
	// delays has the queues whose first job was due and yet not taken. Only Claim uses it.
	delays map[engine.Queue]time.Duration
}

// claimTx is the work of a claim, and where the outcome of its commit goes.
type claimTx struct {
	do   func(Tx) error
	done chan error
}

func newLockWaiter() lockWaiter {
	return lockWaiter{newTurn(), make(chan claimTx), map[engine.Queue]time.Duration{}}
}

// nextTry returns [engine.Batch.Next] for a queue whose first job is due at head.
// If it was due before the claim began, it is locked, or the database's clock is
// behind ours.
func (s *session) nextTry(queue engine.Queue, head, began time.Time) time.Time {
	if head.IsZero() || head.After(began) {
		delete(s.locks.delays, queue)
		return head
	}
	delay := min(max(2*s.locks.delays[queue], time.Millisecond), maxRetryDelay)
	s.locks.delays[queue] = delay
	if delay == maxRetryDelay {
		select {
		case s.locks.turn <- struct{}{}:
			s.background.Go(func() {
				defer s.locks.turn.release()
				s.lockForClaim(queue)
			})
		default:
		}
	}
	return time.Now().Add(delay)
}

// lockForClaim waits for the lock on the first due job of a queue, and lets the
// next claim work in the transaction that has it. If it fails, claims go on as before.
func (s *session) lockForClaim(queue engine.Queue) {
	ctx, cancel := context.WithTimeout(s.alive, s.term)
	defer cancel()
	var next claimTx
	err := s.conns.Writer.InTx(ctx, func(tx Tx) error {
		waiting, cancel := context.WithTimeout(ctx, s.leases.margin())
		defer cancel()
		a := s.args()
		locked, err := collect(waiting, tx, a, s.selectDue(a, engine.Want{Queue: queue, Limit: 1}, waitForLock), oneColumn[int64])
		if err != nil || len(locked) == 0 {
			return err
		}
		s.node.Alert(queue, time.Now())
		select {
		case next = <-s.locks.handover:
			return next.do(tx)
		case <-time.After(maxHold):
			return nil
		}
	})
	if next.done != nil {
		next.done <- err
	}
}

// inClaimTx runs do in the transaction of lockForClaim if that has its lock, and
// else in a new one.
func (s *session) inClaimTx(ctx context.Context, do func(Tx) error) error {
	tx := claimTx{do, make(chan error)}
	select {
	case s.locks.handover <- tx:
		return <-tx.done
	default:
		return s.conns.Writer.InTx(ctx, do)
	}
}

// storeLocked waits for the lock on a result's job, and stores it. It reports the
// job as still locked if its turn to wait does not come soon.
func (s *session) storeLocked(ctx context.Context, res *result) (outcome, error) {
	select {
	case s.locks.turn <- struct{}{}:
		defer s.locks.turn.release()
	case <-time.After(maxRetryDelay):
		return rowLocked, nil
	case <-ctx.Done():
		return rowLocked, ctx.Err()
	}
	outcomes, err := s.store(ctx, []*result{res}, waitForLock)
	if err != nil {
		return rowLocked, err
	}
	return outcomes[0], nil
}

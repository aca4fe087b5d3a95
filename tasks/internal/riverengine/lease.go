package riverengine

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/retry/retry/tasks/engine"
)

// A node holds each running job by a lease, which begins with the claim. The node
// renews it in a table that no caller's transaction touches. If it cannot for three
// quarters of the term, it cancels the handler. Other nodes rescue the job only
// after the whole term, by the database's clock, so that two runs do not overlap.

const leaseTable = "task_lease"

// LeaseTable returns the statement that creates the table of leases.
func (d *Dialect) LeaseTable() string {
	return `CREATE TABLE IF NOT EXISTS ` + d.table(leaseTable) + ` (
    job_id bigint NOT NULL,
    attempt integer NOT NULL,
    renewed double precision NOT NULL,
    PRIMARY KEY (job_id, attempt)
);`
}

// leases are the claims of one session.
type leases struct {
	term time.Duration

	mu   sync.Mutex
	held map[*claim]struct{}
}

// beat is the time between two looks at the leases.
func (l *leases) beat() time.Duration { return l.term / 20 }

// margin is the last part of a lease, which is left for a canceled handler to return.
func (l *leases) margin() time.Duration { return l.term / 4 }

// safeFor is how long after a renewal a handler may go on.
func (l *leases) safeFor() time.Duration { return l.term - l.margin() }

func (l *leases) add(c *claim) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.held == nil {
		l.held = map[*claim]struct{}{}
	}
	l.held[c] = struct{}{}
}

func (l *leases) drop(c *claim, cause error) {
	c.cancel(cause)
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.held, c)
}

// matching calls match with the mutex held.
func (l *leases) matching(match func(*claim) bool) (claims []*claim) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for c := range l.held {
		if match(c) {
			claims = append(claims, c)
		}
	}
	return claims
}

// check cancels a claim's context if its lease is no longer safe.
func (l *leases) check(c *claim) {
	l.mu.Lock()
	renewed := c.renewed
	l.mu.Unlock()
	if time.Since(renewed) >= l.safeFor() {
		c.cancel(engine.ErrLockLost)
	}
}

// expire checks every claim. It needs no database, which may hang.
func (l *leases) expire() {
	for _, c := range l.matching(func(c *claim) bool { return time.Since(c.renewed) >= l.safeFor() }) {
		c.cancel(engine.ErrLockLost)
	}
}

// extend notes a renewal that began at a time and has now committed. If the lease
// stopped being safe before that, the job may have been rescued: the renewal then
// serves only to store a result.
func (l *leases) extend(c *claim, began time.Time) {
	l.check(c)
	l.mu.Lock()
	defer l.mu.Unlock()
	c.renewed, c.extended = began, true
}

// renew extends the leases that have used a tenth of their term. Most jobs end
// sooner, and cost no write.
func (s *session) renew(ctx context.Context) error {
	claims := s.leases.matching(func(c *claim) bool { return time.Since(c.renewed) >= s.term/10 })
	if len(claims) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, s.leases.margin())
	defer cancel()

	rows := make([][]any, len(claims))
	for i, c := range claims {
		rows[i] = []any{c.id, c.attempt}
	}
	a, began := s.args(), time.Now()
	err := execAlone(ctx, s.conns.Leases, a, `
		INSERT INTO `+s.table(leaseTable)+`
		SELECT DISTINCT job, attempt, `+s.epoch(0)+` FROM `+a.rows(rows, "job bigint", "attempt integer")+` WHERE true
		ON CONFLICT (job_id, attempt) DO UPDATE SET renewed = excluded.renewed`)
	if err != nil {
		return err
	}
	for _, c := range claims {
		s.leases.extend(c, began)
	}
	return nil
}

// checkClaims ends the contexts of claims whose jobs were canceled or taken over.
func (s *session) checkClaims(ctx context.Context) error {
	claims := s.leases.matching(func(*claim) bool { return true })
	if len(claims) == 0 {
		return nil
	}
	jobs, err := s.readJobs(ctx, s.conns.Reader, idsOf(claims), noLock)
	if err != nil {
		return err
	}
	for _, c := range claims {
		if job := jobs[c.id]; !job.isRunBy(c.claimID) {
			c.cancel(engine.ErrLockLost)
		} else if job.canceled {
			c.cancel(engine.ErrCanceled)
		}
	}
	return nil
}

// stampJobs copies the heartbeat of long runs to those of their jobs that are not
// locked. Nodes that predate the table of leases know no other, and may share the
// database during a deploy.
func (s *session) stampJobs(ctx context.Context) error {
	claims := s.leases.matching(func(c *claim) bool { return c.extended })
	if len(claims) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, s.leases.margin())
	defer cancel()
	a := s.args()
	return execAlone(ctx, s.conns.Writer, a, `
		UPDATE `+s.jobs+` SET metadata = `+fmt.Sprintf(s.SetMetadata, heartbeatKey, s.epoch(0))+`
		WHERE id `+fmt.Sprintf(s.InQuery, `SELECT id FROM `+s.jobs+` WHERE id `+a.among(idsOf(claims))+` AND `+inStates(engine.Running)+s.locking(skipLocked)))
}

func idsOf(claims []*claim) []int64 {
	ids := make([]int64, len(claims))
	for i, c := range claims {
		ids[i] = c.id
	}
	return ids
}

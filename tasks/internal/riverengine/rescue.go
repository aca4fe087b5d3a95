package riverengine

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// rescuer makes the jobs of dead nodes wait again, marked as lost.
//
// It runs a margin after its last run ended, and rescues a job whose lease was
// unsafe both times. So the whole term has passed, and a node that has only just
// reached the database has given the holder time to do the same.
type rescuer struct {
	*session

	unsafe map[claimID]bool // what the last run found
	failed time.Time        // when a run last did
}

func (r *rescuer) run(ctx context.Context) error {
	before := r.unsafe
	r.unsafe = map[claimID]bool{}
	jobs, err := r.unsafeJobs(ctx)
	if err != nil {
		r.failed = time.Now()
		return err
	}
	var dead []*result
	for _, job := range jobs {
		if r.unsafe[job.claimID] = true; before[job.claimID] {
			dead = append(dead, waitAgain(&job, map[string]any{lostKey: true}))
		}
	}
	// An outage stops all renewals, so after one each node gets a term to renew its leases.
	if len(dead) == 0 || time.Since(r.failed) < r.term {
		return nil
	}
	_, err = r.storeAll(ctx, dead)
	return err
}

// unsafeJobs returns the running jobs whose holders must have canceled their handlers.
func (r *rescuer) unsafeJobs(ctx context.Context) ([]row, error) {
	ctx, cancel := context.WithTimeout(ctx, r.term)
	defer cancel()
	cutoff := r.epoch(r.leases.safeFor())
	jobs, err := collect(ctx, r.conns.Reader, r.args(), fmt.Sprintf(`
		SELECT %s FROM %s WHERE state = 'running' AND %s AND %s / 1e6 < %s
			AND coalesce(cast(metadata ->> '%s' AS double precision), 0) < %[5]s`,
		r.columns(), r.jobs, isTask, r.micros("attempted_at"), cutoff, heartbeatKey), (*row).fields)
	if err != nil || len(jobs) == 0 {
		return nil, err
	}

	renewed, err := collect(ctx, r.conns.Leases, r.args(), `SELECT job_id, attempt FROM `+r.table(leaseTable)+` WHERE renewed >= `+cutoff,
		func(c *claimID) []any { return []any{&c.id, &c.attempt} })
	safe := map[claimID]bool{}
	for _, c := range renewed {
		safe[c] = true
	}
	return slices.DeleteFunc(jobs, func(job row) bool { return safe[claimID{id: job.id, attempt: job.attempt}] }), err
}

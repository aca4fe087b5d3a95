package riverengine

import (
	"context"
	"fmt"
	"time"

	"github.com/retry/retry/tasks/engine"
)

// maxSharedResults is how many results one transaction stores.
const maxSharedResults = 1000

// result is what ends one run of a job.
type result struct {
	job   *row // as it was during the run
	state engine.State
	// metadata is empty for a success that changes nothing else. due and suspect
	// count only if it is not.
	metadata string
	due      time.Time
	suspect  bool
	next     *engine.Record
}

// outcome says what became of a result.
type outcome int

const (
	stored    outcome = iota
	claimLost         // the job was rescued, or an earlier try had stored the result
	rowLocked         // another transaction has the job, so nothing is known
)

// Finish implements [engine.Claim].
func (c *claim) Finish(ctx context.Context, res engine.Result) error {
	s, rec := c.session, &res.Record
	r := &result{job: &c.row, state: rec.State, due: storedTime(rec.DueAt, time.Now()), suspect: rec.Suspect, next: res.Next}
	if isPlain := rec.State == engine.Succeeded && len(rec.Result) == 0 && c.priority == normalPriority; !isPlain {
		var err error
		if r.metadata, err = c.metadataWith(resultMetadata(rec)); err != nil {
			return fmt.Errorf("tasks: the result of task %d does not encode: %w", c.id, err)
		}
	}
	if err := s.finish(ctx, c, r); err != nil {
		return wrap(err)
	}
	s.stats.add(minuteOf(rec.Kind, time.Now()), res.Stats)
	s.finished.add(rec.State)
	return nil
}

// finish stores the result of a claim, and ends its lease unless that fails.
func (s *session) finish(ctx context.Context, c *claim, res *result) error {
	for {
		out, err := s.storeUnlessLocked(ctx, res)
		if err == nil && out == rowLocked {
			out, err = s.storeLocked(ctx, res)
		}
		switch {
		case err != nil:
			return err
		case out == stored:
			s.leases.drop(c, nil)
			return nil
		case out == claimLost:
			s.leases.drop(c, engine.ErrLockLost)
			return engine.ErrLockLost
		}
	}
}

// storeUnlessLocked stores a result together with others, or else alone.
func (s *session) storeUnlessLocked(ctx context.Context, res *result) (outcome, error) {
	if out, err := s.results.add(ctx, res); err != nil {
		return 0, err
	} else if out != nil {
		return *out, nil
	}
	outcomes, err := s.store(ctx, []*result{res}, skipLocked)
	if err != nil {
		return 0, err
	}
	return outcomes[0], nil
}

func (s *session) storeShared(results []*result) ([]outcome, error) {
	return s.store(s.alive, results, skipLocked)
}

// store locks the jobs of some results, and stores each result whose claim still
// has its job. The outcomes are nil unless it came as far as the commit.
func (s *session) store(ctx context.Context, results []*result, mode lockMode) (outcomes []outcome, err error) {
	ctx, cancel := context.WithTimeout(ctx, s.term)
	defer cancel()
	ids := make([]int64, len(results))
	for i, res := range results {
		ids[i] = res.job.id
	}
	err = s.commit(ctx, s.conns.Writer, func(tx Tx, n *notice) error {
		jobs, err := s.lockJobs(ctx, tx, ids, mode)
		if err != nil {
			return err
		}
		found, byState := make([]outcome, len(results)), map[engine.State][]*result{}
		for i, res := range results {
			switch job, ok := jobs[res.job.id]; {
			case !ok && mode == skipLocked:
				found[i] = rowLocked
			case !job.isRunBy(res.job.claimID):
				found[i] = claimLost
			case job.canceled && res.state == engine.Waiting:
				byState[engine.Canceled] = append(byState[engine.Canceled], res)
			default:
				byState[res.state] = append(byState[res.state], res)
			}
		}
		for state, results := range byState {
			if err := s.setState(ctx, tx, n, state, results); err != nil {
				return err
			}
		}
		outcomes = found
		return nil
	})
	return outcomes, err
}

// lockJobs is readJobs for a transaction that stores results.
func (s *session) lockJobs(ctx context.Context, tx Tx, ids []int64, mode lockMode) (map[int64]jobStatus, error) {
	if mode != waitForLock {
		return s.readJobs(ctx, tx, ids, mode)
	}
	ctx, cancel := context.WithTimeout(ctx, s.leases.margin()) // others may be waiting for their turn
	defer cancel()
	jobs, err := s.readJobs(ctx, tx, ids, mode)
	if err != nil {
		return nil, fmt.Errorf("waiting for a transaction that has locked task %d, as by enqueuing its key: %w", ids[0], err)
	}
	return jobs, nil
}

// jobStatus says who runs a job.
type jobStatus struct {
	claimID

	running, canceled bool
}

func (j jobStatus) isRunBy(c claimID) bool { return j.running && j.claimID == c }

func (s *session) readJobs(ctx context.Context, db Querier, ids []int64, mode lockMode) (map[int64]jobStatus, error) {
	a := s.args()
	found, err := collect(ctx, db, a,
		`SELECT `+s.claimColumns()+`, state = 'running', `+cancelAsked+` FROM `+s.jobs+` WHERE id `+a.among(ids)+s.locking(mode),
		func(j *jobStatus) []any { return append(j.fields(), &j.running, &j.canceled) })
	jobs := make(map[int64]jobStatus, len(found))
	for _, job := range found {
		jobs[job.id] = job
	}
	return jobs, err
}

// setState puts the locked jobs of some results in one state, and inserts the
// tasks that follow them.
func (s *session) setState(ctx context.Context, tx Tx, n *notice, state engine.State, results []*result) error {
	var (
		plain []int64
		full  [][]any
		next  []engine.Record
	)
	for _, res := range results {
		if res.metadata == "" {
			plain = append(plain, res.job.id)
		} else {
			full = append(full, []any{res.job.id, s.formatTime(res.due), priorityOf(res.suspect), res.metadata})
		}
		if state == engine.Waiting {
			n.alert(engine.Queue{Kind: res.job.queue().Kind, Suspect: res.suspect}, res.due)
		} else if res.next != nil {
			next = append(next, *res.next)
		}
	}

	update := `UPDATE ` + s.jobs + ` SET state = '` + riverStates[state] + `'`
	if state.IsFinished() {
		update += `, finalized_at = ` + s.Now
	}
	if a := s.args(); len(plain) > 0 {
		if err := exec(ctx, tx, a, update+` WHERE id `+a.among(plain)); err != nil {
			return err
		}
	}
	if a := s.args(); len(full) > 0 {
		if err := exec(ctx, tx, a, update+`, scheduled_at = due, priority = rank, metadata = jsonb(meta)`+
			a.perJob(full, "due "+s.TimeType, "rank integer", "meta text")); err != nil {
			return err
		}
	}
	_, err := insert(ctx, tx, n, next)
	return err
}

// waitAgain returns a result that ends a run and leaves the job as it was before,
// but for some keys of its metadata.
func waitAgain(job *row, keys map[string]any) *result {
	meta, _ := job.metadataWith(keys) // what was decoded encodes again
	return &result{job: job, state: engine.Waiting, metadata: meta, due: timeOf(job.due), suspect: job.queue().Suspect}
}

// handBack ends the claims whose commit gave an error. If it did commit, their
// jobs would otherwise be rescued, and charged an attempt that never began.
func (s *session) handBack(ctx context.Context) error {
	claims := s.leases.matching(func(c *claim) bool { return c.unsure })
	if len(claims) == 0 {
		return nil
	}
	results := make([]*result, len(claims))
	for i, c := range claims {
		results[i] = waitAgain(&c.row, nil)
	}
	outcomes, err := s.storeAll(ctx, results)
	for i, out := range outcomes {
		if out != rowLocked {
			s.leases.drop(claims[i], nil)
		}
	}
	return err
}

// storeAll stores the results whose jobs are not locked, and one whose job is.
func (s *session) storeAll(ctx context.Context, results []*result) ([]outcome, error) {
	outcomes, err := s.store(ctx, results, skipLocked)
	if err != nil {
		return nil, err
	}
	for i, out := range outcomes {
		if out == rowLocked {
			outcomes[i], err = s.storeLocked(ctx, results[i])
			break
		}
	}
	return outcomes, err
}

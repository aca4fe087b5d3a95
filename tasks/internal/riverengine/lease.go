package riverengine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/riverqueue/river/rivertype"

	"github.com/retry/retry/tasks"
)

// A node holds each running task by a lease, which its heartbeat renews. Any
// node may rescue a task whose lease has run out by the database's clock. Well
// before that, a holder that cannot renew cancels its handler, so that the two
// do not overlap.

var errLeaseLost = errors.New("tasks: the database is out of reach, and another node may take the task over")

type leases struct {
	term time.Duration

	mu   sync.Mutex
	held map[*lease]struct{}
}

type lease struct {
	claim
	renewed time.Time // guarded by leases.mu
	cancel  context.CancelCauseFunc
}

// claim names one run of a job. River counts each fetch, so the next run has
// another.
type claim struct {
	id      int64
	attempt int
}

// beat is the time between two looks at the leases.
func (l *leases) beat() time.Duration { return l.term / 20 }

// margin is the last part of a lease, which is left for a canceled handler to
// return and for a result to be stored.
func (l *leases) margin() time.Duration { return l.term / 4 }

func (l *leases) take(job *rivertype.JobRow, cancel context.CancelCauseFunc) *lease {
	taken := &lease{claim{job.ID, job.Attempt}, time.Now(), cancel}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.held == nil {
		l.held = map[*lease]struct{}{}
	}
	l.held[taken] = struct{}{}
	return taken
}

func (l *leases) drop(held *lease) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.held, held)
}

func (l *leases) olderThan(age time.Duration) []*lease {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Keys(l.held)), func(held *lease) bool {
		return time.Since(held.renewed) < age
	})
}

func (l *leases) isSafe(held *lease) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return time.Since(held.renewed) < l.term-l.margin()
}

// keepLeases renews this node's leases and rescues the tasks of dead nodes.
func (n *node[Tx]) keepLeases(ctx context.Context) {
	// Expiry has a goroutine to itself, as the database may hang.
	var expiry sync.WaitGroup
	defer expiry.Wait()
	expiry.Go(func() {
		every(ctx, n.leases.beat(), func() {
			for _, held := range n.leases.olderThan(n.leases.term - n.leases.margin()) {
				held.cancel(errLeaseLost)
			}
		})
	})

	// After an outage every lease looks stale, so the living get a term in which
	// to renew theirs.
	var outage time.Time
	every(ctx, n.leases.beat(), func() {
		err := n.renew(ctx, n.leases.olderThan(n.leases.term/10))
		if err == nil && time.Since(outage) > n.leases.term {
			err = n.rescue(ctx)
		}
		if err != nil {
			outage = time.Now()
		}
		n.report(ctx, "renew leases", err)
	})
}

// renew extends those of the leases that are still this node's. It passes over
// locked rows, or it could deadlock with the storing of results.
//
// It also delivers the cancels that River misses, as it does not listen while it
// stops or reconnects.
func (n *node[Tx]) renew(ctx context.Context, held []*lease) error {
	if len(held) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, n.leases.margin())
	defer cancel()

	claims := make([]string, len(held))
	for i, l := range held {
		claims[i] = fmt.Sprintf("(%d, %d)", l.id, l.attempt)
	}
	began, canceled := time.Now(), map[claim]bool{} // has every claim that was renewed
	err := n.pool.Query(ctx, `
		UPDATE `+n.jobs+` SET metadata = `+n.config.SetMetadata(heartbeatKey, n.config.Epoch)+`
		WHERE id IN (
			SELECT id FROM `+n.jobs+` WHERE state = 'running' AND (id, attempt) IN (VALUES `+strings.Join(claims, ", ")+`)
			`+n.config.ForUpdate+` `+n.config.SkipLocked+`)
		RETURNING id, attempt, metadata ->> 'cancel_attempted_at' IS NOT NULL`,
		func(scan func(...any) error) error {
			var (
				c      claim
				cancel bool
			)
			err := scan(&c.id, &c.attempt, &cancel)
			canceled[c] = cancel
			return err
		})
	if err != nil {
		return err
	}

	n.leases.mu.Lock()
	defer n.leases.mu.Unlock()
	for _, l := range held {
		cancel, renewed := canceled[l.claim]
		if renewed {
			l.renewed = began
		}
		if cancel {
			l.cancel(tasks.ErrCanceled)
		}
	}
	return nil
}

// rescue makes tasks whose leases have run out available, marked as lost.
func (n *node[Tx]) rescue(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, n.leases.margin())
	defer cancel()
	return exec(ctx, n.pool, fmt.Sprintf(`
		UPDATE %[1]s SET state = 'available', metadata = %[2]s
		WHERE id IN (
			SELECT id FROM %[1]s
			WHERE state = 'running' AND attempted_at < %[3]s
				AND coalesce(cast(metadata ->> '%[4]s' AS double precision), 0) < %[5]s - %[6]f
			%[7]s %[8]s)`,
		n.jobs, n.config.SetMetadata(lostKey, "true"), n.config.Ago(n.leases.term),
		heartbeatKey, n.config.Epoch, n.leases.term.Seconds(), n.config.ForUpdate, n.config.SkipLocked))
}

// every calls do at once and then at intervals, until ctx is done.
func every(ctx context.Context, interval time.Duration, do func()) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		do()
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

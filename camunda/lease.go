package camunda

import (
	"context"
	"sync"
	"time"

	"github.com/retry/retry/internal/enginerest"
)

// lease keeps a task's lock while its handler runs.
type lease struct {
	job  *job
	lose context.CancelCauseFunc

	// mu is held during a renewal. After stop, the fields belong to the job's goroutine.
	mu           sync.Mutex
	beat, expiry *time.Timer
	stopped      bool
	renewed      time.Time
	taken        error // the engine's word that the task is gone or another's
	failure      error // of the last renewal
}

// keepLock renews a lock that was taken at the given time, and calls lose if the engine says that it is lost,
// or if it runs out while the engine cannot be asked: from then on, another worker may be running the task.
func (j *job) keepLock(since time.Time, lose context.CancelCauseFunc) *lease {
	l := &lease{job: j, lose: lose, renewed: since}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.expiry = time.AfterFunc(l.left(), func() { lose(ErrLockLost) })
	l.beat = time.AfterFunc(l.untilRenewal(), l.heartbeat)
	return l
}

func (l *lease) left() time.Duration         { return l.job.topic.lock - time.Since(l.renewed) }
func (l *lease) untilRenewal() time.Duration { return l.job.topic.lock/3 - time.Since(l.renewed) }
func (l *lease) hasLapsed() bool             { return l.left() <= 0 }

func (l *lease) heartbeat() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.stopped {
		return
	}
	l.renew(l.job.topic.lock)
	switch {
	case l.taken != nil:
		l.lose(ErrLockLost)
	case l.failure == nil:
		l.expiry.Reset(l.left())
		l.beat.Reset(l.untilRenewal())
	case !l.hasLapsed():
		l.beat.Reset(l.job.topic.lock / 12)
	}
}

func (l *lease) renew(d time.Duration) {
	// A request that is given up on may still arrive, so it gets more time than a short lock would suggest.
	ctx, cancel := context.WithTimeout(l.job.reporting, max(l.job.topic.lock/3, 5*time.Second))
	defer cancel()
	sent := time.Now()
	l.failure = l.job.client.Renew(ctx, l.job.id, d)
	switch kind := enginerest.KindOf(l.failure); {
	case l.failure == nil, kind == enginerest.Suspended: // nobody can fetch a suspended task
		l.renewed, l.failure = sent, nil
		l.job.contact.accepted()
	case kind == enginerest.Taken, kind == enginerest.Gone:
		l.taken = l.failure
	}
}

// stop waits for a renewal that is under way. The engine keeps a retry's wait as the lock's time, so a renewal
// that arrived after the report would replace it.
func (l *lease) stop() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stopped = true
	l.beat.Stop()
	l.expiry.Stop()
}

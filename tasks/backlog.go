package tasks

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/retry/retry/tasks/engine"
)

const (
	maxScrapeWait = 50 * time.Millisecond
	countTimeout  = 10 * time.Second
)

// backlog feeds the gauge of due tasks. Each scrape starts a count, and takes the
// previous one if that is slow, so no database can hold up or fail a scrape.
type backlog struct {
	requests chan chan struct{} // each is closed when its count is over
	latest   atomic.Pointer[map[string]int64]
}

func newBacklog() *backlog { return &backlog{requests: make(chan chan struct{})} }

// read returns the latest counts, or false if there are none or counting failed.
func (b *backlog) read(ctx context.Context) (map[string]int64, bool) {
	ctx, cancel := context.WithTimeout(ctx, maxScrapeWait)
	defer cancel()
	counted := make(chan struct{})
	select {
	case b.requests <- counted:
	case <-ctx.Done():
	}
	select {
	case <-counted:
	case <-ctx.Done():
	}
	if counts := b.latest.Load(); counts != nil {
		return *counts, true
	}
	return nil, false
}

// serve counts on request until ctx is done.
func (b *backlog) serve(ctx context.Context, session engine.Session, troubles *troubleLog) {
	for {
		select {
		case <-ctx.Done():
			return
		case counted := <-b.requests:
			counting, cancel := context.WithTimeout(ctx, countTimeout)
			counts, err := session.Backlog(counting)
			cancel()
			if err == nil {
				b.latest.Store(&counts)
			} else {
				b.latest.Store(nil)
			}
			troubles.report(ctx, "count the backlog", err)
			close(counted)
		}
	}
}

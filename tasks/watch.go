package tasks

import (
	"context"
	"time"
)

const (
	watchEvery = 5 * time.Second
	// orphanAfter is how overdue a task must be before a running node concludes
	// that no other node has its kind.
	orphanAfter = time.Minute
)

// watch mends periodic chains and warns of orphans, until ctx is done or stopped
// is closed. It runs in real time, so that it costs a fake clock nothing.
func (r *runner) watch(ctx context.Context, stopped <-chan struct{}) {
	ticker := time.NewTicker(watchEvery)
	defer ticker.Stop()
	warned, failing := map[string]bool{}, false
	for {
		select {
		case <-ctx.Done():
			return
		case <-stopped:
			return
		case <-ticker.C:
		}
		err := r.planTicks(ctx, false)
		if err == nil {
			err = r.warnOfOrphans(ctx, warned)
		}
		if err = unlessDone(ctx, err); err != nil && !failing {
			r.logger.ErrorContext(ctx, "tasks: cannot look after periodic tasks", "error", err)
		}
		failing = err != nil
	}
}

// warnOfOrphans looks at the head of the queue, where tasks that nobody runs
// end up, and warns once for each kind.
func (r *runner) warnOfOrphans(ctx context.Context, warned map[string]bool) error {
	head, err := r.first(ctx, Query{States: []State{Waiting}})
	if err != nil || head.ID == 0 || warned[head.Kind] || r.clock.Since(head.DueAt) <= orphanAfter {
		return err
	}
	if k := r.kinds[head.Kind]; k == nil || k.handle == nil {
		warned[head.Kind] = true
		r.logger.WarnContext(ctx, "tasks: a task is overdue, and this process has no handler for its kind",
			"kind", head.Kind, "id", head.ID, "due", head.DueAt)
	}
	return nil
}

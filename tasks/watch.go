package tasks

import (
	"context"
	"time"

	"github.com/retry/retry/tasks/engine"
)

const (
	watchEvery   = 5 * time.Second
	watchTimeout = 30 * time.Second
	// orphanAfter is how overdue a task must be before a running node concludes
	// that no other node has its kind.
	orphanAfter = time.Minute
	// outageExpires is how long a node's report of an outage holds unless repeated.
	outageExpires = 6 * watchEvery
)

// watch mends periodic chains, reports outages and warns of orphans, until ctx is
// done. It runs in real time, so that it costs a fake clock nothing.
func (r *runner) watch(ctx context.Context) {
	ticker := time.NewTicker(watchEvery)
	defer ticker.Stop()
	down, orphans := map[string]bool{}, map[string]bool{}
	for round := 1; ; round++ {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		bounded, cancel := context.WithTimeout(ctx, watchTimeout)
		r.troubles.report(ctx, "look after periodic tasks", r.planTicks(bounded, false))
		r.troubles.report(ctx, "report an outage", r.reportOutages(bounded, down))
		if round%int(orphanAfter/watchEvery) == 0 {
			r.troubles.report(ctx, "look for tasks without a handler", r.warnOfOrphans(bounded, orphans))
		}
		cancel()
	}
}

// reportOutages tells the log and the other nodes of each kind whose dependency
// is down, or was at the last call.
func (r *runner) reportOutages(ctx context.Context, wasDown map[string]bool) error {
	for name, k := range r.slots.kinds {
		since := k.downSince()
		down := !since.IsZero()
		if !down && !wasDown[name] {
			continue
		}
		if err := r.session.SetDown(ctx, name, since); err != nil {
			return err
		}
		if !down {
			r.logger.InfoContext(ctx, "tasks: a kind's dependency is back", "kind", name)
		} else if !wasDown[name] {
			r.logger.WarnContext(ctx, "tasks: a kind's dependency is down, so its tasks wait", "kind", name)
		}
		wasDown[name] = down
	}
	return nil
}

// warnOfOrphans warns of each kind whose tasks nobody seems to run, once for as
// long as that lasts.
func (r *runner) warnOfOrphans(ctx context.Context, warned map[string]bool) error {
	kinds, err := r.engine.Kinds(ctx)
	if err != nil {
		return err
	}
	now := r.clock.Now()
	for name, k := range kinds {
		orphaned := r.slots.kinds[name] == nil && isNeglected(k, now)
		if orphaned && !warned[name] {
			r.logger.WarnContext(ctx, "tasks: a task is overdue, and this process has no handler for its kind",
				"kind", name, "id", k.NextID, "due", k.NextDue)
		}
		warned[name] = orphaned
	}
	return nil
}

// isNeglected reports whether a kind's first task is long overdue for no reason
// that is known.
func isNeglected(k engine.Kind, now time.Time) bool {
	return k.NextID != 0 && now.Sub(k.NextDue) > orphanAfter && !k.Paused && storedDownSince(k, now).IsZero()
}

package controlplane

import (
	"context"
	"slices"
	"time"

	"github.com/retry/retry/tasks"
)

const (
	// lateAfter is how long a due task waits before its kind counts as late.
	lateAfter = 30 * time.Second
	// streak is how many attempts in a row show that an outage has begun or ended.
	streak = 5
)

// health is the first of these that holds for a kind.
type health string

const (
	down    health = "down" // its dependency is
	paused  health = "paused"
	failing health = "failing"
	late    health = "late"
	ok      health = "ok" // it made attempts in the last hour
	idle    health = "idle"
)

// assessedKinds returns the kinds with their Health.
func (p *plane) assessedKinds(ctx context.Context) ([]kind, error) {
	kinds, err := p.kinds(ctx)
	if err != nil {
		return nil, err
	}
	for i := range kinds {
		k := &kinds[i]
		if k.Failing, err = p.isFailing(ctx, *k); err != nil {
			return nil, err
		}
		switch {
		case !k.DownSince.IsZero():
			k.Health = down
		case k.Paused:
			k.Health = paused
		case k.Failing:
			k.Health = failing
		case k.IsLate():
			k.Health = late
		case k.Latest().Attempts() > 0:
			k.Health = ok
		default:
			k.Health = idle
		}
	}
	return kinds, nil
}

// isFailing reports whether half or more of the attempts failed in the kind's
// latest minute. If an outage began or ended within that minute, the very last
// attempts decide instead.
func (p *plane) isFailing(ctx context.Context, k kind) (bool, error) {
	latest := k.Latest()
	mostly := latest.Failed > 0 && latest.Failed >= latest.Succeeded
	if latest.Succeeded == 0 || latest.Failed*10 < latest.Succeeded {
		return mostly, nil
	}
	last, err := p.lastAttempted(ctx, k.Name)
	succeeded := func(t tasks.Info) bool { return t.State == tasks.Succeeded }
	failed := func(t tasks.Info) bool { return !succeeded(t) }
	switch {
	case len(last) == streak && !slices.ContainsFunc(last, succeeded):
		return true, err
	case !slices.ContainsFunc(last, failed) && k.LateSeconds < 1: // a backlog hides the tasks that await a retry
		return false, err
	default:
		return mostly, err
	}
}

// lastAttempted returns the tasks of a kind that began last, of those that have
// just finished and those that are due next. Each has succeeded or has an error.
func (p *plane) lastAttempted(ctx context.Context, kind string) (last []tasks.Info, err error) {
	for _, state := range []tasks.State{tasks.Finished, tasks.Waiting} {
		page, err := p.sched.List(ctx, tasks.Filter{Kind: kind, State: state, Limit: 4 * streak})
		if err != nil {
			return nil, err
		}
		last = append(last, page.Tasks...)
	}
	last = slices.DeleteFunc(last, func(t tasks.Info) bool { return t.State != tasks.Succeeded && len(t.Errors) == 0 })
	slices.SortFunc(last, func(a, b tasks.Info) int { return b.StartedAt.Compare(a.StartedAt) })
	return last[:min(len(last), streak)], nil
}

func (k kind) IsLate() bool         { return k.LateSeconds > lateAfter.Seconds() }
func (k kind) NeedsAttention() bool { return k.Health != ok && k.Health != idle }

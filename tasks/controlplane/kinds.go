package controlplane

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/retry/retry/tasks"
)

type counts = map[string]map[tasks.State]int64

type kind struct {
	Name        string          `json:"name"`
	Policy      string          `json:"policy"` // empty if this process has not registered the kind
	Schedule    string          `json:"schedule,omitempty"`
	NextID      int64           `json:"next_id,omitempty"`
	NextRun     time.Time       `json:"next_run,omitzero"`
	Succeeded   int64           `json:"succeeded"`
	Failed      int64           `json:"failed"`
	MeanSeconds float64         `json:"mean_duration_seconds"`
	Blank       json.RawMessage `json:"blank_request,omitempty"`

	Health      health                `json:"health,omitempty"`
	Failing     bool                  `json:"-"`
	Paused      bool                  `json:"paused"`
	DownSince   time.Time             `json:"down_since,omitzero"`
	LateSeconds float64               `json:"late_seconds"`
	Recent      []minute              `json:"recent"`
	Tasks       map[tasks.State]int64 `json:"tasks,omitempty"`
}

// minute counts the attempts that ended in one minute.
type minute struct {
	Succeeded int64 `json:"succeeded"`
	Failed    int64 `json:"failed"`
	Ago       int   `json:"-"` // 0 for the current minute
}

func (m minute) Attempts() int64 { return m.Succeeded + m.Failed }

func newKind(info tasks.KindInfo) kind {
	k := kind{
		Name: info.Name, NextID: info.NextID, NextRun: info.NextRun, Blank: info.Blank,
		Succeeded: info.Succeeded, Failed: info.Failed, MeanSeconds: info.MeanDuration().Seconds(),
		Paused: info.Paused, DownSince: info.DownSince, LateSeconds: info.Lateness.Seconds(),
	}
	if info.Policy != nil {
		k.Policy = info.Policy.Named("").String()
	}
	if info.Schedule != nil {
		k.Schedule = info.Schedule.String()
	}
	for i, stats := range info.Recent {
		k.Recent = append(k.Recent, minute{stats.Succeeded, stats.Failed, len(info.Recent) - 1 - i})
	}
	return k
}

// Latest returns the latest minute that had attempts, if any.
func (k kind) Latest() minute {
	for _, m := range slices.Backward(k.Recent) {
		if m.Attempts() > 0 {
			return m
		}
	}
	return minute{}
}

// Count returns the number of tasks in a state.
func (k kind) Count(state tasks.State) int64 { return k.Tasks[state] }

// A bar is one minute of a chart that is 100 high. Its failures are drawn below its successes.
type bar struct{ X, Top, Succeeded, Middle, Failed int64 }

// Bars draws the recent minutes to the scale of the busiest. One failure among
// thousands of successes still shows.
func (k kind) Bars() (bars []bar) {
	var busiest int64
	for _, m := range k.Recent {
		busiest = max(busiest, m.Attempts())
	}
	height := func(n int64) int64 { return min(n, 1)*6 + n*88/busiest }
	for x, m := range k.Recent {
		if m.Attempts() > 0 {
			succeeded, failed := height(m.Succeeded), height(m.Failed)
			bars = append(bars, bar{int64(x), 100 - failed - succeeded, succeeded, 100 - failed, failed})
		}
	}
	return bars
}

// kinds returns the kinds without their Health and Tasks, which take more queries.
// It is always quick, so a request that may take long calls it first, to find out
// soon if the database hangs.
func (p *plane) kinds(ctx context.Context) ([]kind, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	infos, err := p.sched.Kinds(ctx)
	if err != nil {
		return nil, errors.Join(err, ctx.Err())
	}
	kinds := make([]kind, len(infos))
	for i, info := range infos {
		kinds[i] = newKind(info)
	}
	return kinds, nil
}

func (p *plane) countedKinds(r *http.Request) ([]kind, error) {
	kinds, err := p.assessedKinds(r.Context())
	if err != nil {
		return nil, err
	}
	counts, err := p.counts.get(r.Context())
	addCounts(kinds, counts.Value)
	return kinds, err
}

func addCounts(kinds []kind, counts counts) {
	for i := range kinds {
		kinds[i].Tasks = counts[kinds[i].Name]
	}
}

func (p *plane) kind(ctx context.Context, name string) (kind, error) {
	kinds, err := p.kinds(ctx)
	if err != nil {
		return kind{}, err
	}
	if k := findKind(kinds, name); k.Name != "" {
		return k, nil
	}
	return kind{}, fmt.Errorf("%w: no kind is called %.100q", tasks.ErrNotFound, name)
}

// findKind returns the zero kind if none has the name.
func findKind(kinds []kind, name string) kind {
	if i := slices.IndexFunc(kinds, func(k kind) bool { return k.Name == name }); i >= 0 {
		return kinds[i]
	}
	return kind{}
}

package tasks

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/tasks/engine"
)

// KindInfo describes a kind of task.
type KindInfo struct {
	Name     string
	Policy   *retry.Policy // nil if the kind is not registered with this scheduler
	Schedule Schedule      // nil unless it is registered as periodic

	// Blank is the JSON of a zero request, which shows the shape of one. It is nil
	// if the kind is periodic or not registered.
	Blank json.RawMessage

	Paused bool
	// DownSince is when the dependency of the kind's policy went down, or zero.
	// What other nodes know of that is a few seconds old.
	DownSince time.Time

	// NextID and NextRun belong to the waiting task that is due first, and Lateness
	// is how long that has been due. They are zero if none waits.
	NextID   int64
	NextRun  time.Time
	Lateness time.Duration

	// Stats covers all time, and Recent each of the last 60 minutes. The current
	// minute comes last.
	Stats
	Recent []Stats
}

// Stats counts the attempts of one kind, on all nodes. The counts outlast the
// tasks themselves.
type Stats struct {
	Succeeded int64
	Failed    int64
	Busy      time.Duration // spent in those attempts
}

// Plus returns the sum of two totals.
func (s Stats) Plus(o Stats) Stats { return Stats(engine.Stats(s).Plus(engine.Stats(o))) }

// MeanDuration is how long an attempt takes, or zero before the first.
func (s Stats) MeanDuration() time.Duration {
	return s.Busy / time.Duration(max(s.Succeeded+s.Failed, 1))
}

// Kinds describes the kinds that are registered with s or known to its engine,
// sorted by name. It is quick however many tasks there are.
func (s *Scheduler) Kinds(ctx context.Context) ([]KindInfo, error) {
	stored, err := s.engine.Kinds(ctx)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	names := slices.Collect(maps.Keys(s.kinds))
	s.mu.Unlock()
	names = slices.AppendSeq(names, maps.Keys(stored))
	slices.Sort(names)

	var infos []KindInfo
	now := s.clock.Now()
	for _, name := range slices.Compact(names) {
		info := kindInfo(name, stored[name], now)
		if k := s.kind(name); k != nil {
			info.Policy, info.Schedule, info.Blank = k.policy, k.schedule, slices.Clone(k.blank)
			if since := k.downSince(); !since.IsZero() {
				info.DownSince = since
			}
		}
		infos = append(infos, info)
	}
	return infos, nil
}

func kindInfo(name string, k engine.Kind, now time.Time) KindInfo {
	info := KindInfo{
		Name: name, Paused: k.Paused, DownSince: storedDownSince(k, now), NextID: k.NextID, NextRun: k.NextDue,
		Stats: Stats(k.Total), Recent: make([]Stats, engine.History/time.Minute),
	}
	if k.NextID != 0 {
		info.Lateness = max(now.Sub(k.NextDue), 0)
	}
	first := now.Unix()/60 - int64(len(info.Recent)-1)
	for i := range info.Recent {
		info.Recent[i] = Stats(k.Minutes[first+int64(i)])
	}
	return info
}

// storedDownSince ignores the report of a node that has since gone quiet.
func storedDownSince(k engine.Kind, now time.Time) time.Time {
	if now.Sub(k.DownSeen) > outageExpires {
		return time.Time{}
	}
	return k.DownSince
}

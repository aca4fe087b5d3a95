package tasks

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/rules"
)

// DefaultPolicy makes 25 attempts over about a day: the waits double from a
// second to two hours, with jitter.
func DefaultPolicy() *retry.Policy {
	return retry.New(rules.MaxAttempts(25), backoff.Exponential(time.Second, 2*time.Hour).Jitter(0.2))
}

// kind is a registered kind of task, with its request type erased.
type kind struct {
	name         string
	policy       *retry.Policy
	keyByContent bool
	schedule     Schedule        // nil unless periodic
	blank        json.RawMessage // nil if periodic

	// handle is nil if this process only enqueues the kind.
	handle func(ctx context.Context, payload []byte) error
	// parse makes a task of the JSON of a request. It is nil if the kind is periodic.
	parse func(ctx context.Context, request []byte) (Record, error)
}

var kindName = regexp.MustCompile(`^[\w.:/-]{1,100}$`)

func (s *Scheduler) register(k *kind, opts []KindOption) {
	if !kindName.MatchString(k.name) {
		panic(fmt.Sprintf("tasks: kind %q: a name is 1 to 100 ASCII letters, digits and _ . : / -", k.name))
	}
	for _, opt := range opts {
		opt(k)
	}
	k.policy = k.policy.WithClock(s.clock)
	if k.policy.Name() == "" {
		k.policy = k.policy.Named(k.name)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running {
		panic(fmt.Sprintf("tasks: kind %q: register it before calling Run", k.name))
	}
	if s.kinds[k.name] != nil {
		panic(fmt.Sprintf("tasks: kind %q is registered already", k.name))
	}
	s.kinds[k.name] = k
}

// kind returns nil if the name is not registered.
func (s *Scheduler) kind(name string) *kind {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.kinds[name]
}

// KindInfo describes a registered kind of task.
type KindInfo struct {
	Name     string
	Policy   *retry.Policy
	Schedule Schedule // nil unless it is periodic

	// Blank is the JSON of a zero request, which shows the shape of one. It is nil
	// if the kind is periodic.
	Blank json.RawMessage

	// NextID and NextRun belong to the waiting task that is due first. They are
	// zero if none waits.
	NextID  int64
	NextRun time.Time

	Stats
}

// Kinds describes the kinds registered with s, sorted by name.
func (s *Scheduler) Kinds(ctx context.Context) ([]KindInfo, error) {
	stats, err := s.engine.Stats(ctx)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	kinds := slices.SortedFunc(maps.Values(s.kinds), func(a, b *kind) int { return strings.Compare(a.name, b.name) })
	s.mu.Unlock()

	infos := make([]KindInfo, len(kinds))
	for i, k := range kinds {
		next, err := s.first(ctx, Query{Kind: k.name, States: []State{Waiting}})
		if err != nil {
			return nil, err
		}
		infos[i] = KindInfo{
			Name: k.name, Policy: k.policy, Schedule: k.schedule, Blank: slices.Clone(k.blank),
			NextID: next.ID, NextRun: next.DueAt, Stats: stats[k.name],
		}
	}
	return infos, nil
}

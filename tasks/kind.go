package tasks

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/attempt"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/internal/driver"
	"github.com/retry/retry/internal/health"
	"github.com/retry/retry/rules"
	"github.com/retry/retry/tasks/engine"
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
	dependency   *health.Dependency // nil unless the policy has one
	concurrency  int                // zero unless WithConcurrency was given
	keyByContent bool
	schedule     Schedule        // nil unless periodic
	blank        json.RawMessage // nil if periodic

	// handle is nil if this process only enqueues the kind.
	handle func(ctx context.Context, payload []byte) error
	// parse makes a task of the JSON of a request. It is nil if the kind is periodic.
	parse func(ctx context.Context, request []byte) (engine.Record, error)
}

var kindName = regexp.MustCompile(`^[\w.:/-]{1,100}$`)

func checkKindName(name string) error {
	if !kindName.MatchString(name) {
		return fmt.Errorf("kind %.120q: a name is 1 to 100 ASCII letters, digits and _ . : / -", name)
	}
	return nil
}

func (s *Scheduler) register(k *kind, opts []KindOption) {
	if err := checkKindName(k.name); err != nil {
		panic("tasks: " + err.Error())
	}
	for _, opt := range opts {
		opt(k)
	}
	k.policy, k.dependency = k.policy.WithClock(s.clock), driver.DependencyOf(k.policy)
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

// downSince returns the zero time unless the kind's dependency is down.
func (k *kind) downSince() time.Time {
	if status := k.dependency.Status(); status.Health == attempt.Down {
		return status.Since
	}
	return time.Time{}
}

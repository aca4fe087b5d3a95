package camunda

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/enginerest"
)

// topic is a subscription.
type topic struct {
	query enginerest.Topic
	// searched is set if a fetch would get the filters wrong, so that tasks are searched for and then locked.
	searched    bool
	handler     Handler
	policy      *retry.Policy
	lock        time.Duration
	concurrency int

	share     *share
	schedules schedules
	outage    outage

	outcomes               [outcomeEnd]atomic.Int64
	abandoned, fetchErrors atomic.Int64
}

// TopicOption configures a subscription. [Worker.Subscribe] returns an error for a value that makes no sense.
type TopicOption func(*topic) error

// WithTopicPolicy sets the topic's policy, in place of the worker's.
func WithTopicPolicy(policy *retry.Policy) TopicOption {
	return func(t *topic) error {
		if policy == nil {
			return errors.New("WithTopicPolicy needs a policy")
		}
		t.policy = policy
		return nil
	}
}

// WithTopicConcurrency sets how many of the topic's handlers run at once, within the worker's [WithConcurrency].
func WithTopicConcurrency(n int) TopicOption {
	return func(t *topic) error {
		if n < 1 {
			return fmt.Errorf("the topic's concurrency is %d, and must be at least 1", n)
		}
		t.concurrency = n
		return nil
	}
}

// WithTopicLockDuration is [WithLockDuration] for one topic.
func WithTopicLockDuration(d time.Duration) TopicOption {
	return func(t *topic) error {
		t.lock = d
		return checkLock(d)
	}
}

// WithVariables fetches only the variables that are named, which may be none. The default is all.
func WithVariables(names ...string) TopicOption {
	return func(t *topic) error {
		t.query.Variables = slices.Concat(t.query.Variables, names, []string{stateVariable, markerVariable})
		return nil
	}
}

// WithLocalVariables fetches only the task's own variables, such as those of its input mappings.
func WithLocalVariables() TopicOption {
	return func(t *topic) error {
		t.query.LocalVariables = true
		return nil
	}
}

// ForVariable takes only the tasks of instances in which a process variable has this value: a string, a
// Boolean or a number. Given for several variables, it takes those in which any one matches, as the engine does.
//
// A number matches that number in any type, which needs a slower kind of fetch. An int32 matches only an
// Integer, and does not need it.
func ForVariable(name string, value any) TopicOption {
	return func(t *topic) error {
		encoded, err := encode(value)
		if err != nil {
			return &VariableError{Name: name, Err: err}
		}
		switch encoded.Type {
		case typeString, typeBoolean, typeInteger:
		case typeShort, typeLong, typeDouble:
			t.searched = true
		default:
			return fmt.Errorf("ForVariable needs a string, a Boolean or a number for %q, and got %T", name, value)
		}
		if _, ok := t.query.ProcessVariables[name]; ok {
			return fmt.Errorf("ForVariable takes one value for %q", name)
		}
		filter := map[string]any{name: encoded.Value}
		maps.Copy(filter, t.query.ProcessVariables)
		t.query.ProcessVariables = filter
		return nil
	}
}

// ForBusinessKey takes only the tasks of instances with this business key.
func ForBusinessKey(key string) TopicOption {
	return filter("ForBusinessKey", []string{key}, func(t *topic) { t.query.BusinessKey = key })
}

// ForTenants takes only the tasks of these tenants.
func ForTenants(ids ...string) TopicOption {
	return filter("ForTenants", ids, func(t *topic) { t.query.Tenants = append(t.query.Tenants, ids...) })
}

// ForNoTenant takes only the tasks that belong to no tenant.
func ForNoTenant() TopicOption {
	return func(t *topic) error {
		t.query.WithoutTenant = true
		return nil
	}
}

// ForProcessKeys takes only the tasks of these processes, in any version.
func ForProcessKeys(keys ...string) TopicOption {
	return filter("ForProcessKeys", keys, func(t *topic) { t.query.DefinitionKeys = append(t.query.DefinitionKeys, keys...) })
}

// ForProcessDefinitions takes only the tasks of the process definitions with these ids.
func ForProcessDefinitions(ids ...string) TopicOption {
	return filter("ForProcessDefinitions", ids, func(t *topic) { t.query.DefinitionIDs = append(t.query.DefinitionIDs, ids...) })
}

// ForVersionTag takes only the tasks of process definitions with this version tag.
func ForVersionTag(tag string) TopicOption {
	return filter("ForVersionTag", []string{tag}, func(t *topic) {
		t.query.VersionTag = tag
		t.searched = t.searched || strings.ContainsAny(tag, `_%\[`) // special to LIKE in some database
	})
}

// filter refuses an empty filter, say from an unset environment variable, which would take everyone's tasks.
func filter(option string, values []string, set func(*topic)) TopicOption {
	return func(t *topic) error {
		if len(values) == 0 || slices.Contains(values, "") {
			return fmt.Errorf("%s needs a value that is not empty", option)
		}
		set(t)
		return nil
	}
}

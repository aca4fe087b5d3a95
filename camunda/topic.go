package camunda

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/enginerest"
)

type topic struct {
	query     enginerest.Topic
	handler   Handler
	policy    *retry.Policy
	schedules schedules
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
func ForVariable(name string, value any) TopicOption {
	return func(t *topic) error {
		encoded, err := encode(value)
		if err != nil {
			return &VariableError{Name: name, Err: err}
		}
		if !slices.Contains([]string{typeString, typeBoolean, typeShort, typeInteger, typeLong, typeDouble}, encoded.Type) {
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
	return filter("ForBusinessKey", []string{key}, func(q *enginerest.Topic) { q.BusinessKey = key })
}

// ForTenants takes only the tasks of these tenants.
func ForTenants(ids ...string) TopicOption {
	return filter("ForTenants", ids, func(q *enginerest.Topic) { q.Tenants = append(q.Tenants, ids...) })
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
	return filter("ForProcessKeys", keys, func(q *enginerest.Topic) { q.DefinitionKeys = append(q.DefinitionKeys, keys...) })
}

// ForProcessDefinitions takes only the tasks of the process definitions with these ids.
func ForProcessDefinitions(ids ...string) TopicOption {
	return filter("ForProcessDefinitions", ids, func(q *enginerest.Topic) { q.DefinitionIDs = append(q.DefinitionIDs, ids...) })
}

// ForVersionTag takes only the tasks of process definitions with this version tag.
func ForVersionTag(tag string) TopicOption {
	return filter("ForVersionTag", []string{tag}, func(q *enginerest.Topic) { q.VersionTag = tag })
}

// filter refuses an empty filter, say from an unset environment variable, which would take everyone's tasks.
func filter(option string, values []string, set func(*enginerest.Topic)) TopicOption {
	return func(t *topic) error {
		if len(values) == 0 || slices.Contains(values, "") {
			return fmt.Errorf("%s needs a value that is not empty", option)
		}
		set(&t.query)
		return nil
	}
}

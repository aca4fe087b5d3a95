package camunda

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/retry/retry"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/internal/driver"
	"github.com/retry/retry/internal/enginerest"
	"github.com/retry/retry/listeners"
	"github.com/retry/retry/rules"
)

// schedule is a topic's policy under a model's property.
type schedule struct {
	// policy only records its events. The listeners are told once the engine has answered.
	policy    *retry.Policy
	listeners []listeners.Listener
	// limits has only the policy's limits and waits, for failures that are not the handler's.
	limits *retry.Policy
	// fault says why the property was ignored, if it was.
	fault string
}

func (w *Worker) newSchedule(policy *retry.Policy) schedule {
	own := *policy
	s := schedule{
		policy:    &own,
		listeners: slices.Concat(driver.Of(&own).TakeListeners(), w.listeners),
		limits:    retry.New(rules.Always(), backoff.Fixed(0)).WithSchedule(policy).WithAttemptTimeout(0),
	}
	if len(s.listeners) > 0 {
		s.policy = own.WithListener(func(ctx context.Context, event listeners.Event) { executionFrom(ctx).event = &event })
	}
	return s
}

// schedules holds a topic's schedules by the text of the property. Texts come from deployed models, so they are few.
type schedules struct {
	mu     sync.Mutex
	byText map[string]schedule
}

func (w *Worker) scheduleFor(t *topic, task *enginerest.Task) schedule {
	text := w.propertyOf(task)
	t.schedules.mu.Lock()
	defer t.schedules.mu.Unlock()
	s, known := t.schedules.byText[text]
	if known {
		return s
	}
	if text == "" {
		s = w.newSchedule(t.policy)
	} else if parsed, err := retry.Parse(text); err == nil {
		s = w.newSchedule(t.policy.WithSchedule(parsed))
	} else {
		s = w.newSchedule(t.policy)
		s.fault = fmt.Sprintf("%s was ignored in favor of the worker's policy: %v", w.property, err)
		w.log.Warn("camunda: "+s.fault, "topic", task.Topic, "process", task.ProcessDefinitionID, "activity", task.ActivityID)
	}
	t.schedules.byText[text] = s
	return s
}

// propertyOf finds the property as a modeller may have typed its name. The exact name wins.
func (w *Worker) propertyOf(task *enginerest.Task) string {
	if w.property == "" {
		return ""
	}
	text, exact := task.Properties[w.property]
	if !exact {
		best := ""
		for name, value := range task.Properties {
			if name > best && strings.EqualFold(strings.TrimSpace(name), w.property) {
				best, text = name, value
			}
		}
	}
	return strings.TrimSpace(text)
}

package camunda

import (
	"fmt"
	"strings"
	"sync"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/enginerest"
)

// schedule is a topic's policy under a model's property.
type schedule struct {
	policy *retry.Policy
	// fault says why the property was ignored, if it was.
	fault string
}

// schedules holds a topic's schedules by the text of the property. Texts come from deployed models, so they are few.
type schedules struct {
	mu     sync.Mutex
	byText map[string]schedule
}

func (w *Worker) scheduleFor(t *topic, task *enginerest.Task) schedule {
	text := w.propertyOf(task)
	if text == "" {
		return schedule{policy: t.policy}
	}
	t.schedules.mu.Lock()
	defer t.schedules.mu.Unlock()
	s, known := t.schedules.byText[text]
	if known {
		return s
	}
	if parsed, err := retry.Parse(text); err == nil {
		s.policy = t.policy.WithSchedule(parsed)
	} else {
		s = schedule{policy: t.policy, fault: fmt.Sprintf("%s was ignored in favor of the worker's policy: %v", w.property, err)}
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

package camunda

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"

	"github.com/retry/retry/internal/enginerest"
)

// models holds what the worker has read of process definitions, which never change.
type models struct {
	mu           sync.Mutex
	byDefinition map[string]map[string]enginerest.Activity
}

// activityOf returns what the model says about a task's activity.
func (s *session) activityOf(ctx context.Context, task *enginerest.Task) (enginerest.Activity, error) {
	s.models.mu.Lock()
	activities, known := s.models.byDefinition[task.ProcessDefinitionID]
	s.models.mu.Unlock()
	if !known {
		var err error
		if activities, err = s.client.Activities(ctx, task.ProcessDefinitionID); err != nil {
			return enginerest.Activity{}, err
		}
		s.models.mu.Lock()
		s.models.byDefinition[task.ProcessDefinitionID] = activities
		s.models.mu.Unlock()
	}
	return activities[task.ActivityID], nil
}

// metNamelessProperty reports whether a fetch has locked tasks that it did not bring, because the engine could
// not send a property with no name. The engine does not always say so: it may give a bare 400, or end a long
// answer without a word at that task, which then lacks its properties.
func (p *poller) metNamelessProperty(next plan, tasks []*enginerest.Task, err error) bool {
	switch refusal := answer(err); {
	case len(tasks) > 0:
		return p.hasNamelessProperty(next, tasks[len(tasks)-1])
	case errors.Is(err, enginerest.ErrNamelessProperty):
		return true
	case refusal.Status != http.StatusBadRequest || refusal.Message != "":
		return false
	}
	ctx, cancel := context.WithTimeout(p.fetching, requestTimeout)
	defer cancel()
	locked, _ := p.client.Locked(ctx) // if this fails too, the fetch's own error stands
	return slices.ContainsFunc(locked, func(task enginerest.Task) bool { return p.hasNamelessProperty(next, &task) })
}

// hasNamelessProperty reads the model of a task that was fetched with its properties. A model that is found
// sound, or may not be read, is not asked for again.
func (p *poller) hasNamelessProperty(next plan, task *enginerest.Task) bool {
	key := [2]string{task.ProcessDefinitionID, task.ActivityID}
	f := next.feedOf(task)
	if f == nil || f.readsModel || p.inspected[key] || task.ProcessDefinitionID == "" {
		return false
	}
	ctx, cancel := context.WithTimeout(p.fetching, min(f.lock/3, requestTimeout))
	defer cancel()
	activity, err := p.activityOf(ctx, task)
	p.inspected[key] = !activity.NamelessProperty && (err == nil || !isPassing(err))
	return activity.NamelessProperty
}

package camunda

import (
	"context"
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

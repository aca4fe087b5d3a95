package camunda

import (
	"context"
	"maps"

	"github.com/retry/retry/internal/enginerest"
)

// Task is one external task, as a [Handler] sees it. Read its variables with [Var]. Several goroutines
// may read them at once.
type Task struct {
	// ID is the same for all attempts at the task.
	ID    string
	Topic string
	// Attempt is the policy's number for this attempt, from 1. After an operator's retry it is a place in
	// the schedule, as [retry.Policy.Resume] describes.
	Attempt  int
	Priority int64
	// Properties are the extension properties of the task in the model.
	Properties map[string]string

	BusinessKey          string
	TenantID             string
	ActivityID           string
	ActivityInstanceID   string
	ExecutionID          string
	ProcessInstanceID    string
	ProcessDefinitionID  string
	ProcessDefinitionKey string

	variables map[string]enginerest.Value
	dates     enginerest.DateFormat
	// load gets what a fetch leaves out. It is nil without an engine.
	load func(name string, value enginerest.Value) (enginerest.Value, error)
	// marker is nil without an engine too.
	marker *marker
}

// NewTask returns a task at its first attempt, for testing a handler without an engine. Its variables read
// as they would after passing through one. Set any fields that the handler needs.
func NewTask(variables Variables) (*Task, error) {
	encoded, err := encodeAll(variables)
	if err != nil {
		return nil, err
	}
	task := &Task{Attempt: 1, variables: map[string]enginerest.Value{}}
	maps.Copy(task.variables, encoded.Variables)
	maps.Copy(task.variables, encoded.LocalVariables)
	return task, nil
}

func fetchedTask(ctx context.Context, client *enginerest.Client, t *enginerest.Task, attempt int, p *marker) *Task {
	return &Task{
		ID: t.ID, Topic: t.Topic, Attempt: attempt, Priority: t.Priority, Properties: t.Properties,
		BusinessKey: t.BusinessKey, TenantID: t.TenantID,
		ActivityID: t.ActivityID, ActivityInstanceID: t.ActivityInstanceID, ExecutionID: t.ExecutionID,
		ProcessInstanceID: t.ProcessInstanceID, ProcessDefinitionID: t.ProcessDefinitionID, ProcessDefinitionKey: t.ProcessDefinitionKey,
		variables: t.Variables, dates: client.Dialect.Dates, marker: p,
		load: func(name string, value enginerest.Value) (enginerest.Value, error) {
			return load(ctx, client, t.ExecutionID, name, value)
		},
	}
}

package camunda

import (
	"context"
	"crypto/rand"
	"maps"
	"time"

	"github.com/retry/retry/internal/enginerest"
	"github.com/retry/retry/internal/logattrs"
)

// Task is one external task, as a [Handler] sees it. Read its variables with [Var]. Several goroutines
// may read them at once.
type Task struct {
	// ID is the same for all attempts at the task.
	ID    string
	Topic string
	// Attempt is the policy's number for this attempt, from 1. After an operator's retry it is a place in
	// the schedule, as [retry.Policy.Resume] describes.
	Attempt int
	// RetriesLeft is the most retries that can follow this attempt, so 0 on the last. For a policy that does
	// not count attempts, it is [math.MaxInt].
	RetriesLeft int
	// PreviousError is the message of the task's last failure, if it had one.
	PreviousError string
	// Created is when the process reached the task. It is zero on engines before Camunda 7.21.
	Created  time.Time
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
	// VersionTag is that of the process definition.
	VersionTag string

	variables map[string]enginerest.Value
	dates     enginerest.DateFormat
	// load gets what a fetch leaves out. It is nil without an engine.
	load func(name string, value enginerest.Value) (enginerest.Value, error)
	// marker is nil without an engine too.
	marker *marker
}

// NewTask returns a task at its first attempt, with an ID of its own, for a handler's test or [Worker.Try]. Its
// variables read as they would after passing through an engine. Set any further fields that the handler needs.
func NewTask(variables Variables) (*Task, error) {
	encoded, err := encodeAll(variables)
	if err != nil {
		return nil, err
	}
	task := &Task{ID: rand.Text(), Attempt: 1, RetriesLeft: defaultAttempts - 1, Created: time.Now(), variables: map[string]enginerest.Value{}}
	maps.Copy(task.variables, encoded.Variables)
	maps.Copy(task.variables, encoded.LocalVariables)
	return task, nil
}

func fetchedTask(client *enginerest.Client, t *enginerest.Task, m *marker) *Task {
	created, _ := time.Parse(enginerest.DateLayout, t.CreateTime)
	return &Task{
		ID: t.ID, Topic: t.Topic, PreviousError: t.ErrorMessage, Created: created, Priority: t.Priority, Properties: t.Properties,
		BusinessKey: t.BusinessKey, TenantID: t.TenantID, VersionTag: t.VersionTag,
		ActivityID: t.ActivityID, ActivityInstanceID: t.ActivityInstanceID, ExecutionID: t.ExecutionID,
		ProcessInstanceID: t.ProcessInstanceID, ProcessDefinitionID: t.ProcessDefinitionID, ProcessDefinitionKey: t.ProcessDefinitionKey,
		variables: t.Variables, dates: client.Dialect.Dates, marker: m,
	}
}

// attemptContext carries an attempt to [TaskFrom], and names its task for listeners.Log.
type attemptContext struct {
	context.Context
	delivery  *delivery
	execution *execution
}

type executionKey struct{}

func (c attemptContext) Value(key any) any {
	switch key {
	case executionKey{}:
		return c.execution
	case logattrs.Key{}:
		return c.delivery
	}
	return c.Context.Value(key)
}

func executionFrom(ctx context.Context) *execution {
	e, _ := ctx.Value(executionKey{}).(*execution)
	return e
}

// TaskFrom returns the task of the context that a worker gave to a handler, a middleware or a listener, or of one
// derived from that. For any other context it returns nil.
func TaskFrom(ctx context.Context) *Task {
	if e := executionFrom(ctx); e != nil {
		return e.task
	}
	return nil
}

package camundatest

import (
	"context"
	"fmt"
	"net/http"
	"time"
)

// DateLayout is how the REST API writes a time.
const DateLayout = "2006-01-02T15:04:05.000-0700"

// Value is a variable as the REST API writes it.
type Value struct {
	Type  string         `json:"type,omitempty"`
	Value any            `json:"value"`
	Info  map[string]any `json:"valueInfo,omitempty"`
}

// StartInstance starts the process with this key, and returns the instance's id. A variable is a [Value],
// or a plain value whose type the engine infers from its JSON.
func (e *Engine) StartInstance(ctx context.Context, key string, variables map[string]any) (string, error) {
	values := map[string]Value{}
	for name, variable := range variables {
		value, ok := variable.(Value)
		if !ok {
			value = Value{Value: variable}
		}
		values[name] = value
	}
	var instance struct{ ID string }
	err := e.Call(ctx, http.MethodPost, "/process-definition/key/"+key+"/start", map[string]any{"variables": values}, &instance)
	return instance.ID, err
}

// Ending is where an instance came to rest: at an end event, or with an incident.
type Ending struct {
	EndEvent string // the id of the last end event
	Incident *Incident
}

// Incident is an open incident. Details is set for that of an external task.
type Incident struct {
	Message    string `json:"incidentMessage"`
	Type       string `json:"incidentType"`
	ActivityID string `json:"activityId"`
	TaskID     string `json:"configuration"`
	Details    Text   `json:"-"`
}

// Await waits until the instance has ended or has an incident.
func (e *Engine) Await(ctx context.Context, instance string) (Ending, error) {
	for {
		ending, atRest, err := e.ending(ctx, instance)
		if atRest || err != nil {
			return ending, err
		}
		select {
		case <-ctx.Done():
			return Ending{}, fmt.Errorf("camundatest: instance %s is still running: %w", instance, ctx.Err())
		case <-time.After(50 * time.Millisecond):
		}
	}
}

func (e *Engine) ending(ctx context.Context, instance string) (ending Ending, atRest bool, err error) {
	incidents, err := e.Incidents(ctx, instance)
	if err != nil {
		return Ending{}, false, err
	}
	if len(incidents) > 0 {
		return Ending{Incident: &incidents[0]}, true, nil
	}
	history, err := get[struct{ EndTime string }](ctx, e, "/history/process-instance/"+instance)
	if err != nil || history.EndTime == "" {
		return Ending{}, false, err
	}
	events, err := get[[]struct{ ActivityID string }](ctx, e,
		"/history/activity-instance?activityType=noneEndEvent&sortBy=occurrence&sortOrder=desc&processInstanceId="+instance)
	if len(events) > 0 {
		ending.EndEvent = events[0].ActivityID
	}
	return ending, true, err
}

// Incidents returns the instance's open incidents.
func (e *Engine) Incidents(ctx context.Context, instance string) ([]Incident, error) {
	incidents, err := get[[]Incident](ctx, e, "/incident?processInstanceId="+instance)
	for i := 0; i < len(incidents) && err == nil; i++ {
		if incidents[i].Type == "failedExternalTask" {
			incidents[i].Details, err = get[Text](ctx, e, "/external-task/"+incidents[i].TaskID+"/errorDetails")
		}
	}
	return incidents, err
}

// Variable is a variable in an instance's history. Objects are left serialized.
type Variable struct {
	Value
	Name string `json:"name"`
	// Scope is the id of the instance for a process variable, and of an activity instance for a local one.
	Scope string `json:"activityInstanceId"`
}

// History returns the last value of each variable that the instance has had, in any scope.
func (e *Engine) History(ctx context.Context, instance string) ([]Variable, error) {
	return get[[]Variable](ctx, e, "/history/variable-instance?deserializeValues=false&processInstanceId="+instance)
}

// Variables returns the process variables of an instance, which may have ended.
func (e *Engine) Variables(ctx context.Context, instance string) (map[string]Value, error) {
	history, err := e.History(ctx, instance)
	values := map[string]Value{}
	for _, variable := range history {
		if variable.Scope == instance {
			values[variable.Name] = variable.Value
		}
	}
	return values, err
}

// Task is an open external task.
type Task struct {
	ID           string
	ExecutionID  string
	WorkerID     string
	Retries      *int
	ErrorMessage string
	// LockExpirationTime is also when a retry falls due. It is empty once a task is unlocked.
	LockExpirationTime string
}

// Tasks returns the instance's open external tasks.
func (e *Engine) Tasks(ctx context.Context, instance string) ([]Task, error) {
	return get[[]Task](ctx, e, "/external-task?processInstanceId="+instance)
}

// SetRetries is an operator's retry.
func (e *Engine) SetRetries(ctx context.Context, task string, retries int) error {
	return e.Call(ctx, http.MethodPut, "/external-task/"+task+"/retries", map[string]int{"retries": retries}, nil)
}

// Count returns the size of a collection, such as "/external-task" with the query "topicName=charge".
func (e *Engine) Count(ctx context.Context, collection, query string) (int, error) {
	answer, err := get[struct{ Count int }](ctx, e, collection+"/count?"+query)
	return answer.Count, err
}

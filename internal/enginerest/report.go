package enginerest

import (
	"context"
	"net/http"
	"net/url"
	"time"
)

// Report is the end of an attempt: a completion, unless Failure or BPMNError is set.
type Report struct {
	*Failure
	*BPMNError
	Variables      map[string]Value `json:"variables,omitempty"`
	LocalVariables map[string]Value `json:"localVariables,omitempty"`
	// Message is that of the failure or the BPMN error.
	Message string `json:"errorMessage,omitzero"`
}

// Failure with no retries is an incident.
type Failure struct {
	Details string `json:"errorDetails"`
	Retries int    `json:"retries"`
	Timeout int64  `json:"retryTimeout"`
}

// BPMNError takes no local variables.
type BPMNError struct {
	Code string `json:"errorCode"`
}

// Report ends an attempt.
func (c *Client) Report(ctx context.Context, id string, report Report) error {
	action := "/complete"
	switch {
	case report.Failure != nil:
		action = "/failure"
	case report.BPMNError != nil:
		action = "/bpmnError"
	}
	return c.write(ctx, func() error {
		return c.call(ctx, http.MethodPost, taskPath(id)+action, struct {
			Report
			WorkerID string `json:"workerId"`
		}{report, c.WorkerID}, nil)
	}, &report.Variables, &report.LocalVariables)
}

// SetLocal sets a local variable of an execution at once, apart from any report.
func (c *Client) SetLocal(ctx context.Context, execution, name string, value Value) error {
	return c.call(ctx, http.MethodPut, "/execution/"+url.PathEscape(execution)+"/localVariables/"+url.PathEscape(name), value, nil)
}

// Renew makes this worker's lock last for d from now, even if it has expired, provided that no other
// worker has fetched the task since.
func (c *Client) Renew(ctx context.Context, id string, d time.Duration) error {
	// The lock request alone would also take a task that another worker has failed, or that was unlocked.
	err := c.call(ctx, http.MethodPost, taskPath(id)+"/extendLock", map[string]any{"workerId": c.WorkerID, "newDuration": Milliseconds(d)}, nil)
	if KindOf(err) == Expired {
		return c.lock(ctx, id, Milliseconds(d))
	}
	return err
}

func (c *Client) lock(ctx context.Context, id string, milliseconds int64) error {
	return c.call(ctx, http.MethodPost, taskPath(id)+"/lock", map[string]any{"workerId": c.WorkerID, "lockDuration": milliseconds}, nil)
}

// RaiseIncident takes a task's retries away. Unlike a failure, that evaluates none of the model's error
// definitions, carries no message, and checks no owner.
func (c *Client) RaiseIncident(ctx context.Context, id string) error {
	return c.call(ctx, http.MethodPut, taskPath(id)+"/retries", map[string]int{"retries": 0}, nil)
}

// Annotate writes text on a task's open incident.
func (c *Client) Annotate(ctx context.Context, id, text string) error {
	var incidents []struct{ ID string }
	err := c.call(ctx, http.MethodGet, "/incident?maxResults=1&incidentType=failedExternalTask&configuration="+url.QueryEscape(id), nil, &incidents)
	if err != nil || len(incidents) == 0 {
		return err
	}
	return c.call(ctx, http.MethodPut, "/incident/"+url.PathEscape(incidents[0].ID)+"/annotation", map[string]string{"annotation": text}, nil)
}

// Release unlocks a task if it is this worker's. The engine itself would unlock anyone's.
func (c *Client) Release(ctx context.Context, id string) error {
	task, err := c.Lookup(ctx, id)
	if err == nil && task.WorkerID == c.WorkerID {
		err = c.call(ctx, http.MethodPost, taskPath(id)+"/unlock", nil, nil)
	}
	if KindOf(err) == Gone {
		return nil
	}
	return err
}

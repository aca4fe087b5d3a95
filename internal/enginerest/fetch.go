package enginerest

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"time"
)

// Topic says which tasks to fetch, and what of them.
type Topic struct {
	Name                string         `json:"topicName"`
	LockDuration        int64          `json:"lockDuration"`
	Variables           []string       `json:"variables,omitzero"` // nil means all, and empty none
	LocalVariables      bool           `json:"localVariables,omitzero"`
	ExtensionProperties bool           `json:"includeExtensionProperties"`
	BusinessKey         string         `json:"businessKey,omitzero"`
	DefinitionIDs       []string       `json:"processDefinitionIdIn,omitzero"`
	DefinitionKeys      []string       `json:"processDefinitionKeyIn,omitzero"`
	VersionTag          string         `json:"processDefinitionVersionTag,omitzero"`
	Tenants             []string       `json:"tenantIdIn,omitzero"`
	WithoutTenant       bool           `json:"withoutTenantId,omitzero"`
	ProcessVariables    map[string]any `json:"processVariables,omitzero"`
}

// Task is an external task.
type Task struct {
	ID                   string            `json:"id"`
	Topic                string            `json:"topicName"`
	WorkerID             string            `json:"workerId"`
	LockExpirationTime   string            `json:"lockExpirationTime"`
	Retries              *int              `json:"retries"` // nil before the first failure
	ErrorMessage         string            `json:"errorMessage"`
	CreateTime           string            `json:"createTime"` // from Camunda 7.21
	VersionTag           string            `json:"processDefinitionVersionTag"`
	Priority             int64             `json:"priority"`
	BusinessKey          string            `json:"businessKey"`
	TenantID             string            `json:"tenantId"`
	ActivityID           string            `json:"activityId"`
	ActivityInstanceID   string            `json:"activityInstanceId"`
	ExecutionID          string            `json:"executionId"`
	ProcessInstanceID    string            `json:"processInstanceId"`
	ProcessDefinitionID  string            `json:"processDefinitionId"`
	ProcessDefinitionKey string            `json:"processDefinitionKey"`
	Variables            map[string]Value  `json:"variables"`
	Properties           map[string]string `json:"extensionProperties"`
}

// Value is a variable. With no Type, the engine infers one from the JSON.
type Value struct {
	Type  string          `json:"type,omitzero"`
	Value json.RawMessage `json:"value"`
	Info  ValueInfo       `json:"valueInfo,omitzero"`
}

// ValueInfo is what a File, an Object or a transient variable has beside its value.
type ValueInfo struct {
	Transient  bool   `json:"transient,omitzero"`
	ObjectType string `json:"objectTypeName,omitzero"`
	Format     string `json:"serializationDataFormat,omitzero"`
	FileName   string `json:"filename,omitzero"`
	MIMEType   string `json:"mimeType,omitzero"`
	Encoding   string `json:"encoding,omitzero"`
}

// DateLayout is the form of a date on a default engine. A [Dialect] translates it for any other.
const DateLayout = "2006-01-02T15:04:05.000-0700"

// Fetch is a request for tasks.
type Fetch struct {
	MaxTasks    int     `json:"maxTasks"`
	UsePriority bool    `json:"usePriority,omitzero"`
	Topics      []Topic `json:"topics"`
}

// Fetch locks tasks, and waits up to wait for the first.
func (c *Client) Fetch(ctx context.Context, fetch Fetch, wait time.Duration) ([]*Task, error) {
	return c.fetch(ctx, c.WorkerID, fetch, wait)
}

// Nudge makes the engine run the queries of its waiting fetches again, which it does whenever one more
// starts to wait. It uses another id, because an engine can be set to cancel a worker's older fetch.
func (c *Client) Nudge(ctx context.Context) error {
	_, err := c.fetch(ctx, c.WorkerID+"-nudge", Fetch{Topics: []Topic{}}, 100*time.Millisecond)
	return err
}

func (c *Client) fetch(ctx context.Context, worker string, fetch Fetch, wait time.Duration) (tasks []*Task, err error) {
	err = c.call(ctx, http.MethodPost, "/external-task/fetchAndLock", struct {
		Fetch
		WorkerID string `json:"workerId"`
		Wait     int64  `json:"asyncResponseTimeout"`
	}{fetch, worker, Milliseconds(wait)}, &tasks)
	if err != nil {
		return nil, err
	}
	if len(tasks) > fetch.MaxTasks || slices.ContainsFunc(tasks, func(t *Task) bool { return t == nil || t.ID == "" }) {
		return nil, &Error{Status: http.StatusOK, Message: "the answer is not the list of tasks that was asked for"}
	}
	for _, task := range tasks {
		c.normalizeDates(task)
	}
	return tasks, nil
}

func (c *Client) normalizeDates(task *Task) {
	c.Dialect.Normalize(&task.LockExpirationTime)
	c.Dialect.Normalize(&task.CreateTime)
}

// Lookup returns a task as the engine has it now, without variables and properties.
func (c *Client) Lookup(ctx context.Context, id string) (*Task, error) {
	var task Task
	err := c.call(ctx, http.MethodGet, taskPath(id), nil, &task)
	c.normalizeDates(&task)
	return &task, err
}

// Locked returns the tasks of a worker whose lock has not expired. They include those that wait for a retry.
func (c *Client) Locked(ctx context.Context) (tasks []Task, err error) {
	err = c.call(ctx, http.MethodGet, "/external-task?locked=true&workerId="+url.QueryEscape(c.WorkerID), nil, &tasks)
	return tasks, err
}

// Deserialized returns a Java object as plain JSON. An execution's id, unlike an instance's, finds
// the variable in the nearest scope.
func (c *Client) Deserialized(ctx context.Context, execution, name string) (json.RawMessage, error) {
	var value Value
	err := c.call(ctx, http.MethodGet, variablePath(execution, name), nil, &value)
	return value.Value, err
}

// Content returns the content of a File variable.
func (c *Client) Content(ctx context.Context, execution, name string) ([]byte, error) {
	return c.exchange(ctx, http.MethodGet, variablePath(execution, name)+"/data", nil, http.StatusOK)
}

func taskPath(id string) string { return "/external-task/" + url.PathEscape(id) }

func variablePath(execution, name string) string {
	return "/process-instance/" + url.PathEscape(execution) + "/variables/" + url.PathEscape(name)
}

// Milliseconds rounds up, so that no wait is cut short.
func Milliseconds(d time.Duration) int64 {
	if d%time.Millisecond > 0 {
		return d.Milliseconds() + 1
	}
	return d.Milliseconds()
}

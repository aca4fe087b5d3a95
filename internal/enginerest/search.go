package enginerest

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
)

// SearchPage is how many tasks one call of [Client.Search] looks at.
const SearchPage = 500

// Search returns the available tasks that pass the topic's filters, among a page of its tasks, and whether
// another page follows. It locks nothing.
//
// It is for filters that a fetch gets wrong. A fetch takes a whole number for an Integer and matches no
// other type, and it takes a version tag for a LIKE pattern, whose escapes differ between databases.
func (c *Client) Search(ctx context.Context, topic Topic, byPriority bool, offset int) (tasks []*Task, more bool, err error) {
	query := map[string]any{"topicName": topic.Name, "notLocked": true, "withRetriesLeft": true, "active": true}
	if byPriority {
		query["sorting"] = []map[string]string{{"sortBy": "taskPriority", "sortOrder": "desc"}, {"sortBy": "id", "sortOrder": "asc"}}
	}
	page := fmt.Sprintf("?firstResult=%d&maxResults=%d", offset, SearchPage)
	if err := c.call(ctx, http.MethodPost, "/external-task"+page, query, &tasks); err != nil {
		return nil, false, err
	}
	more = len(tasks) == SearchPage
	tasks = slices.DeleteFunc(tasks, func(t *Task) bool { return t == nil || !topic.selects(t) })
	if len(tasks) > 0 && topic.ProcessVariables != nil {
		tasks, err = c.withAnyVariable(ctx, tasks, topic.ProcessVariables)
	}
	return tasks, more, err
}

// selects applies the filters that a task's own fields answer.
func (topic Topic) selects(t *Task) bool {
	in := func(allowed []string, value string) bool { return allowed == nil || slices.Contains(allowed, value) }
	is := func(wanted, value string) bool { return wanted == "" || wanted == value }
	return in(topic.DefinitionIDs, t.ProcessDefinitionID) && in(topic.DefinitionKeys, t.ProcessDefinitionKey) &&
		in(topic.Tenants, t.TenantID) && (!topic.WithoutTenant || t.TenantID == "") &&
		is(topic.BusinessKey, t.BusinessKey) && is(topic.VersionTag, t.VersionTag)
}

// withAnyVariable keeps the tasks whose instance has one of the values. This query compares numbers of any type.
func (c *Client) withAnyVariable(ctx context.Context, tasks []*Task, values map[string]any) ([]*Task, error) {
	matches := map[string]bool{}
	for _, t := range tasks {
		matches[t.ProcessInstanceID] = false
	}
	instances := slices.Collect(maps.Keys(matches))
	for name, value := range values {
		var found []struct{ ProcessInstanceID string }
		err := c.call(ctx, http.MethodPost, fmt.Sprint("/variable-instance?deserializeValues=false&maxResults=", SearchPage), map[string]any{
			"variableScopeIdIn": instances,
			"variableValues":    []map[string]any{{"name": name, "operator": "eq", "value": value}},
		}, &found)
		if err != nil {
			return nil, err
		}
		for _, variable := range found {
			matches[variable.ProcessInstanceID] = true
		}
	}
	return slices.DeleteFunc(tasks, func(t *Task) bool { return !matches[t.ProcessInstanceID] }), nil
}

// Take locks a task that [Client.Search] found, and returns it as a fetch would, but for its properties.
// It returns nil if another worker was faster.
func (c *Client) Take(ctx context.Context, topic Topic, id string) (*Task, error) {
	task, err := c.take(ctx, topic, id)
	if err == nil || !slices.Contains([]Kind{Taken, Gone, Conflict, Suspended}, KindOf(err)) {
		return task, err
	}
	return nil, nil
}

func (c *Client) take(ctx context.Context, topic Topic, id string) (*Task, error) {
	if err := c.lock(ctx, id, topic.LockDuration); err != nil {
		return nil, err
	}
	task, err := c.Lookup(ctx, id) // an attempt may have come and gone since the search
	if err != nil {
		return nil, err
	}
	if task.Retries != nil && *task.Retries <= 0 {
		return nil, c.Release(ctx, id)
	}
	path := "/process-instance/" + url.PathEscape(task.ExecutionID) + "/variables"
	if topic.LocalVariables {
		path = "/execution/" + url.PathEscape(task.ExecutionID) + "/localVariables"
	}
	if err := c.call(ctx, http.MethodGet, path+"?deserializeValues=false", nil, &task.Variables); err != nil {
		return nil, err
	}
	topic.Narrow(task.Variables)
	return task, nil
}

// Narrow deletes the variables that the topic does not ask for.
func (topic Topic) Narrow(variables map[string]Value) {
	if topic.Variables != nil {
		maps.DeleteFunc(variables, func(name string, _ Value) bool { return !slices.Contains(topic.Variables, name) })
	}
}

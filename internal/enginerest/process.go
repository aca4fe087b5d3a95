package enginerest

import (
	"context"
	"net/http"
	"net/url"
)

// Message is a message to correlate.
type Message struct {
	Name              string           `json:"messageName"`
	BusinessKey       string           `json:"businessKey,omitzero"`
	ProcessInstanceID string           `json:"processInstanceId,omitzero"`
	TenantID          string           `json:"tenantId,omitzero"`
	Keys              map[string]Value `json:"correlationKeys,omitempty"`
	LocalKeys         map[string]Value `json:"localCorrelationKeys,omitempty"`
	Variables         map[string]Value `json:"processVariables,omitempty"`
	LocalVariables    map[string]Value `json:"processVariablesLocal,omitempty"`
	All               bool             `json:"all,omitzero"`
}

// Correlate delivers a message.
func (c *Client) Correlate(ctx context.Context, m Message) error {
	return c.write(ctx, func() error { return c.call(ctx, http.MethodPost, "/message", m, nil) },
		&m.Keys, &m.LocalKeys, &m.Variables, &m.LocalVariables)
}

// Signal is a signal to broadcast.
type Signal struct {
	Name      string           `json:"name"`
	TenantID  string           `json:"tenantId,omitzero"`
	Variables map[string]Value `json:"variables,omitempty"`
}

// Signal delivers a signal to all that wait for it.
func (c *Client) Signal(ctx context.Context, s Signal) error {
	return c.write(ctx, func() error { return c.call(ctx, http.MethodPost, "/signal", s, nil) }, &s.Variables)
}

// Start is a request for an instance of the latest version of a process.
type Start struct {
	Key         string           `json:"-"`
	TenantID    string           `json:"-"`
	BusinessKey string           `json:"businessKey,omitzero"`
	Variables   map[string]Value `json:"variables,omitempty"`
}

// Start returns the new instance's id.
func (c *Client) Start(ctx context.Context, s Start) (string, error) {
	path := "/process-definition/key/" + url.PathEscape(s.Key)
	if s.TenantID != "" {
		path += "/tenant-id/" + url.PathEscape(s.TenantID)
	}
	var instance struct{ ID string }
	err := c.write(ctx, func() error { return c.call(ctx, http.MethodPost, path+"/start", s, &instance) }, &s.Variables)
	if err == nil && instance.ID == "" {
		return "", &Error{Status: http.StatusOK, Message: "the answer is not a process instance"}
	}
	return instance.ID, err
}

// SetVariables sets variables of a process instance in one transaction.
func (c *Client) SetVariables(ctx context.Context, instance string, variables map[string]Value) error {
	path := "/process-instance/" + url.PathEscape(instance) + "/variables"
	return c.write(ctx, func() error {
		return c.call(ctx, http.MethodPost, path, map[string]map[string]Value{"modifications": variables}, nil)
	}, &variables)
}

// SampleDate shows the Dialect a date from the engine, unless it has seen a good one. That of a deployment serves,
// if the user may see any. It fails only if the engine is unavailable or the credentials are wrong.
func (c *Client) SampleDate(ctx context.Context) error {
	if checked := c.Dialect.dateCheck.Load(); checked != nil && *checked == nil {
		return nil
	}
	var deployments []struct{ DeploymentTime string }
	if err := c.call(ctx, http.MethodGet, "/deployment?maxResults=1", nil, &deployments); err != nil {
		if kind := KindOf(err); kind == Unavailable || kind == Unauthorized {
			return err
		}
	}
	for _, deployment := range deployments {
		c.Dialect.Normalize(&deployment.DeploymentTime)
	}
	return nil
}

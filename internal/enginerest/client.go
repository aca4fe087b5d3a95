// Package enginerest speaks the part of the REST API of Camunda 7 and Operaton that a worker needs.
// It sends each request once, and says what kind of failure it met.
package enginerest

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
)

// Client acts as one worker.
type Client struct {
	HTTP     *http.Client
	BaseURL  string // with no secrets and no slash at the end
	WorkerID string
	Dialect  Dialect
	// Authorize adds credentials to a request. As a closure, it keeps them from being printed.
	Authorize func(*http.Request) error
}

// call sends in, if any, as JSON. It expects a JSON answer for out, and 204 if out is nil, so that
// a gateway's login page never passes for the engine's consent.
func (c *Client) call(ctx context.Context, method, path string, in, out any) error {
	want := http.StatusOK
	if out == nil {
		want = http.StatusNoContent
	}
	answer, err := c.exchange(ctx, method, path, in, want)
	if err != nil || out == nil {
		return err
	}
	if err := json.Unmarshal(answer, out); err != nil {
		return &Error{Status: want, Message: "the answer is not the engine's JSON"}
	}
	return nil
}

func (c *Client) exchange(ctx context.Context, method, path string, in any, want int) ([]byte, error) {
	var body io.Reader
	if in != nil {
		data, err := json.Marshal(in)
		if err != nil {
			return nil, err
		}
		body = bytes.NewReader(data)
	}
	req, err := http.NewRequestWithContext(ctx, method, c.BaseURL+path, body)
	if err != nil {
		return nil, err
	}
	if method != http.MethodGet {
		req.Header["Content-Type"] = []string{"application/json"}
	}
	if c.Authorize != nil {
		if err := c.Authorize(req); err != nil {
			return nil, &CredentialsError{Text: err.Error()}
		}
	}
	resp, err := c.HTTP.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	switch resp.StatusCode {
	case http.StatusNoContent:
		if want == http.StatusNoContent {
			return nil, nil
		}
	case want:
		answer, err := io.ReadAll(resp.Body)
		if err != nil {
			return nil, fmt.Errorf("reading the engine's answer: %w", err)
		}
		return answer, nil
	}
	return nil, readError(resp.StatusCode, resp.Body)
}

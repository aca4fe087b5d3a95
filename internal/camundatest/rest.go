package camundatest

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
)

// Call sends in as JSON to a path of the REST API, and reads the answer into out. Either may be nil.
// A number read into an interface is a [json.Number].
func (e *Engine) Call(ctx context.Context, method, path string, in, out any) error {
	var body bytes.Buffer
	if in != nil {
		if err := json.NewEncoder(&body).Encode(in); err != nil {
			return err
		}
	}
	return e.send(ctx, method, path, "application/json", &body, out)
}

// Deploy deploys a BPMN document.
func (e *Engine) Deploy(ctx context.Context, bpmn string) error {
	return e.DeployFor(ctx, "", bpmn)
}

// DeployFor deploys a BPMN document for a tenant.
func (e *Engine) DeployFor(ctx context.Context, tenant, bpmn string) error {
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	if tenant != "" {
		_ = form.WriteField("tenant-id", tenant) // a buffer takes all writes
	}
	file, _ := form.CreateFormFile("data", "model.bpmn")
	_, _ = io.WriteString(file, bpmn)
	_ = form.Close()
	return e.send(ctx, http.MethodPost, "/deployment/create", form.FormDataContentType(), &body, nil)
}

func (e *Engine) send(ctx context.Context, method, path, contentType string, body io.Reader, out any) error {
	req, err := http.NewRequestWithContext(ctx, method, e.URL+path, body)
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", contentType)
	if e.Password != "" {
		req.SetBasicAuth(User, e.Password)
	}
	resp, err := e.client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	switch {
	case err != nil:
		return err
	case resp.StatusCode >= http.StatusMultipleChoices:
		return fmt.Errorf("camundatest: %s %s: %s: %s", method, path, resp.Status, answer)
	case out == nil:
		return nil
	}
	if text, ok := out.(*Text); ok {
		*text = Text(answer)
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(answer))
	decoder.UseNumber()
	return decoder.Decode(out)
}

// Text receives an answer of [Engine.Call] that is not JSON.
type Text string

func get[T any](ctx context.Context, e *Engine, path string) (T, error) {
	var out T
	err := e.Call(ctx, http.MethodGet, path, nil, &out)
	return out, err
}

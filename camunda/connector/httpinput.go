package connector

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/retry/retry/camunda"
	"github.com/retry/retry/internal/exchange"
)

// methods leaves out TRACE, whose answer is the request with its credentials.
var methods = []string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}

type httpInput struct {
	URL               string         `json:"url"`
	Method            string         `json:"method"`
	Headers           map[string]any `json:"headers,omitempty"`
	Payload           any            `json:"payload,omitempty"`
	UseIdempotencyKey bool           `json:"useIdempotencyKey,omitempty"`
	// RequestConfig is Operaton's. To ignore it would change what a model does.
	RequestConfig any `json:"request-config,omitempty"`
}

func (in httpInput) request(ctx context.Context, taskID string) (*http.Request, error) {
	if in.RequestConfig != nil {
		return nil, badInput("request-config", errors.New("it is not supported; set timeouts in RETRY_CONFIG, and judge statusCode in the model"))
	}
	u, err := exchange.ParseURL(in.URL)
	switch {
	case err != nil:
		return nil, badInput("url", fmt.Errorf("it %w", err))
	case u.User != nil:
		return nil, badInput("url", errors.New("it holds a user name or a password; configure credentials in the worker"))
	}
	u.RawQuery = exchange.Escape(u.RawQuery)

	method := strings.ToUpper(strings.TrimSpace(in.Method))
	if !slices.Contains(methods, method) {
		return nil, badInput("method", fmt.Errorf("%.40q is none of %s", in.Method, strings.Join(methods, ", ")))
	}
	body, mediaType, err := payloadOf(in.Payload)
	if err == nil && len(body) > 0 && (method == http.MethodGet || method == http.MethodHead) {
		err = fmt.Errorf("a %s has none", method)
	}
	if err != nil {
		return nil, badInput("payload", err)
	}
	req, err := http.NewRequestWithContext(ctx, method, u.String(), bytes.NewReader(body))
	if err != nil {
		return nil, badInput("url", errors.New("it is not a well-formed URL"))
	}
	if req.Header, err = headerOf(in.Headers); err != nil {
		return nil, badInput("headers", err)
	}
	if mediaType != "" && req.Header.Get("Content-Type") == "" {
		req.Header.Set("Content-Type", mediaType)
	}
	if _, key := exchange.Key(req.Header); in.UseIdempotencyKey && key == "" {
		req.Header.Set(exchange.KeyHeader, taskID)
	}
	return req, nil
}

func payloadOf(payload any) (body []byte, mediaType string, err error) {
	switch payload := payload.(type) {
	case nil:
		return nil, "", nil
	case string:
		return []byte(payload), "", nil
	case []byte:
		return payload, "", nil
	case camunda.File:
		return payload.Content, payload.MIMEType, nil
	case camunda.XML:
		return []byte(payload), "application/xml", nil
	case camunda.Object:
		return payloadOf(payload.Value)
	case json.RawMessage:
		return payload, "application/json", nil
	}
	body, err = json.Marshal(payload)
	return body, "application/json", err
}

func headerOf(entries map[string]any) (http.Header, error) {
	header := http.Header{}
	for name, entry := range entries {
		name = http.CanonicalHeaderKey(strings.TrimSpace(name))
		switch {
		case !exchange.IsToken(name):
			return nil, fmt.Errorf("%.40q is not a header's name", name)
		case name == "Host":
			return nil, errors.New("a Host could reach a service that is not allowed; put the host in the url")
		case name == "Accept-Encoding":
			continue // net/http sets it, and decompresses only then
		}
		values, isList := entry.([]any)
		if !isList {
			values = []any{entry}
		}
		for _, value := range values {
			if err := addValue(header, name, value); err != nil {
				return nil, fmt.Errorf("the value of %s %w", name, err)
			}
		}
	}
	return header, nil
}

func addValue(header http.Header, name string, value any) error {
	switch value.(type) {
	case nil:
		return nil
	case string, bool, json.Number:
		text := strings.TrimSpace(fmt.Sprint(value))
		if !exchange.IsFieldValue(text) {
			return errors.New("holds a line break or another control character")
		}
		if text != "" {
			header.Add(name, text)
		}
		return nil
	}
	return errors.New("is not text, a number or a Boolean")
}

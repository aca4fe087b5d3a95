package connector

import "github.com/retry/retry/camunda"

// HTTPHandler returns the handler that RegisterHTTP subscribes.
func HTTPHandler(options ...HTTPOption) (camunda.Handler, error) {
	c, err := newHTTPConnector(options)
	if err != nil {
		return nil, err
	}
	return Handler(c.call)
}

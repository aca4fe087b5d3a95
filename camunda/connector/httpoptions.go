package connector

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/retry/retry/camunda"
	"github.com/retry/retry/internal/exchange"
)

const (
	defaultTimeout         = 30 * time.Second
	defaultMaxResponseSize = 10 << 20
)

// An HTTPOption configures [RegisterHTTP], which returns an error for a value
// that makes no sense.
type HTTPOption func(*httpConnector) error

// AllowOrigins adds origins, such as "https://rates.example.com", that models
// may call. Scheme, host and port must all match.
func AllowOrigins(origins ...string) HTTPOption {
	return func(c *httpConnector) error {
		for i, text := range origins {
			origin, err := parseOrigin(text)
			if err != nil {
				return fmt.Errorf("allowed origin %d %w", i+1, err)
			}
			c.allowed[origin] = true
		}
		return nil
	}
}

// WithCredentials has authorize add credentials to the headers of each request
// for origin, and of no other. It suits tokens that expire. Its error is a
// failure for the policy to retry, unless it is marked permanent.
func WithCredentials(origin string, authorize func(*http.Request) error) HTTPOption {
	return func(c *httpConnector) error {
		origin, err := parseOrigin(origin)
		switch {
		case err != nil:
			return fmt.Errorf("the origin of some credentials %w", err)
		case authorize == nil:
			return fmt.Errorf("the function that authorizes requests to %s is nil", origin)
		}
		c.credentials[origin] = append(c.credentials[origin], authorize)
		return nil
	}
}

// WithHeader sends a secret header, such as an API key, to origin alone. White
// space around the value, such as a file's last newline, is dropped.
func WithHeader(origin, name, value string) HTTPOption {
	name, value = strings.TrimSpace(name), strings.TrimSpace(value)
	if !exchange.IsToken(name) || value == "" || !exchange.IsFieldValue(value) {
		return invalid("a secret header's name or value is empty, or holds a character that a header cannot")
	}
	return WithCredentials(origin, func(req *http.Request) error {
		req.Header.Set(name, value)
		return nil
	})
}

// WithBearerToken sends a token to origin alone.
func WithBearerToken(origin, token string) HTTPOption {
	if token = strings.TrimSpace(token); token == "" {
		return invalid("the bearer token is empty")
	}
	return WithHeader(origin, "Authorization", "Bearer "+token)
}

// WithBasicAuth sends a user name and a password to origin alone.
func WithBasicAuth(origin, user, password string) HTTPOption {
	if strings.Contains(user, ":") {
		return invalid("a user name for basic authentication cannot hold a colon")
	}
	return WithCredentials(origin, func(req *http.Request) error {
		req.SetBasicAuth(user, password)
		return nil
	})
}

// WithHTTPClient sends through a copy of client, say for mutual TLS. Its
// CheckRedirect can only refuse more redirects, and a feign.Transport in it
// makes a single attempt.
func WithHTTPClient(client *http.Client) HTTPOption {
	if client == nil {
		return invalid("the HTTP client is nil")
	}
	return func(c *httpConnector) error {
		c.client = *client
		return nil
	}
}

// WithTimeout sets the time that an attempt may take where the policy sets
// none. The default is 30 seconds.
func WithTimeout(d time.Duration) HTTPOption {
	if d <= 0 {
		return invalid(fmt.Sprintf("the timeout is %v, and must be positive", d))
	}
	return func(c *httpConnector) error {
		c.timeout = d
		return nil
	}
}

// WithMaxResponseSize sets the most bytes, after decompression, that a
// response's body may have. More is an incident. The default is 10 MiB.
func WithMaxResponseSize(bytes int64) HTTPOption {
	if bytes <= 0 {
		return invalid(fmt.Sprintf("the maximum response size is %d, and must be positive", bytes))
	}
	return func(c *httpConnector) error {
		c.maxResponseSize = bytes
		return nil
	}
}

// WithTopicOptions configures the subscription, say with camunda.WithTopicPolicy.
func WithTopicOptions(options ...camunda.TopicOption) HTTPOption {
	return func(c *httpConnector) error {
		c.topicOptions = append(c.topicOptions, options...)
		return nil
	}
}

func invalid(why string) HTTPOption { return func(*httpConnector) error { return errors.New(why) } }

func parseOrigin(text string) (string, error) {
	u, err := exchange.ParseURL(text)
	switch {
	case err != nil:
		return "", err
	case u.User != nil, u.Path != "" && u.Path != "/", u.RawQuery != "", u.Fragment != "":
		return "", fmt.Errorf("is more than a scheme, a host and a port; write %s", exchange.Origin(u))
	case strings.Contains(u.Host, "*"):
		return "", errors.New("has a wildcard; list each origin")
	}
	return exchange.Origin(u), nil
}

func newHTTPConnector(options []HTTPOption) (*httpConnector, error) {
	c := &httpConnector{
		allowed:         map[string]bool{},
		credentials:     map[string][]func(*http.Request) error{},
		timeout:         defaultTimeout,
		maxResponseSize: defaultMaxResponseSize,
	}
	for _, option := range options {
		if err := option(c); err != nil {
			return nil, err
		}
	}
	if len(c.allowed) == 0 {
		return nil, errors.New("no origin is allowed; URLs come from process variables, so list those that may be called with connector.AllowOrigins")
	}
	for origin := range c.credentials {
		if !c.allowed[origin] {
			return nil, fmt.Errorf("there are credentials for %s, which is not an allowed origin", origin)
		}
	}
	c.client.Transport = cmp.Or(c.client.Transport, http.RoundTripper(pooled))
	return c, nil
}

// pooled keeps a connection for each of a default worker's slots, where
// http.DefaultTransport keeps two.
var pooled = &http.Transport{
	Proxy:               http.ProxyFromEnvironment,
	DialContext:         (&net.Dialer{Timeout: defaultTimeout}).DialContext,
	TLSHandshakeTimeout: 10 * time.Second,
	ForceAttemptHTTP2:   true,
	MaxIdleConnsPerHost: 64,
	IdleConnTimeout:     90 * time.Second,
}

package connector

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/exchange"
)

// A gate decides, for each hop of one request, whether it may go and with which credentials.
type gate struct {
	connector *httpConnector
	ctx       context.Context // the attempt's, without the tracking of its request
	header    http.Header     // as the model gave it
	secrets   secrets
}

// admit checks req's origin, and gives req the model's headers and that origin's credentials.
func (g *gate) admit(req *http.Request) error {
	origin := exchange.Origin(req.URL)
	if !g.connector.allowed[origin] {
		return retry.Permanent(fmt.Errorf("the origin %s is not allowed; the worker can list it in connector.AllowOrigins", origin))
	}
	signed := req.Clone(g.ctx)
	signed.Header = g.header.Clone()
	for _, authorize := range g.connector.credentials[origin] {
		if err := authorize(signed); err != nil {
			return &credentialsError{origin, exchange.Auxiliary(err)}
		}
	}
	req.Header = signed.Header
	for name, values := range signed.Header {
		if !slices.Equal(values, g.header[name]) {
			g.secrets.add(values)
		}
	}
	return nil
}

// redirect is the client's CheckRedirect. The client has copied the first hop's
// headers to req, credentials included, and admit replaces them all.
func (g *gate) redirect(req *http.Request, via []*http.Request) error {
	previous := via[len(via)-1]
	if req.Method != previous.Method {
		if req.Response.StatusCode != http.StatusSeeOther {
			// A GET in place of the write would report success for what was never done.
			return http.ErrUseLastResponse
		}
		g.header.Del("Content-Type")
	}
	if exchange.Origin(req.URL) != exchange.Origin(previous.URL) {
		g.header.Del("Authorization")
		g.header.Del("Cookie")
	}
	if err := g.admit(req); err != nil {
		return fmt.Errorf("redirected: %w", err)
	}
	return exchange.CheckRedirect(g.connector.client.CheckRedirect, req, via)
}

type credentialsError struct {
	origin string
	cause  error
}

func (e *credentialsError) Error() string {
	return fmt.Sprintf("getting the credentials for %s: %v", e.origin, e.cause)
}

func (e *credentialsError) Unwrap() error { return e.cause }

// secrets are the credentials that a request carried, which a service may echo.
type secrets []string

// shortestSecret keeps a value such as a tenant's number from blotting out a
// response's ordinary text.
const shortestSecret = 8

func (s *secrets) add(values []string) {
	for _, value := range values {
		if scheme, token, found := strings.Cut(value, " "); found && exchange.IsToken(scheme) && len(token) >= shortestSecret {
			value = token // which may be echoed without its "Bearer"
		}
		if len(value) >= shortestSecret {
			*s = append(*s, value)
		}
	}
}

func (s secrets) redact(text string) string {
	for _, secret := range s {
		text = strings.ReplaceAll(text, secret, "[redacted]")
	}
	return text
}

package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/retry/retry/camunda"
	"github.com/retry/retry/camunda/connector"
)

// secret returns a variable of the environment without the line end that a file of secrets leaves on it.
func secret(variable string) string { return strings.TrimRight(os.Getenv(variable), "\r\n") }

func engineCredentials() ([]camunda.Option, error) {
	user, password, token := strings.TrimSpace(secret("CAMUNDA_USER")), secret("CAMUNDA_PASSWORD"), secret("CAMUNDA_TOKEN")
	switch {
	case (user == "") != (password == ""):
		return nil, errors.New("retry: set both CAMUNDA_USER and CAMUNDA_PASSWORD, or neither")
	case user != "" && token != "":
		return nil, errors.New("retry: set CAMUNDA_USER or CAMUNDA_TOKEN, and not both")
	case user != "":
		return []camunda.Option{camunda.WithBasicAuth(user, password)}, nil
	case token != "":
		return []camunda.Option{camunda.WithBearerToken(token)}, nil
	}
	return nil, nil
}

// A credentialKind is a flag that gives credentials to an origin.
type credentialKind struct {
	flag, form, help string
	// option gets the parts of the flag's value, with the secret in place of the variable's name.
	option func(parts []string) (connector.HTTPOption, error)
}

var credentialKinds = []credentialKind{
	{"bearer", "ORIGIN=VARIABLE", "send the variable to the origin as a bearer token", func(parts []string) (connector.HTTPOption, error) {
		return connector.WithBearerToken(parts[0], parts[1]), nil
	}},
	{"basic", "ORIGIN=VARIABLE", "send the variable, which holds user:password, to the origin", func(parts []string) (connector.HTTPOption, error) {
		user, password, found := strings.Cut(parts[1], ":")
		if !found {
			return nil, errors.New("retry: -basic: the variable must hold user:password")
		}
		return connector.WithBasicAuth(parts[0], user, password), nil
	}},
	{"header", "ORIGIN=HEADER=VARIABLE", "send the variable to the origin in a header", func(parts []string) (connector.HTTPOption, error) {
		return connector.WithHeader(parts[0], parts[1], parts[2]), nil
	}},
}

// An originCredential is one use of such a flag.
type originCredential struct {
	kind credentialKind
	text string
}

// option never quotes the flag's value in its error, as that may hold the secret itself by mistake.
func (c originCredential) option() (connector.HTTPOption, error) {
	parts := strings.Split(c.text, "=")
	if len(parts) != strings.Count(c.kind.form, "=")+1 {
		return nil, fmt.Errorf("retry: write -%s %s, with the name of a variable in the environment", c.kind.flag, c.kind.form)
	}
	last := len(parts) - 1
	if parts[last] = secret(strings.TrimSpace(parts[last])); parts[last] == "" {
		return nil, fmt.Errorf("retry: a variable named with -%s is empty or not set; give its name, with no $ before it", c.kind.flag)
	}
	return c.kind.option(parts)
}

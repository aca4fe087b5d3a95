package camunda

import (
	"context"
	"errors"
	"net/http"
	"strings"
)

// login is a kind of credentials, which decides how long a 401 is waited out.
type login int

const (
	fixedLogin      login = iota // a token that never changes, or none
	passwordLogin                // refused for a while if anyone's wrong password has locked the user out
	refreshingLogin              // refused until its source has a new token
)

// WithBasicAuth sends a user name and a password with each request.
func WithBasicAuth(user, password string) Option {
	return func(w *Worker) {
		w.login = passwordLogin
		w.client.Authorize = func(r *http.Request) error {
			r.SetBasicAuth(user, password)
			return nil
		}
	}
}

// WithBearerToken sends a token with each request. White space around it, such as a file's last newline, is dropped.
func WithBearerToken(token string) Option {
	return func(w *Worker) {
		header, err := bearer(token)
		if err != nil {
			w.invalid(err)
		}
		w.login = fixedLogin
		w.client.Authorize = func(r *http.Request) error {
			r.Header.Set("Authorization", header)
			return nil
		}
	}
}

// WithTokenSource sends a bearer token that can change. Each request calls source, and several may do so at once,
// so it should keep its token until that is about to expire, as an oauth2.TokenSource does. While it fails, the
// worker waits as it would for the engine, and loses no result.
func WithTokenSource(source func(context.Context) (string, error)) Option {
	return func(w *Worker) {
		if source == nil {
			w.invalid(errors.New("WithTokenSource needs a function"))
		}
		w.login = refreshingLogin
		w.client.Authorize = func(r *http.Request) error {
			return isolate(func() error {
				token, err := source(r.Context())
				if err != nil {
					return err
				}
				header, err := bearer(token)
				r.Header.Set("Authorization", header)
				return err
			})
		}
	}
}

func bearer(token string) (header string, err error) {
	token = strings.TrimSpace(token)
	if token == "" || strings.ContainsFunc(token, func(r rune) bool { return r < ' ' || r > '~' }) {
		return "", errors.New("the bearer token is empty, or has a character that no header can hold")
	}
	return "Bearer " + token, nil
}

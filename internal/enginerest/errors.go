package enginerest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
)

// Error is an answer other than the one expected.
type Error struct {
	Status int `json:"-"`
	// Type is the name of the engine's exception. It is empty if something else answered.
	Type    string `json:"type"`
	Message string `json:"message"`
	Code    int    `json:"code"`
}

// ErrNamelessProperty is the answer to a fetch that asks for the properties of a task which has one with no name.
// The tasks are locked all the same. Late in a long answer, the engine instead ends the list at that task.
var ErrNamelessProperty = &Error{Status: http.StatusBadRequest, Message: "a model has a camunda:property with no name"}

// CredentialsError says that a request was not sent, for want of credentials. It keeps only the text of
// the cause, whose marks, such as Permanent, are not about the request.
type CredentialsError struct{ Text string }

func (e *CredentialsError) Error() string { return "getting a token: " + e.Text }

// The engine's codes for errors of its database.
const (
	codeOptimisticLocking = 1
	codeDeadlock          = 10000
	CodeTooLong           = 10002
)

// className matches the name of a Java exception, which a model's own code may have thrown.
var className = regexp.MustCompile(`^[A-Z][\w$]*$`)

// readError drops a body that is not the engine's, since a gateway's page may echo credentials.
func readError(status int, body io.Reader) *Error {
	e := &Error{Status: status}
	data, _ := io.ReadAll(io.LimitReader(body, 1<<20))
	if status == http.StatusBadRequest && bytes.HasPrefix(data, []byte("Null key for a Map")) {
		return ErrNamelessProperty
	}
	if json.Unmarshal(data, e) != nil || !className.MatchString(e.Type) {
		return &Error{Status: status}
	}
	return e
}

func (e *Error) Error() string {
	text := fmt.Sprintf("HTTP %d %s", e.Status, http.StatusText(e.Status))
	if e.Message != "" {
		text += ": " + e.Message
	}
	return text
}

// Kind says what a failed request means.
type Kind int

// The status alone does not tell these apart.
const (
	Unavailable  Kind = iota // the engine was not reached, or is stopping or busy
	Misdirected              // something answered, but not as the REST API does
	Unauthorized             // the credentials were not accepted
	Forbidden                // a gateway or a missing permission turned the request away, which may pass
	Conflict                 // another transaction was faster
	Storage                  // the database failed, which may or may not pass
	Gone                     // the task does not exist, or something that it leads to does not
	Taken                    // the task is no longer this worker's
	Expired                  // the lock has run out, and nobody has taken the task
	Suspended                // the process instance is suspended
	Refused                  // the request itself is wrong
)

// KindOf classifies an error from a [Client].
func KindOf(err error) Kind {
	var e *Error
	if !errors.As(err, &e) {
		return Unavailable
	}
	says := func(fragment string) bool { return strings.Contains(e.Message, fragment) }
	switch {
	case e.Status == http.StatusUnauthorized:
		return Unauthorized
	case e.Status > http.StatusNotImplemented, e.Status == http.StatusRequestTimeout, e.Status == http.StatusTooManyRequests:
		return Unavailable
	case e.Status == http.StatusForbidden:
		return Forbidden
	case e.Type == "":
		return foreignKind(e.Status)
	case e.Code == codeOptimisticLocking, e.Code == codeDeadlock, e.Type == "OptimisticLockingException":
		return Conflict
	case e.Status == http.StatusNotFound && says("does not exist"):
		return Gone
	case e.Status == http.StatusNotFound, e.Status == http.StatusMethodNotAllowed, says("No process engine available"):
		return Misdirected
	case e.Status == http.StatusBadRequest && says("It is locked by worker"):
		return Taken
	case says("Cannot extend a lock that expired"):
		return Expired
	case says("ENGINE-03043 ExternalTask"):
		return Suspended
	case says("server has to handle too many requests"), says("rejected due to shutdown"),
		e.Type == "CannotCreateTransactionException": // the database is down
		return Unavailable
	case e.Type == "ProcessEnginePersistenceException" && e.Code != CodeTooLong, e.Type == "TransactionSystemException":
		return Storage
	}
	return Refused
}

// foreignKind classifies an answer from a gateway, or from a server that is not an engine.
func foreignKind(status int) Kind {
	switch {
	case status >= http.StatusInternalServerError:
		return Unavailable
	case status < http.StatusBadRequest, status == http.StatusNotFound, status == http.StatusMethodNotAllowed:
		return Misdirected
	case status == http.StatusRequestEntityTooLarge:
		return Refused
	}
	return Forbidden
}

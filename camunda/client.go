package camunda

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/retry/retry/internal/enginerest"
)

// ErrNoReceiver is in the error of [Client.Correlate] if nothing waits for the message. The engine does not keep
// messages, so a policy may retry this until an instance has reached its receiving step.
var ErrNoReceiver = errors.New("nothing waits for the message")

// Client drives processes from outside: it correlates messages, sends signals, starts instances and sets variables.
// It is safe for concurrent use.
//
// None of these is safe to do twice. So a Client sends a request again, for a few seconds, only if the engine cannot
// have acted on it. If it may have, the error holds [ErrUnsafeToResend]. A request may take 30 seconds, unless its
// context has a deadline.
type Client struct{ rest *enginerest.Client }

// NewClient returns a client for a program that has no [Worker]. It takes what [NewWorker] takes, and uses the
// options for credentials, the HTTP client and the date format.
func NewClient(baseURL string, options ...Option) (*Client, error) {
	w, err := NewWorker(baseURL, options...)
	if err != nil {
		return nil, err
	}
	return w.Client(), nil
}

// Client returns a client with the worker's URL, credentials and date format. The worker need not be running.
func (w *Worker) Client() *Client { return &Client{rest: &w.client} }

// Message is a BPMN message. It goes to a receiver that matches all the fields which are set.
type Message struct {
	// Name is that of the message in the model. It is required.
	Name string
	// BusinessKey selects an instance, or becomes that of an instance which the message starts.
	BusinessKey       string
	ProcessInstanceID string
	TenantID          string
	// Keys are the values that the instance's variables must have, or with [Local] the receiving execution's.
	// The engine compares types too, so an Integer needs an int32.
	Keys Variables
	// Variables are set on delivery.
	Variables Variables
	// All delivers to each receiver that matches, which may be none. Otherwise there must be exactly one.
	All bool
}

// Correlate delivers a message, and returns once its receiver has run to its next wait state.
func (c *Client) Correlate(ctx context.Context, m Message) error {
	keys, keysErr := encodeAll(m.Keys)
	set, setErr := encodeAll(m.Variables)
	err := errors.Join(required("Name", m.Name), keysErr, setErr)
	if err == nil {
		err = c.send(ctx, func(ctx context.Context) error {
			return c.rest.Correlate(ctx, enginerest.Message{
				Name: m.Name, BusinessKey: m.BusinessKey, ProcessInstanceID: m.ProcessInstanceID, TenantID: m.TenantID, All: m.All,
				Keys: keys.Variables, LocalKeys: keys.LocalVariables, Variables: set.Variables, LocalVariables: set.LocalVariables,
			})
		}, keys.Variables, keys.LocalVariables, set.Variables, set.LocalVariables)
	}
	// A later step may fail in the same words for a message of its own.
	if strings.Contains(answer(err).Message, "Cannot correlate message '"+m.Name+"': No process definition or execution matches") {
		err = ErrNoReceiver
	}
	return failed("correlating message", m.Name, err)
}

// Signal is a BPMN signal.
type Signal struct {
	// Name is that of the signal in the model. It is required.
	Name string
	// TenantID, if set, limits the signal to one tenant.
	TenantID string
	// Variables are set in each instance that receives it.
	Variables Variables
}

// Signal delivers a signal to all that wait for it, which may be none.
func (c *Client) Signal(ctx context.Context, s Signal) error {
	set, err := encodeGlobal(s.Variables)
	if err = errors.Join(required("Name", s.Name), err); err == nil {
		err = c.send(ctx, func(ctx context.Context) error {
			return c.rest.Signal(ctx, enginerest.Signal{Name: s.Name, TenantID: s.TenantID, Variables: set})
		}, set)
	}
	return failed("sending signal", s.Name, err)
}

// Process says which process to start, and with what.
type Process struct {
	// Key is the id of the process in the model. It is required.
	Key string
	// TenantID is needed for a process that was deployed for a tenant.
	TenantID string
	// BusinessKey need not be unique: the engine starts another instance for the same one.
	BusinessKey string
	Variables   Variables
}

// StartProcess starts the latest version of a process, and returns the instance's id once it has run to its first wait state.
func (c *Client) StartProcess(ctx context.Context, p Process) (instanceID string, err error) {
	set, err := encodeGlobal(p.Variables)
	if err = errors.Join(required("Key", p.Key), err); err == nil {
		err = c.send(ctx, func(ctx context.Context) (err error) {
			instanceID, err = c.rest.Start(ctx, enginerest.Start{Key: p.Key, TenantID: p.TenantID, BusinessKey: p.BusinessKey, Variables: set})
			return err
		}, set)
	}
	return instanceID, failed("starting process", p.Key, err)
}

// SetVariables sets variables of a running instance, all or none.
func (c *Client) SetVariables(ctx context.Context, instanceID string, variables Variables) error {
	set, err := encodeGlobal(variables)
	if err = errors.Join(required("instance's id", instanceID), err); err == nil {
		err = c.send(ctx, func(ctx context.Context) error { return c.rest.SetVariables(ctx, instanceID, set) }, set)
	}
	return failed("setting variables of instance", instanceID, err)
}

// encodeGlobal encodes variables for a request that has no local scope.
func encodeGlobal(variables Variables) (map[string]enginerest.Value, error) {
	encoded, err := encodeAll(variables)
	for name := range encoded.LocalVariables {
		return nil, &VariableError{Name: name, Err: errors.New("only a task's result or a message can set a Local variable")}
	}
	return encoded.Variables, err
}

func required(what, value string) error {
	if strings.TrimSpace(value) == "" {
		return fmt.Errorf("the %s is empty", what)
	}
	return nil
}

func failed(doing, name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("camunda: %s %q: %w", doing, name, err)
}

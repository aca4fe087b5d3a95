package tasks

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/argument"
	"github.com/retry/retry/internal/logattrs"
	"github.com/retry/retry/tasks/internal/payload"
)

type currentKey struct{}

// current is the context of one attempt.
type current struct {
	context.Context

	id        int64
	kind, key string
	attempt   int

	mu     sync.Mutex
	output *json.RawMessage // where SetResult writes
}

// ID returns the ID of the task whose handler was given ctx, or else 0. It is
// the same in every attempt.
func ID(ctx context.Context) int64 { return currentIn(ctx).id }

// Key returns the key of the task whose handler was given ctx. It is empty
// outside a handler, for a request without a key, and for a periodic task.
func Key(ctx context.Context) string {
	if key := currentIn(ctx).key; key != tickKey {
		return key
	}
	return ""
}

// Attempt returns the number of the attempt whose handler was given ctx,
// counting from 1, or else 0.
func Attempt(ctx context.Context) int { return currentIn(ctx).attempt }

// SetResult gives the task whose handler was given ctx a result, which is stored
// as JSON if this attempt succeeds, and shown as [Info.Result]. The last call
// counts.
//
// A value that does not encode or exceeds [MaxPayload] gives [ErrInvalid], and so
// does a context that is not a handler's. The error is [retry.Permanent], so a
// handler that returns it does not do its work again.
func SetResult[T any](ctx context.Context, result T) error {
	data, err := payload.Encode(&result)
	c := currentIn(ctx)
	switch {
	case c == &noAttempt:
		return retry.Permanent(invalidf("SetResult needs the context of a handler; in a test, use NewContext"))
	case err != nil:
		return retry.Permanent(invalidf("the result does not encode: %w", err))
	case len(data) > MaxPayload:
		return retry.Permanent(checkSize("result", data))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.output == nil {
		c.output = new(json.RawMessage)
	}
	*c.output = data
	return nil
}

// NewContext returns a context for calling a handler directly, in a test. [ID]
// and [Key] return those of task, [Attempt] returns task.Attempts+1, and
// [SetResult] sets task.Result.
func NewContext(ctx context.Context, task *Info) context.Context {
	argument.Given("tasks.NewContext", "task", task != nil)
	return &current{Context: ctx, id: task.ID, kind: task.Kind, key: task.Key, attempt: task.Attempts + 1, output: &task.Result}
}

// noAttempt stands for the attempt of a context that has none. It is never changed.
var noAttempt current

func currentIn(ctx context.Context) *current {
	if c, ok := ctx.Value(currentKey{}).(*current); ok {
		return c
	}
	return &noAttempt
}

func (c *current) Value(key any) any {
	switch key.(type) {
	case currentKey, logattrs.Key:
		return c
	default:
		return c.Context.Value(key)
	}
}

// LogAttrs names the task in the records of listeners.Log.
func (c *current) LogAttrs() []slog.Attr {
	return []slog.Attr{slog.String("kind", c.kind), slog.Int64("id", c.id)}
}

func (c *current) result() json.RawMessage {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.output == nil {
		return nil
	}
	return *c.output
}

// Snooze returns an error by which a handler asks to be called again after d.
// The task keeps its ID and its key, no attempt is used and no error recorded.
// Neither the policy's listeners nor its dependency hear of the call. The error is
// [retry.Permanent], so a policy inside the handler passes it on at once.
func Snooze(d time.Duration) error { return retry.Permanent(snoozeError(max(d, 0))) }

// Snoozed reports whether err is or wraps a [Snooze], and for how long.
func Snoozed(err error) (time.Duration, bool) {
	d, ok := errors.AsType[snoozeError](err)
	return time.Duration(d), ok
}

type snoozeError time.Duration

func (e snoozeError) Error() string { return fmt.Sprint("tasks: snoozed for ", time.Duration(e)) }

package camunda

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/panics"
)

// Handler does the work of one task; the package's overview says what its results mean. A panic is an
// ordinary failure.
//
// It should return soon after ctx ends, which happens on the policy's attempt timeout, or with the cause
// [ErrLockLost] or [ErrShutdown]. One that does not is abandoned after the grace period, and its result is dropped.
type Handler func(ctx context.Context, task *Task) (Variables, error)

// Middleware wraps a [Handler], to do something around each attempt. See [WithMiddleware].
type Middleware func(Handler) Handler

// AsyncHandler is a [Handler] that answers on a channel. The task keeps its slot and its lock until then.
// Once ctx has ended, the worker waits one more second for the answer, and then takes the work to have stopped.
type AsyncHandler func(ctx context.Context, task *Task) <-chan retry.Result[Variables]

const asyncGrace = time.Second

// errNoResult is in each error that stands in for a handler's own, so that nobody knows how far it got.
var errNoResult = errors.New("camunda: the handler gave no result")

var errNoAnswer = fmt.Errorf("%w: its channel is nil, or was closed without a result", errNoResult)

func (h AsyncHandler) await(ctx context.Context, task *Task) (Variables, error) {
	answer := h(ctx, task)
	if answer == nil {
		return nil, errNoAnswer
	}
	var late <-chan time.Time
	for done := ctx.Done(); ; {
		select {
		case result, ok := <-answer:
			if !ok {
				return nil, errNoAnswer
			}
			return result.Value, result.Err
		case <-done:
			done, late = nil, time.After(asyncGrace)
		case <-late:
			return nil, fmt.Errorf("%w: %w", errNoResult, context.Cause(ctx))
		}
	}
}

// start runs the handler in a goroutine of its own, which the worker can abandon.
func (h Handler) start(ctx context.Context, task *Task) <-chan retry.Result[Variables] {
	answer := make(chan retry.Result[Variables], 1)
	var variables Variables
	go panics.Guard(func() (err error) {
		variables, err = h(ctx, task)
		if err != nil && errors.As(err, new(*BPMNError)) && !retry.IsPermanent(err) {
			return retry.Permanent(err)
		}
		return err
	}, func(err error) { answer <- retry.Result[Variables]{Value: variables, Err: err} })
	return answer
}

// isolate runs other code of the user's, such as a listener, so that neither a panic nor runtime.Goexit ends the
// worker's goroutine.
func isolate(f func() error) error {
	done := make(chan error)
	go panics.Guard(f, func(err error) { done <- err })
	return <-done
}

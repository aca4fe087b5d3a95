// Package retrytest runs policies on a virtual clock, so that days of waiting
// take microseconds. [Run] plays one script, [Check] tests properties against
// many, and [NewClock] serves code that holds a policy of its own. [Simulate] and
// [CheckWeather] run thousands of concurrent calls against a failing service.
package retrytest

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/attempt"
	"github.com/retry/retry/listeners"
)

// Ceiling is the number of attempts at which [Run] stops a policy.
const Ceiling = 100_000

// ErrEndless is found in the error of a run that was stopped at the [Ceiling].
var ErrEndless = errors.New("retrytest: stopped at the attempt ceiling")

// A Reply is what one attempt does: it takes some time, and returns Err. One
// that outlasts the attempt timeout returns [context.DeadlineExceeded] instead.
type Reply struct {
	Err  error
	Took time.Duration
}

// A Script gives the reply to each attempt, counted from 1.
type Script func(number int) Reply

// Fail returns a script that fails n times with err, and then succeeds.
func Fail(err error, n int) Script {
	return func(number int) Reply {
		if number > n {
			return Reply{}
		}
		return Reply{Err: err}
	}
}

// FailForever returns a script that always fails with err.
func FailForever(err error) Script { return Fail(err, Ceiling) }

// Play returns a script that gives each of replies in turn, and then succeeds.
func Play(replies ...Reply) Script { return playThen(slices.Clone(replies), Reply{}) }

func playThen(replies []Reply, rest Reply) Script {
	return func(number int) Reply {
		if number > len(replies) {
			return rest
		}
		return replies[number-1]
	}
}

// Run calls policy's real Do on a virtual clock, with an operation that follows
// script. The policy's listeners and budget take part, and its dependency does not.
func Run(policy *retry.Policy, script Script) Trace {
	ctx, stop := context.WithCancelCause(context.Background())
	defer stop(nil)
	clk := NewClock()
	start := clk.Now()

	var trace Trace
	record := func(_ context.Context, e listeners.Event) {
		if e.DuringWait {
			return
		}
		last := &trace.Timeline[len(trace.Timeline)-1]
		last.Outcome, last.Delay = e.Outcome, e.Delay
		switch {
		case e.Outcome != attempt.Retrying:
		case len(trace.Timeline) == Ceiling:
			stop(ErrEndless)
		default:
			trace.Delays = append(trace.Delays, e.Delay)
		}
	}
	trace.Err = policy.WithDependency(nil).WithClock(clk).WithListener(record).Do(ctx, func(context.Context) error {
		reply := script(len(trace.Timeline) + 1)
		if timeout := policy.AttemptTimeout(); timeout > 0 && reply.Took >= timeout {
			reply = Reply{Err: context.DeadlineExceeded, Took: timeout}
		}
		trace.Timeline = append(trace.Timeline, Attempt{Reply: reply, Start: clk.Since(start)})
		clk.Sleep(reply.Took)
		return reply.Err
	})
	trace.Attempts, trace.Elapsed = len(trace.Timeline), clk.Since(start)
	if trace.endless() {
		last := trace.Timeline[Ceiling-1]
		trace.Elapsed = last.end()
	}
	return trace
}

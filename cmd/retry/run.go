package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"syscall"

	"github.com/retry/retry"
	"github.com/retry/retry/attempt"
	"github.com/retry/retry/listeners"
	"github.com/retry/retry/rules"
)

const runHelp = `Usage: retry run [flags] -- COMMAND [ARG...]

Runs COMMAND, with no shell between, until it succeeds or POLICY gives up, and
ends as its last attempt did. $RETRY_ATTEMPT is the attempt's number, from 1.

Every attempt gets the same input. Unless standard output is a terminal, only the
last attempt's output goes there, and that of the others to standard error.
Signals are passed on, and one that asks to stop also ends the retries.

An attempt that times out is killed with its children, and has status 124. A
command that cannot be found (127) or started (126) is not retried.
`

func run(args []string) int {
	flags := newFlags("run", runHelp)
	text := flags.String("policy", "attempts=3 delay=1s", "the `POLICY`")
	stream := flags.Bool("stream", false, "pass on every attempt's output as it is written")
	var retried statusFilter
	flags.Func("on", "retry only timeouts and these exit `statuses`, such as 1,64-78; '!2' excludes one (default any)", retried.add)
	if err := flags.Parse(args); err != nil {
		return flagStatus(err)
	}
	if flags.NArg() == 0 {
		return fail(statusUsage, errors.New("retry: run needs a command, as in: retry run -policy R3/PT1S -- make test"))
	}
	policy, err := retry.Parse(*text)
	if err != nil {
		return fail(statusUsage, err)
	}

	c := &command{
		args:    flags.Args(),
		inputs:  openInputs(flags.Args()),
		output:  newOutput(os.Stdout, os.Stderr, *stream),
		timeout: policy.AttemptTimeout(),
		tree:    newProcessTree(policy.AttemptTimeout() > 0),
	}
	if n, bounded := policy.MaxAttempts(); bounded {
		c.maxAttempts = n
	}
	// command.wait enforces the timeout. On the attempt's context it would look like
	// a stop signal, which is only passed on and kills nothing.
	err = c.retry(policy.WithAttemptTimeout(0).Only(rules.ErrorAs(retried.matches)))
	c.tree.close()

	if f := new(failure); errors.As(err, &f) {
		return f.exitStatus()
	}
	return 0
}

// retry runs the command under policy. Its error is or wraps the *failure that
// this process should end with.
func (c *command) retry(policy *retry.Policy) error {
	ctx := c.handleSignals()
	var result error
	ended := false
	_ = policy.WithListener(func(_ context.Context, e listeners.Event) {
		switch {
		case e.DuringWait:
			return
		case e.Outcome == attempt.Retrying:
			_ = c.output.release(os.Stderr)
		default:
			result, ended = outputResult(e.Err, c.output.release(os.Stdout)), true
		}
		c.report(e)
	}).Do(ctx, c.attempt)
	if !ended {
		return context.Cause(ctx)
	}
	return result
}

// outputResult is the last attempt's result, given how writing its output went.
func outputResult(result, writeErr error) error {
	switch {
	case errors.Is(writeErr, syscall.EPIPE) && result == nil:
		return killedBy(syscall.SIGPIPE) // as the command would have been
	case errors.Is(writeErr, syscall.EPIPE) || writeErr == nil:
		return result
	}
	fmt.Fprintln(os.Stderr, "retry:", writeErr)
	return broken(writeErr)
}

// report prints why an attempt failed and what follows. Like a shell, it says
// nothing if the reader of the output has left, as head does.
func (c *command) report(e listeners.Event) {
	var f *failure
	if !errors.As(e.Err, &f) || errors.Is(f.obstacle, errNoReader) {
		return
	}
	of, next := "", "giving up"
	if c.maxAttempts > 0 {
		of = " of " + strconv.Itoa(c.maxAttempts)
	}
	switch {
	case e.Outcome == attempt.Retrying:
		next = "retrying in " + brief(e.Delay)
	case e.Outcome == attempt.Canceled:
		next = "stopping as asked"
	case f.obstacle != nil && e.Number != c.maxAttempts:
		next = "not retrying, as " + f.obstacle.Error()
	case f.obstacle == nil && e.Outcome == attempt.Rejected:
		next = "not retrying that"
	}
	fmt.Fprintf(os.Stderr, "retry: attempt %d%s failed: %v; %s\n", e.Number, of, f, next)
}

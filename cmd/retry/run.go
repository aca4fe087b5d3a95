package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"unicode"

	"github.com/retry/retry"
	"github.com/retry/retry/attempt"
	"github.com/retry/retry/listeners"
	"github.com/retry/retry/rules"
)

const runHelp = `Usage: retry run [flags] -- COMMAND [ARG...]

Runs COMMAND, with no shell between, until it succeeds or POLICY gives up, and
exits with its last status. Piped input reaches every attempt whole. Signals are
passed on, and one that asks to stop also ends the retries.

An attempt that times out is killed with its children, and has status 124. A
command that cannot be found (127) or started (126) is not retried.
`

func run(args []string) int {
	flags := newFlags("run", runHelp)
	text := flags.String("policy", "attempts=3 delay=1s", "the `POLICY`")
	retried := map[int]bool{}
	flags.Func("on", "retry only these exit `statuses`, such as 1,75, and timeouts (default any)", func(list string) error {
		return addStatuses(retried, list)
	})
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
	if len(retried) > 0 {
		policy = policy.Only(rules.ErrorAs(func(f *failure) bool { return f.timedOut || retried[f.status] }))
	}

	in, err := openInput(os.Stdin)
	if err != nil {
		return fail(statusBroken, fmt.Errorf("retry: %w", err))
	}
	defer in.close()
	ctx, cmd := newCommand(flags.Args(), in, policy.AttemptTimeout())

	// The command keeps its own time, as a signal must not kill it like a timeout.
	endedByAttempt := false
	err = policy.WithAttemptTimeout(0).WithListener(
		listeners.OnFailure(reporter(policy)),
		func(_ context.Context, e listeners.Event) { endedByAttempt = !e.DuringWait },
	).Do(ctx, cmd.attempt)

	var stop stopSignal
	var last *failure
	switch {
	case err == nil:
		return 0
	case !endedByAttempt && errors.As(err, &stop):
		return statusSignal + int(stop)
	case errors.As(err, &last):
		return last.status
	}
	return statusBroken
}

func addStatuses(set map[int]bool, list string) error {
	words := strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ';' || unicode.IsSpace(r) })
	if len(words) == 0 {
		return errors.New("no status is given; write a list such as 1,75")
	}
	for _, word := range words {
		status, err := strconv.ParseUint(word, 10, 8)
		if err != nil || status == 0 {
			return fmt.Errorf("%q is not the status of a failure, from 1 to 255", word)
		}
		set[int(status)] = true
	}
	return nil
}

func reporter(policy *retry.Policy) listeners.Listener {
	of := ""
	if n, bounded := policy.MaxAttempts(); bounded {
		of = " of " + strconv.Itoa(n)
	}
	return func(_ context.Context, e listeners.Event) {
		next := "giving up"
		switch e.Outcome {
		case attempt.Retrying:
			next = "retrying in " + brief(e.Delay)
		case attempt.Rejected:
			next = "not retrying that"
		case attempt.Canceled:
			next = "stopping as asked"
		default:
		}
		fmt.Fprintf(os.Stderr, "retry: attempt %d%s failed: %v; %s\n", e.Number, of, e.Err, next)
	}
}

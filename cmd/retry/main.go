// Command retry explains retry policies, and runs commands under them.
//
//	retry explain 'attempts=5 delay=500ms multiplier=4 max-delay=20s'
//	retry run -policy R3/PT10S -- curl -fsS https://example.com
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
)

// A subcommand is what may follow "retry". Its run returns the exit status.
type subcommand struct {
	name, arguments, summary string
	run                      func(args []string) int
}

var subcommands = []subcommand{
	{"explain", "[flags] POLICY|CRON", "print a policy's waits, or a schedule's ticks", explain},
	{"run", "[flags] -- COMMAND [ARG...]", "run a command until it succeeds", run},
	{"simulate", "[flags] [WEATHER...]", "show how a policy fares when a service is unwell", simulate},
	{"connect", "-engine URL -allow ORIGINS [flags]", "serve http-connector to a Camunda 7 engine", connect},
}

const policyHelp = `
A POLICY has one of three forms:
  R3/PT5M          3 retries (4 attempts), 5 minutes apart; R/PT5M has no limit
  PT5M,PT10M,P1D   one retry for each wait
  name=value ...   settings, as in 'attempts=5 delay=500ms multiplier=4'
    attempts         a number or unlimited (3; unlimited beside max-elapsed)
    delay            the first wait (1s)
    multiplier       the growth of each wait (none)
    max-delay        the longest wait (none)
    jitter           none, full, equal, or a percentage such as 20% (none)
    max-elapsed      the latest start of an attempt (none)
    attempt-timeout  the time that an attempt may take (none)
`

// Exit statuses of retry's own. From 124 on, they are those of timeout(1).
const (
	statusFailed    = 1
	statusUsage     = 2
	statusTimeout   = 124
	statusBroken    = 125
	statusCannotRun = 126
	statusNotFound  = 127
	statusSignal    = 128 // plus the signal's number
)

func main() { os.Exit(dispatch(os.Args[1:])) }

func dispatch(args []string) int {
	if len(args) == 0 {
		printUsage(os.Stderr)
		return statusUsage
	}
	if slices.Contains([]string{"help", "-h", "-help", "--help"}, args[0]) {
		printUsage(os.Stdout)
		return 0
	}
	var names []string
	for _, c := range subcommands {
		if c.name == args[0] {
			return c.run(args[1:])
		}
		names = append(names, c.name)
	}
	return fail(statusUsage, fmt.Errorf("retry: unknown command %q; the commands are %s", args[0], strings.Join(names, ", ")))
}

func printUsage(out io.Writer) {
	w := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	_, _ = fmt.Fprintln(w, "Usage:")
	for _, c := range subcommands {
		_, _ = fmt.Fprintf(w, "  retry %s %s\t%s\n", c.name, c.arguments, c.summary)
	}
	_, _ = fmt.Fprintf(w, "\nAdd -h to a command for its flags.\n%s", policyHelp)
	_ = w.Flush()
}

func newFlags(name, help string) *flag.FlagSet {
	flags := flag.NewFlagSet("retry "+name, flag.ContinueOnError)
	flags.Usage = func() {
		fmt.Fprint(os.Stderr, help, "\nFlags:\n")
		flags.PrintDefaults()
		fmt.Fprintf(os.Stderr, "%s", policyHelp)
	}
	return flags
}

// parseInterleaved parses flags that may stand before, between or after the other
// words, and returns those.
func parseInterleaved(flags *flag.FlagSet, args []string) (words []string, err error) {
	for {
		if err := flags.Parse(args); err != nil || flags.NArg() == 0 {
			return words, err
		}
		words, args = append(words, flags.Arg(0)), flags.Args()[1:]
	}
}

// flagStatus is the exit status for an error that package flag has reported.
func flagStatus(err error) int {
	if errors.Is(err, flag.ErrHelp) {
		return 0
	}
	return statusUsage
}

func fail(status int, err error) int {
	fmt.Fprintln(os.Stderr, err)
	return status
}

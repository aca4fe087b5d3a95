package main

import (
	"flag"
	"strings"

	"github.com/retry/retry"
)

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

func sentence(policy *retry.Policy) string {
	text := policy.String()
	return strings.ToUpper(text[:1]) + text[1:] + "."
}

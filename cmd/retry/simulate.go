package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/simulation"
	"github.com/retry/retry/weather"
)

const simulateHelp = `Usage: retry simulate [flags] [WEATHER...]

Runs thousands of calls under a policy against a model of a service that is
unwell, on virtual time, without and with a retry.Dependency. With no WEATHER, it
runs them all.
`

const simulateLegend = `
Served is the share of the calls made during the trouble that succeed, and load the
attempts that each sends. Back is the time from its end until 9 in 10 succeed again.
`

// A comparison is one weather, without and with a dependency.
type comparison struct {
	weather.Weather
	without, with weather.Report
}

func simulate(args []string) int {
	flags := newFlags("simulate", simulateHelp)
	text := flags.String("policy", "attempts=4 delay=100ms multiplier=2 jitter=full attempt-timeout=1s", "the `POLICY` of every call")
	svgFile := flags.String("svg", "", "also draw demand, load and successes over time in `FILE`")
	seed := flags.Uint64("seed", 0, "the `number` that decides all that is random")
	names, err := parseInterleaved(flags, args)
	if err != nil {
		return flagStatus(err)
	}
	policy, err := retry.Parse(*text)
	if err != nil {
		return fail(statusUsage, err)
	}
	weathers, err := chooseWeathers(names)
	if err != nil {
		return fail(statusUsage, err)
	}

	protected := policy.WithDependency(retry.NewDependency("service"))
	var rows []comparison
	for _, w := range weathers {
		w.Seed = *seed
		rows = append(rows, comparison{w, simulation.Run(policy, w, simulation.AsGiven), simulation.Run(protected, w, simulation.AsGiven)})
	}
	if *svgFile != "" {
		err = os.WriteFile(*svgFile, []byte(drawWeathers(rows)), 0o666)
	}
	if err = errors.Join(err, printWeathers(policy, rows)); err != nil {
		return fail(statusFailed, fmt.Errorf("retry: %w", err))
	}
	return 0
}

func chooseWeathers(args []string) ([]weather.Weather, error) {
	var known []string
	for _, w := range weather.All() {
		known = append(known, w.Name)
	}
	names := strings.Fields(strings.ToLower(strings.ReplaceAll(strings.Join(args, " "), ",", " ")))
	if len(names) == 0 {
		return weather.All(), nil
	}
	var chosen []weather.Weather
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("retry: %q is no weather; they are %s, and a policy follows -policy", name, strings.Join(known, ", "))
		}
		chosen = append(chosen, weather.Named(name))
	}
	return chosen, nil
}

func printWeathers(policy *retry.Policy, rows []comparison) error {
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintf(w, "%s\n\n\tplain\t\t\tDependency\t\t\t\nweather\tserved\tload\tback\tserved\tload\tback\t\n", sentence(policy))
	notes := simulateLegend
	if slices.ContainsFunc(rows, func(c comparison) bool { return c.without.CutShort || c.with.CutShort }) {
		notes += "A ? marks a run that was stopped, as the policy makes too many attempts to simulate.\n"
	}
	if policy.AttemptTimeout() == 0 {
		notes += "The policy has no attempt-timeout, so an attempt that hangs is never retried or noticed.\n"
	}
	for _, c := range rows {
		_, _ = fmt.Fprintf(w, "%s\t%s\t%s\t%s\n", c.Name, cells(c.without), cells(c.with), c.Summary)
	}
	_, _ = fmt.Fprint(w, notes)
	return w.Flush()
}

func cells(r weather.Report) string {
	back := "never"
	switch {
	case r.CutShort:
		return "?\t?\t?"
	case r.Recovered:
		back = brief(r.Recovery)
	}
	return fmt.Sprintf("%5.1f%%\t%.2fx\t%s", 100*r.Served, r.Load, back)
}

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/retry/retry"
)

const explainHelp = `Usage: retry explain [flags] POLICY
       retry explain [flags] CRON

Prints what POLICY does in an outage, if every attempt fails at once, and points
out settings that have no effect. For a cron schedule such as '30 2 * * *', prints
how it is read, and its next ticks.
`

// maxPreview is the number of retries that explain looks ahead.
const maxPreview = 100_000

func explain(args []string) int {
	flags := newFlags("explain", explainHelp)
	asJSON := flags.Bool("json", false, "print JSON, with times in seconds")
	svgFile := flags.String("svg", "", "also draw the timeline in `FILE`")
	rows := flags.Int("n", 20, "list at most this many `retries` or ticks")
	from := flags.String("from", "", "list the ticks after this `TIME`, such as 2030-03-31 (default now)")

	words, err := parseInterleaved(flags, args) // a policy's words need no quotes
	if err != nil {
		return flagStatus(err)
	}
	if len(words) == 0 {
		return fail(statusUsage, errors.New("retry: explain needs a policy, as in: retry explain R3/PT5M"))
	}
	if *rows < 1 || *rows > maxPreview {
		return fail(statusUsage, fmt.Errorf("retry: -n is %d, and must be from 1 to %d", *rows, maxPreview))
	}
	text := strings.Join(words, " ")
	switch isCron := resemblesCron.MatchString(text); {
	case isCron && *svgFile != "":
		return fail(statusUsage, errors.New("retry: -svg draws a policy, and this is a cron schedule"))
	case isCron && slices.ContainsFunc(words, isExpandedStar):
		return fail(statusUsage, errors.New("retry: the shell has put the names of files in the place of *; put the schedule in quotes"))
	case isCron:
		return explainCron(text, *from, *rows, *asJSON)
	case *from != "":
		return fail(statusUsage, errors.New("retry: -from is for a cron schedule, and this is a policy"))
	}
	policy, err := retry.Parse(text)
	if err != nil {
		return fail(statusUsage, err)
	}

	e := newExplanation(policy, *rows)
	e.notes = idleSettings(text)
	if *svgFile != "" {
		err = os.WriteFile(*svgFile, []byte(e.svg()), 0o666)
	}
	if err == nil && *asJSON {
		err = e.printJSON()
	} else if err == nil {
		_, err = fmt.Print(e.table())
	}
	if err != nil {
		return fail(statusFailed, fmt.Errorf("retry: %w", err))
	}
	return 0
}

// isExpandedStar reports whether word is a file's name, and no number of a schedule.
func isExpandedStar(word string) bool {
	_, err := os.Lstat(word)
	return err == nil && strings.Trim(word, "0123456789") != ""
}

// An explanation is a policy's schedule, ready to be shown.
type explanation struct {
	retry.Preview
	sentence, verdict string
	notes             []string
}

func newExplanation(policy *retry.Policy, rows int) explanation {
	return explanation{
		Preview:  policy.Preview(rows),
		sentence: sentence(policy),
		verdict:  verdict(policy.Preview(maxPreview)),
	}
}

func sentence(policy *retry.Policy) string {
	text := policy.String()
	return strings.ToUpper(text[:1]) + text[1:] + "."
}

// verdict says how long an outage the policy survives.
func verdict(p retry.Preview) string {
	if len(p.Retries) == 0 {
		return "Nothing is retried."
	}
	last := p.Retries[len(p.Retries)-1]
	switch {
	case !p.Bounded:
		return "It never gives up."
	case p.More && last.Certain:
		return fmt.Sprintf("It goes on past attempt %d, which starts after %s.", last.Attempt, span(last.EarliestStart, last.LatestStart))
	case last.Certain:
		return fmt.Sprintf("The last attempt, number %d, starts after %s.", last.Attempt, span(last.EarliestStart, last.LatestStart))
	}
	certain := 1
	for _, r := range p.Retries {
		if r.Certain {
			certain = r.Attempt
		}
	}
	count := fmt.Sprintf("%d to %d", certain, last.Attempt)
	if p.More {
		count = fmt.Sprintf("%d or more", certain)
	}
	return fmt.Sprintf("The time limit ends it after %s attempts, as jitter decides.", count)
}

func (e explanation) printJSON() error {
	type row struct {
		Attempt       int     `json:"attempt"`
		ShortestWait  float64 `json:"shortest_wait_seconds"`
		LongestWait   float64 `json:"longest_wait_seconds"`
		EarliestStart float64 `json:"earliest_start_seconds"`
		LatestStart   float64 `json:"latest_start_seconds"`
		Certain       bool    `json:"certain"`
	}
	rows := make([]row, len(e.Retries))
	for i, r := range e.Retries {
		rows[i] = row{r.Attempt, r.ShortestWait.Seconds(), r.LongestWait.Seconds(), r.EarliestStart.Seconds(), r.LatestStart.Seconds(), r.Certain}
	}
	return printJSON(struct {
		Policy  string   `json:"policy"`
		Bounded bool     `json:"bounded"`
		Retries []row    `json:"retries"`
		More    bool     `json:"more"`
		Notes   []string `json:"notes,omitempty"`
	}{e.sentence, e.Bounded, rows, e.More, e.notes})
}

func printJSON(v any) error {
	out := json.NewEncoder(os.Stdout)
	out.SetIndent("", "  ")
	return out.Encode(v)
}

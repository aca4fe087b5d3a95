package tasks

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/errtext"
	"github.com/retry/retry/tasks/engine"
)

const (
	maxFailures   = 10
	maxMessage    = 2 << 10
	maxStack      = 8 << 10
	maxErrorGroup = 300
)

// addFailure counts a failed attempt, unless err is nil because none was made.
func addFailure(rec *engine.Record, err error, began time.Time, took time.Duration) engine.Stats {
	if err == nil {
		return engine.Stats{}
	}
	rec.Attempts++
	failure := engine.Failure{Attempt: rec.Attempts, At: began.UTC(), Message: messageOf(err), Stack: stackOf(err)}
	rec.Errors, rec.ErrorGroup = append(slices.Clip(rec.Errors), failure), errorGroup(failure.Message)
	if len(rec.Errors) > maxFailures {
		rec.Errors = slices.Delete(rec.Errors, 1, 2)
	}
	return engine.Stats{Failed: 1, Busy: took}
}

func messageOf(err error) string { return errtext.Storable(errtext.Message(err), maxMessage) }

// stackOf returns "" unless err is a panic.
func stackOf(err error) string {
	if panicked, ok := errors.AsType[*retry.PanicError](err); ok {
		return errtext.Storable(string(panicked.Stack), maxStack)
	}
	return ""
}

// particulars matches a status code, which tells causes apart and is kept as the
// first group, or else a mail address or a word with a digit in it.
var particulars = regexp.MustCompile(
	`((?i:\b(?:status|code|http|sqlstate)[ :=]+\d\w{0,4}\b)|\b[45]\d\d [A-Z][a-z])|[\w.+-]+@[\w.-]*\w|[\w-]*\d[\w-]*(?:[.:]\d\w*)*`)

// errorGroup returns the first line of a message without what differs from task
// to task. It is never empty, as an empty group in a filter selects every task.
func errorGroup(message string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(message), "\n")
	var group strings.Builder
	end := 0
	for _, match := range particulars.FindAllStringSubmatchIndex(line, maxErrorGroup) {
		if isStatus := match[2] >= 0; !isStatus {
			group.WriteString(line[end:match[0]])
			group.WriteByte('#')
			end = match[1]
		}
	}
	group.WriteString(line[end:])
	if group.Len() == 0 {
		return "(no message)"
	}
	return errtext.Storable(strings.TrimSpace(group.String()), maxErrorGroup)
}

// Package policytext reads the forms that retry.Parse describes. It is apart from
// that so that retry.Config and the retry command can work with single settings.
package policytext

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"github.com/retry/retry/backoff"
	"github.com/retry/retry/rules"
)

const maxText = 64 << 10

var errHotLoop = errors.New("unlimited attempts with no wait would spin; give a wait above zero, or a number of attempts")

// A Schedule is what a policy's text says.
type Schedule struct {
	Rule     rules.Rule
	Backoff  backoff.Backoff
	Settings *Settings // nil for the ISO 8601 forms
}

var (
	comment    = regexp.MustCompile(`(^|[\s\p{Z}\x{FEFF},;"'])#[^\r\n]*`)
	iniComment = regexp.MustCompile(`(?:^|[\r\n])[ \t\x{FEFF}]*(;[^\r\n]*\w)`)
)

// Parse reads a policy in any form.
func Parse(text string) (Schedule, error) {
	if err := CheckSize(len(text)); err != nil {
		return Schedule{}, err
	}
	bare := unquote(comment.ReplaceAllString(text, "$1"))
	if m := iniComment.FindStringSubmatch(bare); m != nil {
		return Schedule{}, badText(m[1], errors.New("a semicolon only separates settings; begin a comment with #"))
	}
	if strings.Contains(bare, "=") {
		pairs, err := splitPairs(bare)
		if err != nil {
			return Schedule{}, err
		}
		return FromPairs(pairs)
	}
	iso := strings.ToUpper(strings.Join(strings.FieldsFunc(bare, isBlank), ""))
	switch {
	case strings.HasPrefix(iso, "R"):
		return parseCycle(iso)
	case strings.HasPrefix(strings.TrimPrefix(iso, "-"), "P"):
		return parseList(iso)
	}
	return Schedule{}, badText(text, errors.New("not a policy; write one such as R3/PT5M, PT1M,PT10M or attempts=5 delay=500ms"))
}

// CheckSize refuses a policy of too many bytes.
func CheckSize(n int) error {
	if n > maxText {
		return fmt.Errorf("retry: the policy is %d bytes long; the most is 64 KiB", n)
	}
	return nil
}

// unquote removes blanks and one pair of quotes from around text.
func unquote(text string) string {
	text = strings.TrimFunc(text, isBlank)
	for _, pair := range [][2]string{{`"`, `"`}, {"'", "'"}, {"“", "”"}, {"‘", "’"}} {
		if rest, ok := strings.CutPrefix(text, pair[0]); ok {
			if inner, after, ok := strings.Cut(rest, pair[1]); ok && after == "" {
				return strings.TrimFunc(inner, isBlank)
			}
		}
	}
	return text
}

// isBlank takes in the byte order mark that editors put before a file's text.
func isBlank(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' }

// badText quotes the start of the part of a policy that is wrong.
func badText(part string, reason error) error {
	const most = 40
	if short := fmt.Sprintf("%.*s", most, part); len(short) < len(part) {
		part = short + "..."
	}
	return fmt.Errorf("retry: %q: %w", part, reason)
}

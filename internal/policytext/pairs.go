package policytext

import (
	"errors"
	"strings"
)

// A Pair is a setting's name and value, as they were written.
type Pair struct{ Name, Value string }

func (p Pair) String() string { return p.Name + "=" + p.Value }

// Join writes pairs as the text of a policy.
func Join(pairs []Pair) string {
	words := make([]string, len(pairs))
	for i, p := range pairs {
		words[i] = p.String()
	}
	return strings.Join(words, " ")
}

func isSeparator(r rune) bool { return isBlank(r) || r == ',' || r == ';' }

func splitPairs(text string) (pairs []Pair, err error) {
	// Between two equals signs stand a value and, as the last word, the next name.
	before, rest, _ := strings.Cut(text, "=")
	stray, name := cutLastWord(before)
	if stray != "" {
		return nil, badText(stray, errors.New("not a setting; write each as name=value, and no ISO 8601 policy beside them"))
	}
	for more := true; more; {
		var value, next string
		if value, rest, more = strings.Cut(rest, "="); more {
			value, next = cutLastWord(value)
		}
		pairs = append(pairs, Pair{unquote(name), unquote(strings.TrimRightFunc(value, isSeparator))})
		name = next
	}
	return pairs, nil
}

func cutLastWord(text string) (rest, word string) {
	text = strings.TrimRightFunc(text, isBlank)
	rest = strings.TrimRightFunc(text, func(r rune) bool { return !isSeparator(r) })
	return strings.TrimRightFunc(rest, isSeparator), text[len(rest):]
}

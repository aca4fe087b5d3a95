// Package errtext turns errors into text that is safe to log or store.
package errtext

import (
	"fmt"
	"strings"
)

// Message returns err's text, redacted.
func Message(err error) string { return Redact(fmt.Sprint(err)) }

// Details returns the type and text of each error in err, redacted, one below
// the other. An error that has more to say for %+v, such as a stack, says it.
// Only the first 100 errors are listed.
func Details(err error) string {
	var b strings.Builder
	left := 100
	var walk func(err error, indent string)
	walk = func(err error, indent string) {
		if err == nil || left == 0 {
			return
		}
		left--
		fmt.Fprintf(&b, "%s%T: %+v\n", indent, err, err)
		switch e := err.(type) { //nolint:errorlint // this is the walk
		case interface{ Unwrap() error }:
			walk(e.Unwrap(), indent)
		case interface{ Unwrap() []error }:
			for _, branch := range e.Unwrap() {
				walk(branch, indent+"  ")
			}
		}
	}
	walk(err, "")
	return Redact(strings.TrimSuffix(b.String(), "\n"))
}

// Storable returns text cut to about size bytes, without the NUL and the broken
// UTF-8 that PostgreSQL refuses.
func Storable(text string, size int) string {
	if len(text) > size {
		text = strings.ToValidUTF8(text[:size], "") + "…"
	}
	return strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", "\uFFFD"), "\uFFFD")
}

// Package errtext turns errors into text that is safe to log or store.
package errtext

import (
	"fmt"
	"regexp"
	"strings"
)

// A URL in quotes, as url.Error writes it, may hold spaces and escaped quotes.
var urls = regexp.MustCompile(`"[a-zA-Z][a-zA-Z0-9+.-]*://(?:[^"\\\n]|\\.)*"|://[^\s"]+`)

// Redact returns text with the user info, query and fragment of each URL in it
// removed.
func Redact(text string) string {
	if !strings.Contains(text, "://") {
		return text
	}
	return urls.ReplaceAllStringFunc(text, func(url string) string {
		// Punctuation at the end belongs to the sentence.
		bare := strings.TrimRight(url, `"'>),.:;`)
		scheme, rest, found := strings.Cut(bare, "://")
		if !found {
			return url
		}
		return scheme + "://" + withoutSecrets(rest) + url[len(bare):]
	})
}

// withoutSecrets works on a URL after its "://". It does not use url.Parse,
// because the URLs in errors are often those that failed to parse.
func withoutSecrets(url string) string {
	authority := url
	if i := strings.IndexAny(url, "/?#"); i >= 0 {
		authority = url[:i]
	}
	if at := strings.LastIndexByte(authority, '@'); at >= 0 {
		url = url[at+1:]
	} else if _, port, _ := strings.Cut(authority, ":"); strings.Trim(port, "0123456789") != "" && authority[0] != '[' {
		// What stands for a port is a password with an unescaped delimiter.
		url = url[strings.LastIndexByte(url, '@')+1:]
	}
	if i := strings.IndexAny(url, "?#"); i >= 0 {
		url = url[:i]
	}
	if outer, inner, nested := strings.Cut(url, "://"); nested {
		return outer + "://" + inner[strings.LastIndexByte(inner, '@')+1:]
	}
	return url
}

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

package errtext

import (
	"math/bits"
	"slices"
	"strings"
)

// Redact returns text with the user info, query and fragment of each URL in it
// removed. It takes time in proportion to the text.
func Redact(text string) string {
	if !strings.ContainsAny(text, "?#@") {
		return text
	}
	var b strings.Builder
	copied := 0
	for i := 0; i < len(text); i++ {
		start, end, found := urlAt(text, i)
		if !found {
			continue
		}
		// Punctuation at the end belongs to the sentence.
		url := strings.TrimRight(text[start:end], `'>),.:;`)
		b.WriteString(text[copied:start])
		b.WriteString(withoutSecrets(url))
		copied = start + len(url)
		i = end + backslashes(text[end:]) // the quote that closes a URL opens no other
	}
	return b.String() + text[copied:]
}

// urlAt finds the URL that the quote or the colon at text[i] introduces. The
// range starts at its host, or at its path if it has none.
func urlAt(text string, i int) (start, end int, found bool) {
	switch text[i] {
	case ':':
		if n := twoSlashes(text[i+1:]); n > 0 {
			start = i + 1 + n
			return start, start + bareLength(text[start:]), true
		}
		if strings.EqualFold(text[max(i-len(badLocation), 0):i], badLocation) {
			return i + 1, i + 1 + quotedLength(text[i+1:], 0), true
		}
	case '"':
		before := strings.TrimRight(text[:i], `\`)
		if n, isURL := quotedURLStart(before, text[i+1:]); isURL {
			start = i + 1 + n
			return start, start + quotedLength(text[start:], quoteDepth(i-len(before))), true
		}
	}
	return 0, 0, false
}

// badLocation comes before a URL that some releases of net/textproto do not quote.
const badLocation = "MIME header line: Location"

// urlIntroductions are the words after which net/http and net/url quote a URL,
// which may be relative: a redirect's Location, say.
var urlIntroductions = []string{"Location header ", "parse ", "Get ", "Head ", "Post ", "Put ", "Patch ", "Delete ", "Options "}

// quotedURLStart reports whether quoted begins with a URL, and returns the
// length of its scheme and slashes. before is the text that precedes the quote.
func quotedURLStart(before, quoted string) (n int, isURL bool) {
	rest := strings.TrimLeftFunc(quoted, func(r rune) bool {
		return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '+' || r == '.' || r == '-'
	})
	if word := quoted[:len(quoted)-len(rest)]; word != "" && strings.HasPrefix(rest, ":") {
		if slashes := twoSlashes(rest[1:]); slashes > 0 || strings.EqualFold(word, "Location") {
			return len(word) + 1 + slashes, true
		}
	}
	return twoSlashes(quoted), slices.ContainsFunc(urlIntroductions, func(words string) bool { return strings.HasSuffix(before, words) })
}

// twoSlashes returns the length of the "//" that begins text, which JSON may
// have escaped, or 0.
func twoSlashes(text string) int {
	n := 0
	for range 2 {
		if n += backslashes(text[n:]); !strings.HasPrefix(text[n:], "/") {
			return 0
		}
		n++
	}
	return n
}

func backslashes(text string) int { return len(text) - len(strings.TrimLeft(text, `\`)) }

// quoteDepth returns how often a quote was itself quoted, from the number of
// backslashes before it. Each quoting doubles them and adds one: 0, 1, 3, 7.
func quoteDepth(backslashes int) int { return bits.TrailingZeros(uint(backslashes) + 1) }

// quotedLength measures a URL inside quotes of the given depth. It may hold
// spaces and deeper quotes. One that is cut off ends with its line.
func quotedLength(text string, depth int) int {
	escapes := 0
	for i := range len(text) {
		switch c := text[i]; {
		case c == '\\':
			escapes++
			continue
		case c == '\n':
			return i
		case c == '"' && quoteDepth(escapes) <= depth:
			return i - (1<<quoteDepth(escapes) - 1)
		}
		escapes = 0
	}
	return len(text)
}

// bareLength measures a URL in running text, up to a quote or white space,
// escaped or not.
func bareLength(text string) int {
	for i := range len(text) {
		c := text[i]
		if c == '"' || c == ' ' || '\t' <= c && c <= '\r' || i > 0 && text[i-1] == '\\' && (c == 'n' || c == 'r' || c == 't') {
			return len(strings.TrimRight(text[:i], `\`))
		}
	}
	return len(text)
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
	} else if _, port, _ := strings.Cut(authority, ":"); strings.Trim(port, `0123456789\`) != "" && authority[0] != '[' {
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

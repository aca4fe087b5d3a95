package errtext_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/errtext"
)

func TestRedactKeepsAllButTheSecrets(t *testing.T) {
	for text, want := range map[string]string{
		"no URL? a@b":                                              "no URL? a@b",
		`Get "https://u:p@h/a?k=s#f": EOF`:                         `Get "https://h/a": EOF`,
		`Get "https://h/a?q=two words&k=s": EOF`:                   `Get "https://h/a": EOF`,
		`Get "https://h/a?q=\"x\"&k=s": EOF`:                       `Get "https://h/a": EOF`,
		"dial postgres://u:p@h:5432/db?password=s: refused":        "dial postgres://h:5432/db: refused",
		"see (http://h/a?k=s), or http://[::1]:80/@me.":            "see (http://h/a), or http://[::1]:80/@me.",
		"parse amqp://u:p/x?y@h/v":                                 "parse amqp://h/v",
		"http://u:p@ss@h/":                                         "http://h/",
		"http://a/,http://u:p@b/":                                  "http://a/,http://b/",
		`body "{\"a\":\"http://h/?k=s\",\"b\":1}" is bad`:          `body "{\"a\":\"http://h/\",\"b\":1}" is bad`,
		`"Get \"http://h/?q=\\\"x y\\\"&k=s\": EOF"`:               `"Get \"http://h/\": EOF"`,
		`body "see http://h/?a=1\u0026k=s\nfor more" ends`:         `body "see http://h/\nfor more" ends`,
		`{"a":"https:\/\/u:p@h:1\/a?k=s","b":"http:\/\/h:1\/@me"}`: `{"a":"https:\/\/h:1\/a","b":"http:\/\/h:1\/@me"}`,
		"cut \"http://h/?q=a b&k=s\nnext line":                     "cut \"http://h/\nnext line",
		`Post "/again?k=s": stopped`:                               `Post "/again": stopped`,
		`Location header "%zz?k=s": parse "//u:p@h/%zz?k=s": bad`:  `Location header "%zz": parse "//h/%zz": bad`,
		`MIME header line: "location: /\x00?k=s"`:                  `MIME header line: "location: /\x00"`,
		"MIME header line: location: /\x00 ?k=s\nnext":             "MIME header line: location: /\x00 \nnext",
		"MIME header line: Location: http://u:p@h/?k=s":            "MIME header line: Location: http://h/",
		`asked "why?" and "/?"`:                                    `asked "why?" and "/?"`,
		"://":                                                      "://",
	} {
		assert.Equal(t, want, errtext.Redact(text))
	}
}

// A redaction that reads on from each URL to the end of the text would take hours here.
func TestRedactReadsEachByteABoundedNumberOfTimes(t *testing.T) {
	for _, unit := range []string{`\"http://h/?k=SECRET\",`, `"http://h/?k=SECRET\`, `x://`, `\`, `parse "`, `:\`, `\"a`, "MIME header line: Location:"} {
		text := "http://h/ " + strings.Repeat(unit, 4<<20/len(unit))
		assert.False(t, strings.Contains(errtext.Redact(text), "SECRET"), unit) //nolint:testifylint // the text is huge
	}
}

func TestDetailsListTheChainAndAnyStack(t *testing.T) {
	panicked := retry.Catch(t.Context(), func(context.Context) error { panic("boom") })
	details := errtext.Details(fmt.Errorf("job: %w", errors.Join(io.EOF, panicked)))
	assert.Contains(t, details, "\n  *errors.errorString: EOF\n  *retry.PanicError: panic: boom\n")
	assert.Contains(t, details, "errtext_test.go")
}

func FuzzRedact(f *testing.F) {
	f.Add("ann", "a/b", "k=")
	f.Add("a@b", "a b", `q="x y"&k=`)
	f.Fuzz(func(t *testing.T, user, path, query string) {
		const secret = "hunter2"
		if strings.Contains(path, secret) {
			t.Skip()
		}
		u := url.URL{Scheme: "https", User: url.UserPassword(user, secret), Host: "example.com", Path: path, RawQuery: query + secret}
		message := errtext.Message(&url.Error{Op: "Get", URL: u.String(), Err: io.EOF})
		assert.NotContains(t, message, secret)
		assert.True(t, strings.HasSuffix(message, ": EOF"), message)
		quoted := errtext.Redact(fmt.Sprintf("%q", &url.Error{Op: "Get", URL: u.String(), Err: io.EOF}))
		assert.NotContains(t, quoted, secret)
		assert.True(t, strings.HasSuffix(quoted, `: EOF"`), quoted)
		errtext.Redact(query)
	})
}

func TestStorableTextIsShortAndValid(t *testing.T) {
	assert.Equal(t, "a\uFFFDb\uFFFD", errtext.Storable("a\x00b\xff", 10))
	assert.Equal(t, "é…", errtext.Storable("ééé", 3))
}

package exchange

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/retry/retry/internal/errtext"
)

// Origin returns u's scheme, host and port, spelled so that equal origins are
// equal strings: in lower case, and without the scheme's default port.
func Origin(u *url.URL) string {
	scheme, host := strings.ToLower(u.Scheme), strings.TrimSuffix(strings.ToLower(u.Host), ":")
	switch scheme {
	case "http":
		host = strings.TrimSuffix(host, ":80")
	case "https":
		host = strings.TrimSuffix(host, ":443")
	}
	return scheme + "://" + host
}

// Address returns what a message may say of u: no user info, query or fragment.
func Address(u *url.URL) string {
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path, RawPath: u.RawPath}).String()
}

// ParseURL reads an absolute http or https URL. Its errors never repeat text,
// which may hold secrets.
func ParseURL(text string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(text))
	switch {
	case err != nil:
		return nil, errors.New("is not a well-formed URL; check its port, and escape any space or % in it")
	case u.Scheme != "http" && u.Scheme != "https":
		return nil, errors.New("must start with http:// or https://")
	case u.Hostname() == "":
		return nil, errors.New("has no host")
	}
	return u, nil
}

// Escape escapes what a path or a query cannot hold, and leaves alone the
// delimiters and escapes that its author wrote.
func Escape(text string) string {
	var b strings.Builder
	for i, c := range []byte(text) {
		alphanumeric := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
		if alphanumeric || strings.IndexByte("-._~!$&'()*+,;=:@/?", c) >= 0 || c == '%' && startsWithHex(text[i+1:]) {
			b.WriteByte(c)
		} else {
			fmt.Fprintf(&b, "%%%02X", c)
		}
	}
	return b.String()
}

func startsWithHex(text string) bool {
	return len(text) >= 2 && strings.Trim(text[:2], "0123456789abcdefABCDEF") == ""
}

// Scrub returns an error of http.Client.Do, which quotes whole URLs, with only
// the [Address] of u in it.
func Scrub(err error, u *url.URL) error {
	var failed *url.Error
	if !errors.As(err, &failed) {
		return err
	}
	cause := failed.Err
	if strings.HasPrefix(cause.Error(), "failed to parse Location header") {
		cause = ErrBadLocation
	} else if text := errtext.Message(cause); text != cause.Error() && strings.HasPrefix(text, "net/http: HTTP/1.x transport connection broken: malformed") {
		cause = errors.New(text) // it quotes a header line, which may be a Location
	}
	return &url.Error{Op: failed.Op, URL: Address(u), Err: cause}
}

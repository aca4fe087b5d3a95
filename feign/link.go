package feign

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/retry/retry/internal/exchange"
)

// Response is a result together with its response's status and headers. T is
// any other result that [New] describes but *http.Response, or struct{} for no body.
type Response[T any] struct {
	Value      T
	StatusCode int
	Header     http.Header
	// Next is the link that the Link header marks with rel="next", or empty.
	Next Link
}

// A Link is a URL that an API gave, such as that of the next page. As an
// argument of a declared function, it takes the place of the tag's path and
// query, unless it is empty. One that leaves the client's origin is an error, so
// credentials stay there.
type Link string

// resolve returns the URL to which l leads from u, and the index of its base URL.
func (l Link) resolve(u *url.URL, bases []*baseURL) (*url.URL, int, error) {
	u, err := u.Parse(strings.TrimSpace(string(l)))
	if err != nil {
		return nil, 0, errors.New("the link is not a well-formed URL")
	}
	index := slices.IndexFunc(bases, func(b *baseURL) bool { return b.contains(u) })
	if index < 0 {
		index = slices.IndexFunc(bases, func(b *baseURL) bool { return b.origin == exchange.Origin(u) })
	}
	if index < 0 {
		return nil, 0, fmt.Errorf("the link leads to %s, and not to the client's origin, %s", exchange.Origin(u), bases[0].origin)
	}
	base := bases[index]
	u.User, u.Fragment, u.RawFragment = base.url.User, "", ""

	// The base URL's query, an API key perhaps, leads every request's.
	isSeparator := func(r rune) bool { return r == '&' }
	fixed := strings.FieldsFunc(base.query, isSeparator)
	own := strings.FieldsFunc(exchange.Escape(u.RawQuery), isSeparator)
	pairs := slices.Concat(fixed, slices.DeleteFunc(own, func(pair string) bool { return slices.Contains(fixed, pair) }))
	u.RawQuery = strings.Join(pairs, "&")
	return u, index, nil
}

// nextLink returns the target of the first link in header (RFC 8288) whose
// relations include "next", resolved against u.
func nextLink(header http.Header, u *url.URL) Link {
	for _, value := range header["Link"] {
		for value != "" {
			var target string
			_, value, _ = strings.Cut(value, "<")
			target, value, _ = strings.Cut(value, ">")
			var parameters string
			if parameters, value = cutUnquoted(value, ','); !isNext(parameters) {
				continue
			}
			next, err := u.Parse(strings.TrimSpace(target))
			if err != nil {
				return Link(target) // following it says what is wrong, where no link would end the list early
			}
			next.User = nil
			return Link(next.String())
		}
	}
	return ""
}

func isNext(parameters string) bool {
	for parameters != "" {
		var parameter string
		parameter, parameters = cutUnquoted(parameters, ';')
		if name, value, _ := strings.Cut(strings.ToLower(parameter), "="); strings.TrimSpace(name) == "rel" {
			return slices.Contains(strings.Fields(strings.Trim(value, "\"' \t")), "next")
		}
	}
	return false
}

// cutUnquoted cuts text at the first separator outside a quoted string.
func cutUnquoted(text string, separator byte) (before, after string) {
	inQuotes := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && inQuotes:
			i++
		case c == '"':
			inQuotes = !inQuotes
		case c == separator && !inQuotes:
			return text[:i], text[i+1:]
		}
	}
	return text, ""
}

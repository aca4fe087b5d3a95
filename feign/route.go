package feign

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"github.com/retry/retry/internal/exchange"
)

// verbs are the methods that a tag may name. Any token is a valid method, but
// one that is not here is more likely a slip of the hand.
var verbs = strings.Fields(`GET HEAD POST PUT PATCH DELETE OPTIONS TRACE QUERY
	COPY LINK LOCK MKCOL MOVE PROPFIND PROPPATCH PURGE REPORT SEARCH UNLINK UNLOCK`)

// A route turns a method's arguments into a URL and headers.
type route struct {
	verb       string
	base       *url.URL
	prefix     string // base's escaped path, which path continues
	fixedQuery string // base's escaped query, which query continues
	slots      slots
	path       []template // a segment each; an empty one is a final slash
	query      []parameter
	headers    []parameter

	queryArgs, headerArgs []int // the url.Values and http.Header arguments
	linkArg               int   // or 0
}

// A parameter is one of the query, or a header.
type parameter struct {
	name     string // in the query, with its "=" if it has one
	value    template
	repeated *slot
}

func parseRoute(base *url.URL, line, headers string) (*route, error) {
	verb := strings.Fields(line)[0]
	r := &route{verb: strings.ToUpper(verb), base: base, prefix: base.EscapedPath(), fixedQuery: exchange.Escape(base.RawQuery)}
	if !slices.Contains(verbs, r.verb) {
		return nil, fmt.Errorf(`%q does not start with an HTTP method and a space, as "GET /todos/{id}" does`, line)
	}
	target := strings.TrimSpace(line[len(verb):])
	if strings.Contains(target, "#") {
		return nil, fmt.Errorf("%q has a fragment, which is never sent; write # as %%23", line)
	}
	path, query, _ := strings.Cut(target, "?")
	if err := r.parsePath(strings.TrimSpace(path)); err != nil {
		return nil, err
	}
	if err := r.parseQuery(query); err != nil {
		return nil, err
	}
	return r, r.parseHeaders(headers)
}

func (r *route) parsePath(path string) error {
	if path == "" {
		return nil
	}
	r.prefix = strings.TrimRight(r.prefix, "/")
	segments := strings.Split(strings.TrimPrefix(path, "/"), "/")
	for i, segment := range segments {
		if finalSlash := segment == "" && i == len(segments)-1; !finalSlash && !isSegment(segment) {
			return fmt.Errorf(`the path %q has an empty, "." or ".." segment; it must continue the base URL's`, path)
		}
		t, err := r.slots.parse(segment, exchange.Escape)
		if err != nil {
			return err
		}
		r.path = append(r.path, t)
	}
	return nil
}

// isSegment reports whether escaped text stays one step of a path.
func isSegment(text string) bool {
	text, _ = url.PathUnescape(exchange.Escape(text)) // which leaves no stray %
	return text != "" && text != "." && text != ".."
}

func (r *route) parseQuery(query string) error {
	for pair := range strings.SplitSeq(query, "&") {
		name, value, hasValue := strings.Cut(pair, "=")
		name = strings.TrimSpace(name)
		if name == "" && !hasValue {
			continue
		}
		if name == "" || strings.ContainsAny(name, "{}") {
			return fmt.Errorf("the query parameter %q needs a fixed name, as in user={user}; a url.Values argument needs no placeholder", pair)
		}
		t, err := r.slots.parse(strings.TrimSpace(value), exchange.Escape)
		if err != nil {
			return err
		}
		if name = exchange.Escape(name); hasValue {
			name += "="
		}
		r.query = append(r.query, parameter{name: name, value: t})
	}
	return nil
}

func (r *route) parseHeaders(headers string) error {
	for line := range strings.FieldsFuncSeq(headers, func(r rune) bool { return r == '|' || r == '\n' }) {
		name, value, found := strings.Cut(line, ":")
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		if !found || !exchange.IsToken(name) || !exchange.IsFieldValue(value) {
			return fmt.Errorf(`header %d is malformed; write header:"Name: {value} | Other-Name: text"`, len(r.headers)+1)
		}
		t, err := r.slots.parse(value, verbatim)
		if err != nil {
			return err
		}
		r.headers = append(r.headers, parameter{name: http.CanonicalHeaderKey(name), value: t})
	}
	return nil
}

func verbatim(text string) string { return text }

// checkSlices runs once the slots are bound to arguments.
func (r *route) checkSlices() (err error) {
	for _, segment := range r.path {
		if s, err := segment.repeated(); s != nil || err != nil {
			return fmt.Errorf("a slice fills the path segment %v; only the query and headers can repeat", segment)
		}
	}
	for _, parameters := range [][]parameter{r.query, r.headers} {
		for i := range parameters {
			if parameters[i].repeated, err = parameters[i].value.repeated(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *route) url(args []reflect.Value) (*url.URL, error) {
	raw := append(make([]byte, 0, 128), r.prefix...)
	for _, segment := range r.path {
		text, err := segment.expand(args, 0, url.PathEscape)
		switch {
		case errors.Is(err, errAbsent):
			return nil, fmt.Errorf("the path segment %v %w", segment, err)
		case err != nil:
			return nil, err
		case segment != nil && (text == "" || text == "." || text == ".."):
			return nil, fmt.Errorf("the path segment %v is %q, which would name another resource", segment, text)
		}
		raw = append(append(raw, '/'), text...)
	}
	u := *r.base
	u.RawPath = string(raw)
	u.Path, _ = url.PathUnescape(u.RawPath) // every part of it is escaped
	var err error
	u.RawQuery, err = r.rawQuery(args)
	return &u, err
}

func (r *route) rawQuery(args []reflect.Value) (string, error) {
	raw := append(make([]byte, 0, 128), r.fixedQuery...)
	add := func(name, value string) error {
		if len(raw) > 0 && name != "" {
			raw = append(raw, '&')
		}
		raw = append(append(raw, name...), value...)
		return nil
	}
	for _, p := range r.query {
		if err := p.expand(args, url.QueryEscape, add); err != nil {
			return "", err
		}
	}
	for _, arg := range r.queryArgs {
		values, _ := reflect.TypeAssert[url.Values](args[arg])
		_ = add(values.Encode(), "")
	}
	return string(raw), nil
}

func (r *route) header(args []reflect.Value) (http.Header, error) {
	h := http.Header{}
	add := func(name, value string) error {
		if !exchange.IsToken(name) || !exchange.IsFieldValue(value) {
			return fmt.Errorf("the header %q holds a line break, or another character that a header cannot", name)
		}
		h.Add(name, value)
		return nil
	}
	for _, p := range r.headers {
		if err := p.expand(args, verbatim, add); err != nil {
			return nil, err
		}
	}
	for _, arg := range r.headerArgs {
		given, _ := reflect.TypeAssert[http.Header](args[arg])
		for name := range given {
			h.Del(name)
		}
		for name, values := range given {
			for _, value := range values {
				if err := add(name, value); err != nil {
					return nil, err
				}
			}
		}
	}
	return h, nil
}

// expand calls add for each value that p has: none, one, or one for each
// element of a slice.
func (p *parameter) expand(args []reflect.Value, escape func(string) string, add func(name, value string) error) error {
	count := 1
	if p.repeated != nil {
		count = args[p.repeated.arg].Len()
	}
	for i := range count {
		value, err := p.value.expand(args, i, escape)
		if err == nil {
			err = add(p.name, value)
		}
		if err != nil && !errors.Is(err, errAbsent) {
			return err
		}
	}
	return nil
}

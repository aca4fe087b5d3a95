package feign

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"github.com/retry/retry"
)

// tags are those of one field.
type tags struct {
	route, headers string
	schedule       *retry.Policy
	resend         bool
}

var tagPair = regexp.MustCompile(`^\s*([^\s:"]+):("(?:[^"\\]|\\.)*")`)

// parseTags is stricter than [reflect.StructTag], to which a misspelled or
// malformed retry tag is simply absent.
func parseTags(tag reflect.StructTag) (tags, error) {
	var t tags
	seen := map[string]bool{}
	for rest := strings.TrimSpace(string(tag)); rest != ""; {
		pair := tagPair.FindStringSubmatch(rest)
		if pair == nil {
			return t, fmt.Errorf(`its tag is malformed at %q; write key:"value", with spaces between them`, rest)
		}
		rest = rest[len(pair[0]):]
		key := pair[1]
		if seen[key] {
			return t, fmt.Errorf("it has two %s tags", key)
		}
		seen[key] = true
		value, err := strconv.Unquote(pair[2])
		if err == nil {
			err = t.set(key, strings.TrimSpace(value))
		}
		if err != nil {
			return t, fmt.Errorf("tag %s: %w", key, err)
		}
	}
	return t, nil
}

func (t *tags) set(key, value string) (err error) {
	switch key {
	case "feign":
		t.route = value
	case "header":
		t.headers = value
	case "retry":
		t.schedule, err = retry.Parse(value)
	case "resend":
		if t.resend, err = strconv.ParseBool(value); err != nil {
			err = fmt.Errorf("%q is neither true nor false", value)
		}
	default:
		if value != "-" { // as in json:"-"
			err = errors.New("unknown; the tags are feign, header, retry and resend")
		}
	}
	return err
}

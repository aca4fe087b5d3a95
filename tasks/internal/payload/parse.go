package payload

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"slices"
	"sort"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// Parse is [Decode] for text that a person typed or pasted. Its errors give the
// line and column of the mistake, and name no Go type.
func Parse[T any](text []byte) (T, error) {
	var none T
	text = bytes.TrimRightFunc(bytes.TrimPrefix(text, []byte("\uFEFF")), unicode.IsSpace)
	body := bytes.TrimLeftFunc(text, unicode.IsSpace)
	switch {
	case len(body) == 0 || string(body) == "null":
		return none, errors.New("the request is empty; an object without fields is written {}")
	case !utf8.Valid(body):
		return none, errors.New("the request is not UTF-8")
	}
	req, err := Decode[T](body)
	if err == nil {
		return req, nil
	}

	var offset int
	var problem string
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok && !json.Valid(body) {
		offset, problem = explainSyntax(body, syntax)
	} else {
		offset, problem = locate[T](body, err), explainValue(err)
	}
	before := text[:len(text)-len(body)+offset]
	line := before[bytes.LastIndexByte(before, '\n')+1:]
	return none, fmt.Errorf("line %d, column %d: %s", bytes.Count(before, []byte("\n"))+1, utf8.RuneCount(line)+1, problem)
}

// expectations leads from a phrase in a syntax error to what JSON needs there.
var expectations = []struct{ phrase, needed string }{
	{"object key string", "a field's name in double quotes"},
	{"after object key:value pair", "a comma or }"},
	{"after object key", "a colon"},
	{"after array element", "a comma or ]"},
	{"after top-level value", "the end of the request"},
	{"in string literal", "a closing quote"},
	{"escape", `an escape such as \n, \\ or \u00e9`},
	{"numeric literal", "a digit"},
	{"in literal", "true, false, null or text in double quotes"},
	{"max depth", "less deeply nested brackets"},
	{"beginning of value", "a value, such as a number or text in double quotes"},
}

func explainSyntax(text []byte, err *json.SyntaxError) (offset int, problem string) {
	offset = int(err.Offset) - 1 // the decoder has read the byte that it refuses
	found, _ := utf8.DecodeRune(text[offset:])
	// At the end of the text the decoder refuses a space that it has made up.
	if strings.Contains(err.Error(), "unexpected end") || strings.Contains(err.Error(), "' '") && found != ' ' {
		return len(text), "the request ends too soon; a quote or bracket is not closed"
	}
	for _, e := range expectations {
		if strings.Contains(err.Error(), e.phrase) {
			return offset, fmt.Sprintf("expected %s, but found %q", e.needed, found)
		}
	}
	return offset, err.Error()
}

func explainValue(err error) string {
	if _, name, found := strings.Cut(err.Error(), "unknown field "); found && errors.Is(err, ErrUnknownField) {
		return fmt.Sprintf("there is no field %.100s here", name)
	}
	if errors.As(err, new(*time.ParseError)) || strings.HasPrefix(err.Error(), "Time.UnmarshalJSON") {
		return `expected a time such as "2030-01-31T09:30:00Z"`
	}
	mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err)
	if !ok {
		return strings.TrimPrefix(err.Error(), "json: ") // the words of the type's own method
	}
	subject := "the request"
	if mismatch.Field != "" {
		subject = fmt.Sprintf("%q", mismatch.Field[strings.LastIndexByte(mismatch.Field, '.')+1:])
	}
	found, isNumber := strings.CutPrefix(mismatch.Value, "number ")
	if !isNumber {
		found = map[string]string{"string": "text", "number": "a number", "bool": "true or false", "array": "a list", "object": "an object"}[found]
	}
	return fmt.Sprintf("%s must be %s, not %.40s", subject, describe(mismatch.Type, isNumber && !strings.ContainsAny(found, ".eE")), found)
}

// describe says what JSON fits t, and if asked which whole numbers do.
func describe(t reflect.Type, withRange bool) string {
	t = indirect(t)
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.String || reflect.PointerTo(t).Implements(textUnmarshaler):
		return "text in double quotes"
	case t.Kind() == reflect.Bool:
		return "true or false"
	case zero.CanInt() && withRange:
		most := int64(math.MaxInt64) >> (64 - t.Bits())
		return fmt.Sprintf("a whole number from %d to %d", -most-1, most)
	case zero.CanUint() && withRange:
		return fmt.Sprintf("a whole number from 0 to %d", uint64(math.MaxUint64)>>(64-t.Bits()))
	case zero.CanInt() || zero.CanUint():
		return "a whole number"
	case zero.CanFloat():
		return "a number"
	case t.Kind() == reflect.Slice || t.Kind() == reflect.Array:
		return "a list in [ ]"
	default:
		return "an object in { }"
	}
}

// token matches a string with the colon that makes it a name, a bracket, or a
// bare word or number.
var token = regexp.MustCompile(`"(?:[^"\\]|\\.)*"(?:\s*:)?|[][{}]|[^][{}\s,]+`)

// locate returns the offset in valid JSON of the token that causes err. Package
// json gives none for an unknown field or for the error of a type's own method,
// so it looks for the shortest beginning of text that fails in the same way.
func locate[T any](text []byte, err error) int {
	tokens := token.FindAllIndex(text, -1)
	culprit := sort.Search(len(tokens)-1, func(i int) bool {
		_, again := Decode[T](completed(text, tokens[:i+1]))
		return again != nil && again.Error() == err.Error()
	})
	return tokens[culprit][0]
}

// completed returns the first tokens of text, with what they lack to be JSON.
func completed(text []byte, tokens [][]int) []byte {
	var closers []byte
	for _, t := range tokens {
		switch text[t[0]] {
		case '{':
			closers = append(closers, '}')
		case '[':
			closers = append(closers, ']')
		case '}', ']':
			closers = closers[:len(closers)-1]
		}
	}
	slices.Reverse(closers)
	start := text[:tokens[len(tokens)-1][1]]
	if bytes.HasSuffix(start, []byte(":")) {
		return slices.Concat(start, []byte("null"), closers)
	}
	return slices.Concat(start, closers)
}

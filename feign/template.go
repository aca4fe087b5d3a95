package feign

import (
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"unicode"
)

// A template is text with placeholders: a path segment, or the value of a
// query parameter or a header.
type template []piece

// A piece is literal text, or else a placeholder.
type piece struct {
	text string
	slot *slot
}

// A slot is a placeholder's name, and the argument that fills it.
type slot struct {
	name   string
	arg    int
	format formatter
	repeat bool // the argument is a slice, and format is for its elements
}

// A formatter writes a value as text. present is false for a nil pointer.
type formatter func(reflect.Value) (text string, present bool, err error)

// slots holds the placeholders of one method, in the order in which they first appear.
type slots []*slot

func (s *slots) named(name string) *slot {
	for _, known := range *s {
		if known.name == name {
			return known
		}
	}
	*s = append(*s, &slot{name: name})
	return (*s)[len(*s)-1]
}

// parse reads a template, and passes its literal text through escape.
func (s *slots) parse(text string, escape func(string) string) (template, error) {
	var t template
	for rest := text; rest != ""; {
		literal, after, opened := strings.Cut(rest, "{")
		name, after, closed := strings.Cut(after, "}")
		name = strings.TrimSpace(name)
		if strings.Contains(literal, "}") || opened && (!closed || !isName(name)) {
			return nil, fmt.Errorf("%q has a malformed placeholder; write a name in braces, as in {id}", text)
		}
		if literal != "" {
			t = append(t, piece{text: escape(literal)})
		}
		if opened {
			t = append(t, piece{slot: s.named(name)})
		}
		rest = after
	}
	return t, nil
}

func isName(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' && r != '-' && r != '.'
	})
}

// bind makes argument number arg, of type typ, fill s.
func (s *slot) bind(arg int, typ reflect.Type) error {
	s.arg, s.format = arg, formatterFor(typ)
	if s.format == nil && typ.Kind() == reflect.Slice && typ.Elem().Kind() != reflect.Uint8 {
		s.format, s.repeat = formatterFor(typ.Elem()), true
	}
	if s.format == nil {
		return fmt.Errorf("argument %d fills {%s}, but %v is no string, boolean, number or encoding.TextMarshaler", arg+1, s.name, typ)
	}
	return nil
}

// repeated returns the placeholder that a slice fills, or nil.
func (t template) repeated() (*slot, error) {
	var found *slot
	for _, p := range t {
		if p.slot != nil && p.slot.repeat && p.slot != found {
			if found != nil {
				return nil, fmt.Errorf("{%s} and {%s} are both slices, in one value", found.name, p.slot.name)
			}
			found = p.slot
		}
	}
	return found, nil
}

// errAbsent is the error of a template in which a nil pointer fills a placeholder.
var errAbsent = errors.New("is nil")

// expand fills in t, with element number index of any slice.
func (t template) expand(args []reflect.Value, index int, escape func(string) string) (string, error) {
	var filled string
	for _, p := range t {
		text := p.text
		if s := p.slot; s != nil {
			value := args[s.arg]
			if s.repeat {
				value = value.Index(index)
			}
			formatted, present, err := s.format(value)
			switch {
			case err != nil:
				return "", fmt.Errorf("{%s}: %w", s.name, err)
			case !present:
				return "", errAbsent
			}
			text = escape(formatted)
		}
		filled += text //nolint:modernize // most templates have one piece, which this does not copy
	}
	return filled, nil
}

// String returns t as it was written, but for escaping.
func (t template) String() string {
	var b strings.Builder
	for _, p := range t {
		b.WriteString(p.text)
		if p.slot != nil {
			b.WriteString("{" + p.slot.name + "}")
		}
	}
	return b.String()
}

var textMarshalerType = reflect.TypeFor[encoding.TextMarshaler]()

// formatterFor returns nil for a type that has no plain text form. As in
// encoding/json, a String method is not one.
func formatterFor(typ reflect.Type) formatter {
	if typ.Kind() == reflect.Pointer {
		return pointerFormatter(typ)
	}
	if reflect.PointerTo(typ).Implements(textMarshalerType) {
		return func(v reflect.Value) (string, bool, error) {
			addressable := reflect.New(typ)
			addressable.Elem().Set(v)
			marshaler, _ := reflect.TypeAssert[encoding.TextMarshaler](addressable)
			text, err := marshaler.MarshalText()
			return string(text), true, err
		}
	}
	var text func(reflect.Value) string
	switch zero := reflect.Zero(typ); {
	case typ.Kind() == reflect.String:
		text = reflect.Value.String
	case typ.Kind() == reflect.Bool:
		text = func(v reflect.Value) string { return strconv.FormatBool(v.Bool()) }
	case zero.CanInt():
		text = func(v reflect.Value) string { return strconv.FormatInt(v.Int(), 10) }
	case zero.CanUint():
		text = func(v reflect.Value) string { return strconv.FormatUint(v.Uint(), 10) }
	case zero.CanFloat():
		text = func(v reflect.Value) string { return strconv.FormatFloat(v.Float(), 'f', -1, typ.Bits()) }
	default:
		return nil
	}
	return func(v reflect.Value) (string, bool, error) { return text(v), true, nil }
}

func pointerFormatter(typ reflect.Type) formatter {
	if typ.Elem().Kind() == reflect.Pointer {
		return nil
	}
	format := formatterFor(typ.Elem())
	if format == nil {
		return nil
	}
	return func(v reflect.Value) (string, bool, error) {
		if v.IsNil() {
			return "", false, nil
		}
		return format(v.Elem())
	}
}

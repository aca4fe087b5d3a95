package connector

import (
	"bytes"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/retry/retry/internal/durations"
)

// setLiteral stores a modeller's text in field.
func setLiteral(field reflect.Value, text string) error {
	if field.Kind() == reflect.String && !readsItself(field.Type()) && field.Type() != numberType {
		field.SetString(text)
		return nil
	}
	value, err := suit(field.Type(), text)
	if err != nil {
		return err
	}
	return setJSON(field, value)
}

// setCollection stores a Java map or list in field. In one that a model spells
// out, every entry is text.
func setCollection(field reflect.Value, collection any) error {
	if setJSON(field, collection) == nil {
		return nil
	}
	value, err := suit(field.Type(), collection)
	if err != nil {
		return err
	}
	return setJSON(field, value)
}

func setJSON(field reflect.Value, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	field.SetZero()
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	err = decoder.Decode(field.Addr().Interface())
	var wrong *json.UnmarshalTypeError
	if errors.As(err, &wrong) {
		return fmt.Errorf("%s does not fit %s", wrong.Value, strings.TrimSpace(wrong.Field+" "+wrong.Type.String()))
	}
	return err
}

// suit returns value with each text in it replaced by what a typ would hold there.
func suit(typ reflect.Type, value any) (suited any, err error) {
	typ = indirect(typ)
	switch value := value.(type) {
	case string:
		return suitText(typ, value)
	case []any:
		if typ.Kind() != reflect.Slice && typ.Kind() != reflect.Array {
			break
		}
		for i := range value {
			if value[i], err = suit(typ.Elem(), value[i]); err != nil {
				return nil, fmt.Errorf("item %d: %w", i+1, err)
			}
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if value[key], err = suit(entryType(typ, key), value[key]); err != nil {
				return nil, fmt.Errorf("entry %q: %w", key, err)
			}
		}
	}
	return value, nil
}

// entryType returns the type that a map or a struct has for key, or else any.
func entryType(typ reflect.Type, key string) reflect.Type {
	if typ.Kind() == reflect.Map {
		return typ.Elem()
	}
	fields, _ := parametersOf(typ) // for other types, setJSON has the error
	for _, field := range fields {
		if strings.EqualFold(field.name, key) {
			return field.typ
		}
	}
	return reflect.TypeFor[any]()
}

func suitText(typ reflect.Type, text string) (any, error) {
	trimmed, zero := strings.TrimSpace(text), reflect.Zero(typ)
	switch {
	case isDuration(typ):
		d, err := durations.Parse(strings.Join(strings.Fields(text), ""))
		if err != nil {
			return nil, fmt.Errorf("%.40q is not a duration: %w", text, err)
		}
		return d, nil
	case typ == reflect.TypeFor[json.RawMessage]():
		return document(text)
	case readsItself(typ):
		return trimmed, nil
	case typ == numberType, zero.CanInt(), zero.CanUint(), zero.CanFloat():
		return number(trimmed)
	case typ.Kind() == reflect.Slice && typ.Elem().Kind() == reflect.Uint8:
		return []byte(text), nil
	case keepsText(typ):
		return text, nil
	case typ.Kind() != reflect.Bool:
		return document(text)
	case strings.EqualFold(trimmed, "true"), strings.EqualFold(trimmed, "false"):
		return strings.EqualFold(trimmed, "true"), nil
	}
	return nil, fmt.Errorf("%.40q is neither true nor false", text)
}

func document(text string) (any, error) {
	if !json.Valid([]byte(text)) {
		return nil, fmt.Errorf("%.40q is not JSON; write JSON, or use a map or a list", text)
	}
	return json.RawMessage(text), nil
}

var decimal = regexp.MustCompile(`^(?:\+|(-))?(\d*)(?:\.(\d*))?([eE][+-]?\d+)?$`)

// number respells a decimal as JSON would have it, and keeps all its digits.
// A comma could be a decimal point or a separator, so it is refused.
func number(text string) (any, error) {
	parts := decimal.FindStringSubmatch(text)
	if parts == nil || parts[2]+parts[3] == "" {
		return nil, fmt.Errorf("%.40q is not a number; write one as in 1234.5", text)
	}
	sign, whole, fraction, exponent := parts[1], strings.TrimLeft(parts[2], "0"), strings.TrimRight(parts[3], "0"), parts[4]
	if whole == "" {
		whole = "0"
	}
	if fraction != "" {
		fraction = "." + fraction
	}
	return json.Number(sign + whole + fraction + exponent), nil
}

var numberType = reflect.TypeFor[json.Number]()

func indirect(typ reflect.Type) reflect.Type {
	for typ.Kind() == reflect.Pointer {
		typ = typ.Elem()
	}
	return typ
}

func isDuration(typ reflect.Type) bool { return indirect(typ) == reflect.TypeFor[time.Duration]() }

// keepsText reports whether typ takes text as it is, so that even none is a value.
func keepsText(typ reflect.Type) bool {
	typ = indirect(typ)
	return typ.Kind() == reflect.String && typ != numberType || typ.Kind() == reflect.Interface
}

func readsItself(typ reflect.Type) bool {
	pointer := reflect.PointerTo(typ)
	return pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()) || pointer.Implements(reflect.TypeFor[json.Unmarshaler]())
}

package camunda

import (
	"bytes"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/retry/retry/internal/enginerest"
)

// collection is a Java map or list, as plain JSON.
type collection json.RawMessage

// reader converts one variable.
type reader struct {
	dates enginerest.DateFormat
	// datesAreMillis is set for an Object, in which Jackson writes a Date as milliseconds since 1970. In other JSON,
	// a number could as well be seconds.
	datesAreMillis bool
}

// read stores v in target, if nothing is lost or invented by that.
func read(target reflect.Value, v enginerest.Value, dates enginerest.DateFormat) error {
	r := reader{dates: dates, datesAreMillis: v.Type == typeObject}
	if plain, ok := v.Collection(); ok && indirect(target.Type()) != reflect.TypeFor[Object]() {
		return r.assign(target, collection(plain))
	}
	value, err := r.decode(v)
	if err != nil {
		return err
	}
	return r.assign(target, value)
}

// decode returns a value in the Go type that encodes to it.
func (r reader) decode(v enginerest.Value) (any, error) {
	if isNull(v) {
		return nil, nil // nil is the value
	}
	switch v.Type {
	case typeString:
		return unmarshal[string](v.Value)
	case typeBoolean:
		return unmarshal[bool](v.Value)
	case typeShort:
		return unmarshal[int16](v.Value)
	case typeInteger:
		return unmarshal[int32](v.Value)
	case typeLong:
		return unmarshal[int64](v.Value)
	case typeDouble:
		return strconv.ParseFloat(strings.Trim(string(v.Value), `"`), 64) // NaN and Infinity come in quotes
	case typeBytes:
		return unmarshal[[]byte](v.Value)
	case typeXML:
		return unmarshal[XML](v.Value)
	case typeUntyped:
		return collection(v.Value), nil
	case typeFile:
		content, err := unmarshal[[]byte](v.Value)
		return File{Name: v.Info.FileName, MIMEType: v.Info.MIMEType, Encoding: v.Info.Encoding, Content: content}, err
	}
	text, err := unmarshal[string](v.Value)
	switch {
	case err != nil:
		return nil, err
	case v.Type == typeDate:
		return r.dates.Parse(text)
	case v.Type == typeJSON:
		return json.RawMessage(text), nil
	case v.Type == typeObject && v.Info.Format == formatJSON:
		return Object{TypeName: v.Info.ObjectType, Value: json.RawMessage(text)}, nil
	case v.Type == typeObject && v.Info.Format == "application/xml":
		return XML(text), nil
	}
	return nil, errors.New("this worker does not know the type")
}

func isNull(v enginerest.Value) bool { return len(v.Value) == 0 || string(v.Value) == "null" }

func unmarshal[T any](data []byte) (T, error) {
	var v T
	err := json.Unmarshal(data, &v)
	return v, err
}

var errMismatch = errors.New("the types differ")

// assign stores a value from decode in target.
func (r reader) assign(target reflect.Value, value any) error {
	if value == nil {
		if !isNullable(target.Kind()) {
			return errors.New("it is null; read it into a pointer")
		}
		target.SetZero()
		return nil
	}
	if list, ok := value.(collection); ok && target.Kind() != reflect.Pointer {
		return r.assignJSON(target, list)
	}
	if v := reflect.ValueOf(value); v.Type() == target.Type() || target.Kind() == reflect.Interface && v.Type().Implements(target.Type()) {
		target.Set(v)
		return nil
	}
	if target.Kind() == reflect.Pointer {
		target.Set(reflect.New(target.Type().Elem()))
		return r.assign(target.Elem(), value)
	}
	return r.convert(target, value)
}

func (r reader) convert(target reflect.Value, value any) error {
	switch v := value.(type) {
	case json.RawMessage:
		return r.assignJSON(target, v)
	case Object:
		return r.convert(target, v.Value)
	case File:
		return r.convert(target, v.Content)
	case []byte:
		if !isBytes(target.Type()) {
			return errMismatch
		}
		target.SetBytes(v)
		return nil
	case time.Time:
		if !unmarshalsItself(target.Type()) {
			return errMismatch
		}
	case string, XML:
		if isBytes(target.Type()) && !unmarshalsItself(target.Type()) { // JSON would take the text for base64
			return errMismatch
		}
	}
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	if err := r.assignJSON(target, data); err != nil {
		var wrongType *json.UnmarshalTypeError
		if !errors.As(err, &wrongType) {
			return err
		}
		if strings.HasPrefix(wrongType.Value, "number ") {
			return fmt.Errorf("%s does not fit", data)
		}
		return errMismatch
	}
	if n := reflect.ValueOf(value); n.CanInt() && target.CanFloat() && (target.Float() >= math.MaxInt64 || int64(target.Float()) != n.Int()) {
		return fmt.Errorf("%s would be rounded", data)
	}
	return nil
}

func unmarshalsItself(t reflect.Type) bool {
	t = reflect.PointerTo(t)
	return t.Implements(reflect.TypeFor[json.Unmarshaler]()) || t.Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

func (r reader) assignJSON(target reflect.Value, data []byte) error {
	if string(bytes.TrimSpace(data)) == "null" && !unmarshalsItself(target.Type()) {
		return r.assign(target, nil)
	}
	if t := target.Type(); t == reflect.TypeFor[File]() || t == reflect.TypeFor[Object]() {
		return errMismatch
	}
	if decodeJSON(target, data) == nil {
		return nil
	}
	tree, err := enginerest.Tree(data)
	if err == nil {
		data, err = json.Marshal(r.respell(target.Type(), tree))
	}
	if err != nil {
		return err
	}
	return decodeJSON(target, data)
}

// decodeJSON keeps numbers as text where the target leaves their type open, since a float64 cannot hold every Long.
func decodeJSON(target reflect.Value, data []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return decoder.Decode(target.Addr().Interface())
}

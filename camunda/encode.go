package camunda

import (
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/retry/retry/internal/enginerest"
)

// The engine's names for types.
const (
	typeNull    = "Null"
	typeString  = "String"
	typeBoolean = "Boolean"
	typeShort   = "Short"
	typeInteger = "Integer"
	typeLong    = "Long"
	typeDouble  = "Double"
	typeDate    = "Date"
	typeBytes   = "Bytes"
	typeFile    = "File"
	typeJSON    = "Json"
	typeXML     = "Xml"
	typeObject  = "Object"
	typeUntyped = "" // a Java-serialized object, as plain JSON

	formatJSON = "application/json"
	formatJava = "application/x-java-serialized-object"
)

var timeType = reflect.TypeFor[time.Time]()

var errMisplacedMark = errors.New("only a whole variable can be Local or Transient")

// encodeAll returns a completion that sets the variables.
func encodeAll(variables Variables) (enginerest.Report, error) {
	var report enginerest.Report
	for name, variable := range variables {
		m := marks(variable)
		value, err := encode(m.value)
		if err != nil {
			return report, &VariableError{Name: name, Err: err}
		}
		value.Info.Transient = m.transient
		scope := &report.Variables
		if m.local {
			scope = &report.LocalVariables
		}
		if *scope == nil {
			*scope = make(map[string]enginerest.Value, len(variables))
		}
		(*scope)[name] = value
	}
	return report, nil
}

func encode(variable any) (enginerest.Value, error) {
	value := reflect.ValueOf(variable)
	if variable == nil || isNullable(value.Kind()) && value.IsNil() {
		return typed(typeNull, nil)
	}
	switch v := variable.(type) {
	case time.Time:
		return typed(typeDate, v.UTC().Format(enginerest.DateLayout))
	case XML:
		return text(typeXML, string(v))
	case json.RawMessage:
		return document(typeJSON, v)
	case File:
		return encodeFile(v)
	case Object:
		return encodeObject(v)
	case *time.Time, *json.RawMessage: // which would otherwise marshal themselves
		return encode(value.Elem().Interface())
	case json.Marshaler, encoding.TextMarshaler, json.Number:
		return encodeByJSON(variable)
	case error: // which would otherwise go as {}
		return enginerest.Value{}, errors.New("an error is no value; send its text")
	}
	return encodeKind(value)
}

func encodeKind(value reflect.Value) (enginerest.Value, error) {
	if engineType := numberType(value.Kind()); engineType != "" {
		return encodeNumber(engineType, value)
	}
	switch value.Kind() {
	case reflect.Pointer:
		return encode(value.Elem().Interface())
	case reflect.String:
		return text(typeString, value.String())
	case reflect.Bool:
		return typed(typeBoolean, value.Bool())
	case reflect.Struct:
		pointer := reflect.New(value.Type()) // JSON finds a method such as big.Int's only through one
		pointer.Elem().Set(value)
		return encodeByJSON(pointer.Interface())
	case reflect.Slice, reflect.Array, reflect.Map:
		if isBytes(value.Type()) {
			return typed(typeBytes, value.Bytes())
		}
		return encodeCollection(value)
	default:
		return enginerest.Value{}, fmt.Errorf("the engine has no type for a %s", value.Type())
	}
}

// numberType returns the engine's type for a kind of number, which is also its class in Java, and "" for other kinds.
func numberType(kind reflect.Kind) string {
	switch kind {
	case reflect.Int8, reflect.Uint8, reflect.Int16:
		return typeShort
	case reflect.Uint16, reflect.Int32:
		return typeInteger
	case reflect.Int, reflect.Int64, reflect.Uint, reflect.Uint32, reflect.Uint64:
		return typeLong
	case reflect.Float32, reflect.Float64:
		return typeDouble
	default:
		return ""
	}
}

func encodeNumber(engineType string, value reflect.Value) (enginerest.Value, error) {
	if value.CanUint() && value.Uint() > math.MaxInt64 {
		return enginerest.Value{}, fmt.Errorf("%d is too large for a Long", value.Uint())
	}
	if value.CanFloat() {
		if name, ok := javaName(value.Float()); ok {
			return typed(engineType, name)
		}
	}
	return typed(engineType, value.Interface())
}

// javaName spells the numbers that JSON lacks.
func javaName(f float64) (string, bool) {
	switch {
	case math.IsInf(f, 1):
		return "Infinity", true
	case math.IsInf(f, -1):
		return "-Infinity", true
	}
	return "NaN", math.IsNaN(f)
}

// encodeByJSON gives a value the type of its JSON.
func encodeByJSON(variable any) (enginerest.Value, error) {
	data, err := json.Marshal(variable)
	if err != nil {
		return enginerest.Value{}, err
	}
	value := enginerest.Value{Type: typeDouble, Value: data}
	switch data[0] {
	case '{', '[':
		return typed(typeJSON, string(data))
	case '"':
		value.Type = typeString
	case 't', 'f':
		value.Type = typeBoolean
	case 'n':
		value.Type = typeNull
	default:
		if _, err := strconv.ParseInt(string(data), 10, 64); err == nil {
			value.Type = typeLong
		} else if errors.Is(err, strconv.ErrRange) {
			return enginerest.Value{}, fmt.Errorf("%s is too large for a Long", data)
		}
	}
	return value, nil
}

func encodeFile(file File) (enginerest.Value, error) {
	if file.Name == "" {
		return enginerest.Value{}, errors.New("a File needs a Name")
	}
	if file.Content == nil {
		file.Content = []byte{}
	}
	value, err := typed(typeFile, file.Content)
	value.Info = enginerest.ValueInfo{FileName: file.Name, MIMEType: file.MIMEType, Encoding: file.Encoding}
	return value, err
}

func encodeObject(object Object) (enginerest.Value, error) {
	if object.TypeName == "" {
		return enginerest.Value{}, errors.New("an Object needs the name of its Java class as its TypeName")
	}
	value, err := document(typeObject, object.Value)
	value.Info = enginerest.ValueInfo{ObjectType: object.TypeName, Format: formatJSON}
	return value, err
}

// document returns a value whose text is v as JSON.
func document(engineType string, v any) (enginerest.Value, error) {
	data, err := json.Marshal(v)
	if err != nil {
		return enginerest.Value{}, err
	}
	return typed(engineType, string(data))
}

func text(engineType, s string) (enginerest.Value, error) {
	if !utf8.ValidString(s) {
		return enginerest.Value{}, errors.New("the text is not valid UTF-8; send it as a []byte")
	}
	return typed(engineType, s)
}

func typed(engineType string, v any) (enginerest.Value, error) {
	data, err := json.Marshal(v)
	return enginerest.Value{Type: engineType, Value: data}, err
}

func isNullable(kind reflect.Kind) bool {
	return kind == reflect.Pointer || kind == reflect.Map || kind == reflect.Slice || kind == reflect.Interface
}

func isBytes(t reflect.Type) bool {
	return t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8
}

package camunda

import (
	"encoding"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"strings"
	"time"

	"github.com/retry/retry/internal/enginerest"
)

// javaType is the name of a generic Java type without its closing brackets, such as
// "java.util.ArrayList<java.lang.Long". It stops short where only nulls or empty collections were seen,
// so a type that is less known is a prefix of one that is better known.
type javaType string

const (
	javaUnknown javaType = ""
	javaLang    javaType = "java.lang."
	javaObject  javaType = "java.lang.Object"
	javaBytes   javaType = "[B"
	javaList    javaType = "java.util.ArrayList<"
	javaMap     javaType = "java.util.LinkedHashMap<java.lang.String,"

	// maxJavaType keeps the name of a deeply nested type within the engine's column for it.
	maxJavaType = 1000
)

// union returns the most precise type that holds the values of both t and u.
func (t javaType) union(u javaType) javaType {
	common := 0
	for common < min(len(t), len(u)) && t[common] == u[common] {
		common++
	}
	switch common {
	case len(t):
		return u
	case len(u):
		return t
	}
	return t[:strings.LastIndexAny(string(t[:common]), "<,")+1] + javaObject
}

// of returns the type of the collection t with the given elements.
func (t javaType) of(element javaType) javaType {
	if len(element) > maxJavaType {
		return t + javaObject
	}
	return t + element
}

// name returns the form that Jackson reads.
func (t javaType) name() string {
	if strings.ContainsAny(string(t[len(t)-1:]), "<,") {
		t += javaObject
	}
	return string(t) + strings.Repeat(">", strings.Count(string(t), "<"))
}

// encodeCollection returns a map, slice or array as a Java collection whose type names that of its elements.
func encodeCollection(value reflect.Value) (enginerest.Value, error) {
	data, err := json.Marshal(value.Interface())
	if err != nil {
		return enginerest.Value{}, err
	}
	tree, err := enginerest.Tree(data)
	if err != nil {
		return enginerest.Value{}, err
	}
	tree, class := classify(value, tree)
	if strings.HasSuffix(string(class), enginerest.JavaDate) {
		tree = enginerest.MapLeaves(tree, toMillis)
	}
	return encodeObject(Object{TypeName: class.name(), Value: tree})
}

// toMillis gives a time the one form that Jackson reads as a Date, whatever date format it was set to.
func toMillis(leaf any) any {
	text, _ := leaf.(string)
	if t, err := time.Parse(time.RFC3339, text); err == nil {
		return t.UnixMilli()
	}
	return leaf
}

// classify returns the Java type of value, whose JSON is node. It returns node with a decimal point in each
// float, which makes it a Double even among elements of other types.
func classify(value reflect.Value, node any) (any, javaType) {
	for value.Kind() == reflect.Pointer || value.Kind() == reflect.Interface {
		value = value.Elem()
	}
	switch {
	case node == nil:
		return nil, javaUnknown
	case !value.IsValid():
	case value.Type() == timeType:
		return node, enginerest.JavaDate
	case marshalsItself(value):
		value = reflect.Value{} // only its JSON says what it is
	case isBytes(value.Type()):
		return node, javaBytes
	}
	switch node := node.(type) {
	case string:
		return node, javaLang + typeString
	case bool:
		return node, javaLang + typeBoolean
	case json.Number:
		return classifyNumber(value, node)
	case []any:
		return node, classifyList(value, node)
	case map[string]any:
		return node, classifyMap(value, node)
	}
	return node, javaObject
}

func classifyNumber(value reflect.Value, number json.Number) (json.Number, javaType) {
	engineType := numberType(value.Kind())
	if engineType == "" || value.CanUint() && value.Uint() > math.MaxInt64 {
		return number, javaObject
	}
	if engineType == typeDouble && !strings.ContainsAny(string(number), ".eE") {
		number += ".0"
	}
	return number, javaLang + javaType(engineType)
}

func classifyList(value reflect.Value, items []any) javaType {
	if value.Kind() != reflect.Slice && value.Kind() != reflect.Array || value.Len() != len(items) {
		return javaList.of(javaObject)
	}
	var all, one javaType
	for i := range items {
		items[i], one = classify(value.Index(i), items[i])
		all = all.union(one)
	}
	return javaList.of(all)
}

func classifyMap(value reflect.Value, entries map[string]any) javaType {
	sources := make(map[string]reflect.Value, len(entries))
	switch value.Kind() {
	case reflect.Map:
		for key, entry := range value.Seq2() {
			sources[jsonKey(key)] = entry
		}
	case reflect.Struct:
		for name, field := range jsonFields(value.Type()) {
			sources[name], _ = value.FieldByIndexErr(field.Index) // behind a nil pointer, it is not among the entries
		}
	default:
	}
	var all, one javaType
	for key, entry := range entries {
		entries[key], one = classify(sources[key], entry)
		all = all.union(one)
	}
	return javaMap.of(all)
}

// jsonKey returns a map's key as encoding/json writes it.
func jsonKey(key reflect.Value) string {
	if key.Kind() == reflect.String {
		return key.String()
	}
	if marshaler, ok := reflect.TypeAssert[encoding.TextMarshaler](key); ok {
		text, _ := marshaler.MarshalText() // it has succeeded once
		return string(text)
	}
	if key.CanInt() {
		return fmt.Sprint(key.Int())
	}
	return fmt.Sprint(key.Uint())
}

func marshalsItself(value reflect.Value) bool {
	t := value.Type()
	if value.CanAddr() {
		t = reflect.PointerTo(t)
	}
	return t.Implements(reflect.TypeFor[json.Marshaler]()) || t.Implements(reflect.TypeFor[encoding.TextMarshaler]())
}

package camunda

import (
	"encoding/json"
	"math"
	"reflect"
	"time"

	"github.com/retry/retry/internal/enginerest"
)

// respell rewrites what Java writes and encoding/json does not read into a t: a Date for a time.Time, and a
// whole Double for an integer. It changes node, a JSON tree, in place.
func (r reader) respell(t reflect.Type, node any) any {
	if t == nil {
		return node
	}
	switch t = indirect(t); {
	case t == timeType:
		return r.respellDate(node)
	case unmarshalsItself(t):
		return node
	}
	switch node := node.(type) {
	case json.Number:
		const exact = 1 << 53
		if f, err := node.Float64(); err == nil && numberType(t.Kind()) != "" && f == math.Trunc(f) && math.Abs(f) < exact {
			return int64(f)
		}
	case []any:
		if t.Kind() == reflect.Slice || t.Kind() == reflect.Array {
			for i, item := range node {
				node[i] = r.respell(t.Elem(), item)
			}
		}
	case map[string]any:
		for key, entry := range node {
			node[key] = r.respell(entryType(t, key), entry)
		}
	}
	return node
}

func (r reader) respellDate(node any) any {
	switch node := node.(type) {
	case string:
		for _, format := range []enginerest.DateFormat{r.dates, {}} {
			if t, err := format.Parse(node); err == nil {
				return t
			}
		}
	case json.Number:
		if millis, err := node.Int64(); err == nil && r.datesAreMillis {
			return time.UnixMilli(millis).UTC()
		}
	}
	return node
}

// entryType returns the type that a map or a struct has for key, or else nil.
func entryType(t reflect.Type, key string) reflect.Type {
	switch t.Kind() {
	case reflect.Map:
		return t.Elem()
	case reflect.Struct:
		return jsonFieldType(t, key)
	default:
		return nil
	}
}

func indirect(t reflect.Type) reflect.Type {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t
}

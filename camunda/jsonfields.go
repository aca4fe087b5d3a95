package camunda

import (
	"cmp"
	"reflect"
	"strings"
	"sync"
)

var fieldsByType sync.Map // from reflect.Type to the result of jsonFields

// jsonFields returns a struct's fields by their names in JSON. Of two with one name, it takes the outer.
func jsonFields(t reflect.Type) map[string]reflect.StructField {
	if fields, ok := fieldsByType.Load(t); ok {
		return fields.(map[string]reflect.StructField)
	}
	fields := map[string]reflect.StructField{}
	for _, field := range reflect.VisibleFields(t) {
		tag := field.Tag.Get("json")
		name, _, _ := strings.Cut(tag, ",")
		name = cmp.Or(name, field.Name)
		if rival, taken := fields[name]; field.IsExported() && tag != "-" && (!taken || len(field.Index) < len(rival.Index)) {
			fields[name] = field
		}
	}
	fieldsByType.Store(t, fields)
	return fields
}

// jsonFieldType returns the type into which encoding/json reads a struct's key, or nil if there is none.
func jsonFieldType(t reflect.Type, key string) reflect.Type {
	fields := jsonFields(t)
	if field, ok := fields[key]; ok {
		return field.Type
	}
	for name, field := range fields {
		if strings.EqualFold(name, key) {
			return field.Type
		}
	}
	return nil
}

package payload

import (
	"bytes"
	"cmp"
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
)

var (
	jsonMarshaler   = reflect.TypeFor[json.Marshaler]()
	jsonUnmarshaler = reflect.TypeFor[json.Unmarshaler]()
	textMarshaler   = reflect.TypeFor[encoding.TextMarshaler]()
	textUnmarshaler = reflect.TypeFor[encoding.TextUnmarshaler]()
)

// Check returns an error that names the first part of t which would not come
// back from JSON as it went in.
func Check(t reflect.Type) error {
	return checker{}.value(t, cmp.Or(indirect(t).Name(), "request"))
}

// checker holds the types seen so far, as they may be recursive.
type checker map[reflect.Type]bool

func (c checker) value(t reflect.Type, path string) error {
	if c[t] {
		return nil
	}
	c[t] = true
	if marshals(t) {
		return custom(t, path)
	}
	switch t.Kind() {
	case reflect.Pointer:
		return c.value(t.Elem(), path)
	case reflect.Slice, reflect.Array:
		return c.value(t.Elem(), path+"[]")
	case reflect.Map:
		return c.mapping(t, path)
	case reflect.Struct:
		return c.fields(t, path, map[string]string{})
	case reflect.Interface:
		return lost(path, "a value in an interface comes back as another type; use a concrete type or json.RawMessage")
	case reflect.Chan, reflect.Func, reflect.Complex64, reflect.Complex128, reflect.UnsafePointer:
		return lost(path, "JSON has no "+t.Kind().String())
	default:
		return nil
	}
}

func (c checker) mapping(t reflect.Type, path string) error {
	key, elem := reflect.Zero(t.Key()), t.Elem()
	plainKey := key.Kind() == reflect.String || key.CanInt() || key.CanUint()
	if !plainKey && (!t.Key().Implements(textMarshaler) || !reflect.PointerTo(t.Key()).Implements(textUnmarshaler)) {
		return lost(path, fmt.Sprintf("a %v cannot be the key of a JSON object", t.Key()))
	}
	if marshals(elem) && !elem.Implements(jsonMarshaler) && !elem.Implements(textMarshaler) {
		return lost(path, fmt.Sprintf("only a pointer to a %v can marshal itself; store pointers in the map", elem))
	}
	return c.value(elem, path+"[]")
}

// fields checks a struct. The map leads from each JSON name in the object so
// far to the field that has it.
func (c checker) fields(t reflect.Type, path string, names map[string]string) error {
	for field := range t.Fields() {
		tag, path := field.Tag.Get("json"), path+"."+field.Name
		name, _, _ := strings.Cut(tag, ",")
		embedded := field.Anonymous && indirect(field.Type).Kind() == reflect.Struct

		var err error
		switch {
		case tag == "-" || field.Name == "_":
		case !field.IsExported() && (!embedded || field.Type.Kind() == reflect.Pointer):
			err = lost(path, `it is not exported; export it, or tag it json:"-" to leave it out`)
		case embedded && name == "":
			// An embedded type is noted like a name, which ends a recursive one.
			if err = claim(names, indirect(field.Type).String()+"{}", path); err == nil {
				err = c.fields(indirect(field.Type), path, names)
			}
		default:
			if err = claim(names, cmp.Or(name, field.Name), path); err == nil {
				err = c.value(field.Type, path)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func claim(names map[string]string, name, path string) error {
	if other, taken := names[name]; taken {
		return lost(path, "it has the same JSON name as "+other)
	}
	names[name] = path
	return nil
}

// custom checks a type that writes its own JSON. Its author is trusted, unless
// the method is one that it got by embedding, which knows no other fields.
func custom(t reflect.Type, path string) error {
	if p := reflect.PointerTo(t); !p.Implements(jsonUnmarshaler) && !p.Implements(textUnmarshaler) {
		return lost(path, fmt.Sprintf("%v can marshal itself, but has no method to unmarshal", t))
	}
	if t.Kind() != reflect.Struct {
		return nil
	}
	for embedded := range t.Fields() {
		if !embedded.Anonymous || !marshals(indirect(embedded.Type)) || !sameJSON(t, embedded) {
			continue
		}
		for field := range t.Fields() {
			if field.Name != embedded.Name && field.Tag.Get("json") != "-" {
				return lost(path+"."+field.Name, "the embedded "+embedded.Name+" writes the JSON of the whole struct; give that field a name")
			}
		}
	}
	return nil
}

// sameJSON reports whether an empty struct is written just like a field of it.
func sameJSON(t reflect.Type, field reflect.StructField) bool {
	whole, part := reflect.New(t), reflect.New(indirect(field.Type))
	if field.Type.Kind() == reflect.Pointer {
		if !field.IsExported() {
			return true // it could not be decoded into either
		}
		whole.Elem().FieldByIndex(field.Index).Set(part)
	}
	a, errA := json.Marshal(whole.Interface())
	b, errB := json.Marshal(part.Interface())
	return (errA == nil) == (errB == nil) && bytes.Equal(a, b)
}

func marshals(t reflect.Type) bool {
	p := reflect.PointerTo(t)
	return p.Implements(jsonMarshaler) || p.Implements(textMarshaler)
}

func indirect(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

func isPointer[T any]() bool { return reflect.TypeFor[T]().Kind() == reflect.Pointer }

func lost(path, reason string) error {
	return fmt.Errorf("%s would not survive as JSON: %s", path, reason)
}

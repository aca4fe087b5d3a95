package connector

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/retry/retry/camunda"
)

// A parameter is a field of a connector's input or output.
type parameter struct {
	name     string
	index    []int
	typ      reflect.Type
	optional bool
}

type parameters []parameter

// parametersOf lists the fields of a struct, and those of the structs that it embeds.
func parametersOf(typ reflect.Type) (parameters, error) {
	if typ.Kind() != reflect.Struct {
		return nil, fmt.Errorf("%v is not a struct; for no parameters use struct{}", typ)
	}
	var all parameters
	for i := range typ.NumField() {
		field := typ.Field(i)
		found, err := parametersIn(field)
		if err != nil {
			return nil, fmt.Errorf("field %s of %v: %w", field.Name, typ, err)
		}
		all = append(all, found...)
	}
	seen := map[string]bool{}
	for _, p := range all {
		if seen[strings.ToLower(p.name)] {
			return nil, fmt.Errorf("%v has two fields for the parameter %q", typ, p.name)
		}
		seen[strings.ToLower(p.name)] = true
	}
	return all, nil
}

func parametersIn(field reflect.StructField) (parameters, error) {
	tag := field.Tag.Get("json")
	flags := strings.Split(tag, ",")
	name, flags, kind := strings.TrimSpace(flags[0]), flags[1:], field.Type.Kind()
	switch embedded := field.Anonymous && name == ""; {
	case tag == "-":
		return nil, nil
	case embedded && kind == reflect.Pointer:
		return nil, fmt.Errorf("embed %v itself, and not a pointer to it", field.Type.Elem())
	case embedded && kind == reflect.Struct && !readsItself(field.Type):
		inner, err := parametersOf(field.Type)
		for i := range inner {
			inner[i].index = slices.Concat(field.Index, inner[i].index)
		}
		return inner, err
	case !field.IsExported() && tag != "":
		return nil, errors.New("it has a json tag, but is not exported")
	case !field.IsExported():
		return nil, nil
	case kind == reflect.Chan, kind == reflect.Func, kind == reflect.Complex64, kind == reflect.Complex128:
		return nil, fmt.Errorf("no variable can hold a %v", field.Type)
	}
	optional := kind == reflect.Pointer || slices.Contains(flags, "omitempty") || slices.Contains(flags, "omitzero")
	return parameters{{name: cmp.Or(name, field.Name), index: field.Index, typ: field.Type, optional: optional}}, nil
}

// write returns every output, even an empty one: a mapping would otherwise
// find a process variable of the same name.
func (ps parameters) write(task *camunda.Task, out reflect.Value) camunda.Variables {
	variables := make(camunda.Variables, len(ps))
	for _, p := range ps {
		value := camunda.Local(out.FieldByIndex(p.index).Interface())
		// The engine refuses to turn a stored variable, such as an input, into a transient one.
		if !task.Has(p.name) {
			value = camunda.Transient(value)
		}
		variables[p.name] = value
	}
	return variables
}

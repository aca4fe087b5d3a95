package camunda

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/retry/retry/internal/enginerest"
)

// load completes a File, which is fetched without its content, and a Java-serialized object, which only
// the engine can read.
func load(ctx context.Context, client *enginerest.Client, execution, name string, value enginerest.Value) (enginerest.Value, error) {
	isJava := value.Type == typeObject && value.Info.Format == formatJava && !isNull(value)
	if !isJava && value.Type != typeFile {
		return value, nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if isJava {
		plain, err := client.Deserialized(ctx, execution, name)
		return enginerest.Value{Type: typeUntyped, Value: plain}, err
	}
	content, err := client.Content(ctx, execution, name)
	if err != nil {
		return value, err
	}
	value.Value, err = json.Marshal(content)
	return value, err
}

// Has reports whether the task has the variable, even if it is null.
func (t *Task) Has(name string) bool {
	_, ok := t.variables[name]
	return ok
}

// Names returns the names of the task's variables, sorted.
func (t *Task) Names() []string { return slices.Sorted(maps.Keys(t.variables)) }

// Var returns the task's variable of that name, from the nearest scope.
//
// T may be the type that [Variables] lists for it, or any other that holds it: a number goes into any
// numeric type in which it fits; Json, an Object and a Java map or list go into whatever JSON would;
// a File goes into a []byte. Null needs a pointer, map, slice or interface. Var[any] gives the listed
// type, with int16, int32 and int64 for Short, Integer and Long, and [encoding/json.Number] for the
// numbers inside a map or list. A Date inside a Java object, map or list goes into a [time.Time].
//
// A variable that is missing or does not suit T gives a [*VariableError]. Each read of a File or of a
// Java-serialized object asks the engine, within the handler's context, so it can fail in other ways too.
func Var[T any](task *Task, name string) (T, error) {
	var value, zero T
	if err := task.Scan(name, &value); err != nil {
		return zero, err
	}
	return value, nil
}

// Scan is [Var] for a type that is known only at run time. It stores the variable in what target points to.
func (t *Task) Scan(name string, target any) error {
	pointer := reflect.ValueOf(target)
	if pointer.Kind() != reflect.Pointer || pointer.IsNil() {
		return fmt.Errorf("camunda: variable %q: Scan needs a pointer that is not nil, and got %T", name, target)
	}
	fetched, ok := t.variables[name]
	if !ok {
		return &VariableError{Name: name, Err: ErrNoVariable}
	}
	whole := fetched
	if t.load != nil {
		var err error
		if whole, err = t.load(name, fetched); err != nil {
			return fmt.Errorf("camunda: getting variable %q from the engine: %w", name, err)
		}
	}
	if err := read(pointer.Elem(), whole, t.dates); err != nil {
		return &VariableError{Name: name, Err: fmt.Errorf("cannot read %s as %s: %w", cmp.Or(fetched.Info.ObjectType, fetched.Type), pointer.Type().Elem(), err)}
	}
	return nil
}

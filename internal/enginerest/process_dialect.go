package enginerest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"sync/atomic"
	"time"
)

// Dialect is what differs between engines in how they take variables. The rest of the program writes dates in
// [DateLayout] and collections with their Java types, and a Dialect translates. The zero value suits a default engine.
type Dialect struct {
	Dates DateFormat

	// dateCheck holds the result of parsing the last date that the engine wrote. It is nil before the first.
	dateCheck atomic.Pointer[error]
	// noSpin is set once the engine has refused a typed collection.
	noSpin atomic.Bool
}

// Normalize rewrites a date from the engine in [DateLayout]. One that is not in the format expected is left as it
// is, and makes the Client refuse to write Dates, as such an engine may ignore their offset.
func (d *Dialect) Normalize(date *string) {
	if *date == "" {
		return
	}
	t, err := d.Dates.Parse(*date)
	d.dateCheck.Store(&err)
	if err == nil && d.Dates != (DateFormat{}) {
		*date = t.Format(DateLayout)
	}
}

// write points each scope at its variables in the engine's dialect, and calls send. The maps themselves are not changed.
//
// Only an engine with Spin takes typed collections. Any other refuses them before it has run anything, and
// then send is called once more, with untyped ones.
func (c *Client) write(ctx context.Context, send func() error, scopes ...*map[string]Value) error {
	d := &c.Dialect
	if d.Dates != (DateFormat{}) || d.dateError() != nil {
		if err := translate(scopes, d.localDate); err != nil {
			return err
		}
	}
	if !d.noSpin.Load() {
		if err := send(); err == nil || !c.refusedCollection(ctx, err, scopes) {
			return err
		}
		d.noSpin.Store(true)
	}
	if err := translate(scopes, untyped); err != nil {
		return err
	}
	return send()
}

func (d *Dialect) dateError() error {
	if checked := d.dateCheck.Load(); checked != nil {
		return *checked
	}
	return nil
}

func (d *Dialect) localDate(v Value) (Value, error) {
	if v.Type != "Date" {
		return v, nil
	}
	t, err := time.Parse(`"`+DateLayout+`"`, string(v.Value))
	if err = errors.Join(err, d.dateError()); err != nil {
		return v, err
	}
	v.Value, err = json.Marshal(d.Dates.Format(t))
	return v, err
}

// untyped leaves a collection's types for the engine to infer from its JSON.
func untyped(v Value) (Value, error) {
	if plain, ok := v.Collection(); ok {
		return Value{Value: plain, Info: ValueInfo{Transient: v.Info.Transient}}, nil
	}
	return v, nil
}

// translate fails as the engine does for a value that it cannot convert.
func translate(scopes []*map[string]Value, convert func(Value) (Value, error)) error {
	for _, scope := range scopes {
		*scope = maps.Clone(*scope)
		for name, value := range *scope {
			converted, err := convert(value)
			if err != nil {
				return &Error{Status: http.StatusBadRequest, Type: "InvalidRequestException", Message: fmt.Sprintf("variable %q: %v", name, err)}
			}
			(*scope)[name] = converted
		}
	}
	return nil
}

// refusedCollection reports whether err means that the engine has no serializer for a collection in scopes.
func (c *Client) refusedCollection(ctx context.Context, err error, scopes []*map[string]Value) bool {
	for _, scope := range scopes {
		for _, value := range *scope {
			if _, ok := value.Collection(); !ok {
				continue
			}
			if mentions(err, "ENGINE-13033") { // a BPMN error failed, and the engine does not say why
				return c.lacksSpin(ctx)
			}
			if mentions(err, "Cannot find serializer") && mentions(err, "objectTypeName="+value.Info.ObjectType+",") {
				return true
			}
		}
	}
	return false
}

// lacksSpin sends a Json variable for a task that does not exist. The engine looks at the type first.
func (c *Client) lacksSpin(ctx context.Context) bool {
	probe := Report{Variables: map[string]Value{"probe": {Type: "Json"}}}
	return mentions(c.call(ctx, http.MethodPost, taskPath("no-such-task")+"/complete", probe, nil), "Unsupported value type")
}

func mentions(err error, fragment string) bool {
	var e *Error
	return errors.As(err, &e) && strings.Contains(e.Message, fragment)
}

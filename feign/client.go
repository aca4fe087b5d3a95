package feign

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/retry/retry"
)

// New returns a T whose function fields call the API at baseURL, and are safe
// for concurrent use. It checks every field and tag, and its error names each
// field that is wrong.
//
//	type Todos struct {
//		Get    func(ctx context.Context, id int64) (Todo, error)    `feign:"GET /todos/{id}" retry:"attempts=5"`
//		Search func(ctx context.Context, user *int) ([]Todo, error) `feign:"GET /todos?userId={user}"`
//		Create func(ctx context.Context, key string, t Todo) error  `feign:"POST /todos" header:"Idempotency-Key: {key}"`
//	}
//
// # Tags
//
//   - feign: the method, and a template of the path and query; or "-" to skip the field.
//   - header: templates of headers, separated by "|".
//   - retry: limits and backoff, in any form that [retry.Parse] reads.
//   - resend: "true" to say what [AllowResend] says, for every call.
//
// A field that is a struct, embedded or not, is filled in the same way. Its
// retry tag applies to those of its functions that have none.
//
// # Arguments
//
// The first is a context. The others fill the placeholders in order: path, query,
// then headers. A name that is repeated takes one argument. Strings, booleans,
// numbers and encoding.TextMarshalers fit, and each is escaped exactly once. In
// the query and the headers, a nil pointer omits a parameter and a slice
// repeats it.
//
// An http.Header sets headers. A url.Values adds to the query, unless it is the
// only body that a POST, PUT or PATCH could have: then it is a form. A [Link],
// unless it is empty, takes the place of the path and the query.
//
// One argument left over is the body. A string, []byte or io.Reader goes as it
// is, a [Multipart] as multipart/form-data, and anything else through the
// codec. A reader with ReadAt and Seek, such as a file, is read in place from
// its present offset, can always be sent again, and is left open. Any other
// streams as [Transport.RoundTrip] describes, and is closed if it can be.
//
// # Results
//
// A function returns error or (R, error). With <-chan error or
// <-chan retry.Result[R] it returns at once, and the channel gets one value and
// is closed. Any status but 2xx is a [*StatusError]. R is decoded by the codec,
// unless it is one of these:
//
//   - string or []byte: the body as it is;
//   - io.ReadCloser: the body as a stream, for the caller to close; if a GET's
//     breaks, it is resumed where the server can prove that it has not changed;
//   - [Response][T]: any of those, or a decoded T, with the status and the headers;
//   - *http.Response: the last response as [Transport.RoundTrip] returns it, for the caller to close.
func New[T any](baseURL string, options ...Option) (*T, error) {
	typ := reflect.TypeFor[T]()
	if typ.Kind() != reflect.Struct {
		return nil, fmt.Errorf("feign: %v is not a struct of functions", typ)
	}
	cfg, err := newConfig(baseURL, options)
	if err != nil {
		return nil, err
	}

	client := new(T)
	b := builder{config: cfg, owner: typ.Name()}
	b.fill(reflect.ValueOf(client).Elem(), "", nil)
	for _, field := range slices.Sorted(maps.Keys(b.config.methodPolicies)) {
		if !slices.Contains(b.fields, field) {
			b.fail(field, errors.New("WithMethodPolicy names it, but there is no such function"))
		}
	}
	if len(b.fields) == 0 && len(b.errs) == 0 {
		return nil, fmt.Errorf("feign: %v has no exported function with a feign tag", typ)
	}
	if len(b.errs) > 0 {
		return nil, errors.Join(b.errs...)
	}
	return client, nil
}

type builder struct {
	config *config
	owner  string
	fields []string
	errs   []error
}

// fill sets the functions in group. schedule is that of the nearest retry tag
// on the structs around them, or nil.
func (b *builder) fill(group reflect.Value, prefix string, schedule *retry.Policy) {
	for i := range group.NumField() {
		field := group.Type().Field(i)
		name := prefix + field.Name
		route, tagged := field.Tag.Lookup("feign")
		isGroup := field.Type.Kind() == reflect.Struct && !tagged
		switch {
		case route == "-":
		case isGroup && field.Anonymous:
			b.fill(group.Field(i), prefix, b.scheduleOf(field, name, schedule))
		case !field.IsExported():
			if tagged {
				b.fail(name, errors.New("it is not exported, so it cannot be set"))
			}
		case isGroup && hasExportedField(field.Type):
			b.fill(group.Field(i), name+".", b.scheduleOf(field, name, schedule))
		case field.Type.Kind() != reflect.Func:
			b.fail(name, fmt.Errorf(`its type is %v, and not a function; to skip it, tag it feign:"-"`, field.Type))
		default:
			b.fields = append(b.fields, name)
			m, err := newMethod(b.config, b.qualified(name), field, b.config.methodPolicies[name], schedule)
			if err != nil {
				b.fail(name, err)
				continue
			}
			group.Field(i).Set(reflect.MakeFunc(field.Type, m.invoke))
		}
	}
}

// scheduleOf returns the schedule for the functions of a struct field.
func (b *builder) scheduleOf(group reflect.StructField, name string, outer *retry.Policy) *retry.Policy {
	tags, err := parseTags(group.Tag)
	if err == nil && (tags.headers != "" || tags.resend) {
		err = errors.New("a struct takes only a retry tag; put header and resend tags on its functions")
	}
	if err != nil {
		b.fail(name, err)
	}
	return cmp.Or(tags.schedule, outer)
}

func hasExportedField(typ reflect.Type) bool {
	return slices.ContainsFunc(reflect.VisibleFields(typ), reflect.StructField.IsExported)
}

func (b *builder) qualified(field string) string {
	if b.owner == "" {
		return field
	}
	return b.owner + "." + field
}

func (b *builder) fail(field string, err error) {
	b.errs = append(b.errs, fmt.Errorf("feign: %s: %w", b.qualified(field), err))
}

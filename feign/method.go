package feign

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"github.com/retry/retry"
)

var (
	contextType = reflect.TypeFor[context.Context]()
	valuesType  = reflect.TypeFor[url.Values]()
	headerType  = reflect.TypeFor[http.Header]()
)

// A method is one function field, checked and ready to be called.
type method struct {
	name     string
	config   *config
	route    *route
	schedule *schedule
	resend   bool
	bodyArg  int
	encode   encoder // nil without a body
	result   result
}

func newMethod(c *config, base *url.URL, name string, field reflect.StructField, policy *retry.Policy) (*method, error) {
	tags, err := parseTags(field.Tag)
	if err != nil {
		return nil, err
	}
	policy = cmp.Or(policy, c.settings.Policy, retry.Default())
	if tags.schedule != nil {
		policy = policy.WithSchedule(tags.schedule)
	}
	m := &method{name: name, config: c, resend: tags.resend, schedule: newSchedule(policy).withDefaultTimeout(c.attemptTimeout)}
	if m.route, err = parseRoute(base, tags.route, tags.headers); err != nil {
		return nil, err
	}
	if err = m.bindArguments(field.Type); err != nil {
		return nil, err
	}
	if m.result, err = resultOf(field.Type); err != nil {
		return nil, err
	}
	if m.route.verb == http.MethodHead && m.result.form != noValue && m.result.form != asResponse {
		return nil, errors.New("the answer to a HEAD has no body; return error or (*http.Response, error)")
	}
	return m, nil
}

func (m *method) bindArguments(fn reflect.Type) error {
	if fn.NumIn() == 0 || fn.In(0) != contextType {
		return errors.New("its first argument must be a context.Context")
	}
	r := m.route
	var others []int
	for arg := 1; arg < fn.NumIn(); arg++ {
		switch fn.In(arg) {
		case valuesType:
			r.queryArgs = append(r.queryArgs, arg)
		case headerType:
			r.headerArgs = append(r.headerArgs, arg)
		default:
			others = append(others, arg)
		}
	}
	for i, s := range r.slots {
		if i == len(others) {
			return fmt.Errorf("no argument is left to fill {%s}", s.name)
		}
		if err := s.bind(others[i], fn.In(others[i])); err != nil {
			return err
		}
	}
	if err := r.checkSlices(); err != nil {
		return err
	}

	takesForm := r.verb == http.MethodPost || r.verb == http.MethodPut || r.verb == http.MethodPatch
	switch left, last := others[len(r.slots):], len(r.queryArgs)-1; {
	case len(left) > 1:
		return fmt.Errorf("%d arguments fill no placeholder, and only one can be the body", len(left))
	case len(left) == 1:
		return m.bindBody(left[0], fn.In(left[0]))
	case takesForm && last >= 0:
		form := r.queryArgs[last]
		r.queryArgs = r.queryArgs[:last]
		return m.bindBody(form, valuesType)
	}
	return nil
}

func (m *method) bindBody(arg int, typ reflect.Type) error {
	if verb := m.route.verb; verb == http.MethodGet || verb == http.MethodHead || verb == http.MethodTrace {
		return fmt.Errorf("argument %d fills no placeholder, and a %s has no body", arg+1, verb)
	}
	m.bodyArg, m.encode = arg, rawEncoder(typ)
	switch {
	case m.encode != nil:
		return nil
	case !isData(typ):
		return fmt.Errorf("argument %d is the body, but %v cannot be encoded", arg+1, typ)
	case m.config.codec.ContentType() != formType && slices.ContainsFunc(m.route.headers, declaresForm):
		return fmt.Errorf("its Content-Type is that of a form, so the body must be a url.Values or a feign.Multipart, and not %v", typ)
	}
	m.encode = codecEncoder(m.config.codec)
	return nil
}

func declaresForm(header parameter) bool {
	value := strings.ToLower(header.value.String())
	return header.name == "Content-Type" && (strings.HasPrefix(value, formType) || strings.HasPrefix(value, "multipart/"))
}

// invoke is the body of the function field.
func (m *method) invoke(args []reflect.Value) []reflect.Value {
	// Even an asynchronous call reads its arguments now, before the caller can change them.
	req, err := m.request(args)
	if err != nil {
		err = fmt.Errorf("feign: %s: %w", m.name, err)
	}
	if m.result.channel != nil {
		return m.result.later(func() (reflect.Value, error) { return m.send(req, err) })
	}
	return m.result.now(m.send(req, err))
}

func (m *method) request(args []reflect.Value) (*http.Request, error) {
	var body content
	if m.encode != nil && !isNil(args[m.bodyArg]) {
		var err error
		if body, err = m.encode(args[m.bodyArg]); err != nil {
			return nil, err
		}
	}
	req, err := m.requestHead(args)
	if err != nil {
		body.close()
		return nil, err
	}
	body.attach(req)
	return req, nil
}

func (m *method) requestHead(args []reflect.Value) (*http.Request, error) {
	ctx, _ := reflect.TypeAssert[context.Context](args[0])
	if ctx == nil {
		return nil, errors.New("the context is nil")
	}
	u, err := m.route.url(args)
	if err != nil {
		return nil, err
	}
	header, err := m.route.header(args)
	if err != nil {
		return nil, err
	}
	if m.result.form == decoded && header["Accept"] == nil {
		header["Accept"] = []string{m.config.codec.ContentType()}
	}
	req := http.Request{
		Method: m.route.verb, URL: u, Host: header.Get("Host"), Header: header,
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
	}
	return req.WithContext(ctx), nil
}

// send makes the call, unless its request could not be built. The value is
// invalid with an error, and for a function without one.
func (m *method) send(req *http.Request, unbuilt error) (value reflect.Value, err error) {
	if unbuilt != nil {
		return value, unbuilt
	}
	c := call{
		settings: &m.config.settings, schedule: m.schedule, req: req, allowed: m.resend,
		client: &m.config.client, decodeError: m.config.decodeError, strict: m.result.form != asResponse,
	}
	if s := scheduleIn(req.Context()); s != nil {
		c.schedule = s.withDefaultTimeout(m.config.attemptTimeout)
	}
	return m.result.obtain(&c, m.config)
}

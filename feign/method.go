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
	name    string
	config  *config
	route   *route
	policy  *retry.Policy
	resend  bool
	bodyArg int
	encode  encoder // nil without a body
	result  result
}

// newMethod takes the field's own policy, and the schedule of the struct around it. Either may be nil.
func newMethod(c *config, name string, field reflect.StructField, policy, schedule *retry.Policy) (*method, error) {
	tags, err := parseTags(field.Tag)
	if err != nil {
		return nil, err
	}
	if tags.route == "" {
		return nil, errors.New(`it needs a tag such as feign:"GET /todos/{id}", or feign:"-" to be skipped`)
	}
	policy = cmp.Or(policy, c.settings.Policy, retry.Default())
	if schedule = cmp.Or(tags.schedule, schedule); schedule != nil {
		policy = policy.WithSchedule(schedule)
	}
	m := &method{name: name, config: c, resend: tags.resend, policy: policy}
	if m.route, err = parseRoute(c.bases[0].url, tags.route, tags.headers); err != nil {
		return nil, err
	}
	if err = m.bindArguments(field.Type); err != nil {
		return nil, err
	}
	if m.result, err = resultOf(field.Type); err != nil {
		return nil, err
	}
	if m.route.verb == http.MethodHead && m.result.form != noValue && m.result.form != asResponse {
		return nil, errors.New("the answer to a HEAD has no body; return error, (feign.Response[struct{}], error) or (*http.Response, error)")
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
		case reflect.TypeFor[Link]():
			if r.linkArg != 0 {
				return errors.New("it takes two links, and can follow only one")
			}
			r.linkArg = arg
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
	req, to, err := m.request(args)
	if err != nil {
		return m.result.failed(fmt.Errorf("feign: %s: %w", m.name, err))
	}
	if m.result.channel != nil {
		return m.later(req, to)
	}
	c := m.newCall(req, to)
	return m.result.values(c.result(c.run()))
}

// later returns a channel on which the call's outcome will come.
func (m *method) later(req *http.Request, to target) []reflect.Value {
	channel := reflect.MakeChan(m.result.channel, 1)
	c := m.newCall(req, to)
	c.runAsync(func(err error) {
		value, err := c.result(err)
		m.result.deliver(channel, value, err)
	})
	return []reflect.Value{channel}
}

func (m *method) newCall(req *http.Request, to target) call {
	c := call{settings: &m.config.settings, req: req, method: m, target: to, allowed: m.resend}
	c.begin(m.policy)
	return c
}

func (m *method) request(args []reflect.Value) (*http.Request, target, error) {
	var body content
	if m.encode != nil && !isNil(args[m.bodyArg]) {
		var err error
		if body, err = m.encode(args[m.bodyArg]); err != nil {
			return nil, target{}, err
		}
	}
	u, to, err := m.address(args)
	var req *http.Request
	if err == nil {
		req, err = m.requestHead(u, args)
	}
	if err != nil {
		body.close()
		return nil, target{}, err
	}
	body.attach(req)
	return req, to, nil
}

// address returns the URL of a call, and the base URLs to which it may move.
func (m *method) address(args []reflect.Value) (u *url.URL, to target, err error) {
	if u, err = m.route.url(args); err != nil {
		return nil, to, err
	}
	bases := m.config.bases
	if arg := m.route.linkArg; arg != 0 && args[arg].Len() > 0 {
		if u, to.index, err = Link(args[arg].String()).resolve(u, bases); err != nil || !bases[to.index].contains(u) {
			return u, target{}, err
		}
	}
	if len(bases) > 1 {
		to.bases = bases
	}
	return u, to, nil
}

func (m *method) requestHead(u *url.URL, args []reflect.Value) (*http.Request, error) {
	ctx, _ := reflect.TypeAssert[context.Context](args[0])
	if ctx == nil {
		return nil, errors.New("the context is nil")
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

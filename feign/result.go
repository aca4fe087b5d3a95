package feign

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"strings"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/exchange"
)

var (
	errorType = reflect.TypeFor[error]()
	noError   = reflect.Zero(errorType)
)

// A result is what a function field returns, and how.
type result struct {
	form    resultForm
	value   reflect.Type // nil if there is only an error
	body    reflect.Type // value, or its T if it is a Response[T]
	channel reflect.Type // the two-way channel of an asynchronous call, or nil
}

type resultForm int

const (
	noValue resultForm = iota
	decoded
	asText
	asBytes
	asStream
	asResponse
)

func resultOf(fn reflect.Type) (result, error) {
	var r result
	switch {
	case fn.NumOut() == 1 && fn.Out(0) == errorType:
	case fn.NumOut() == 2 && fn.Out(1) == errorType:
		r.value = fn.Out(0)
	case fn.NumOut() == 1 && isOutcomeChannel(fn.Out(0)):
		outcome := fn.Out(0).Elem()
		r.channel = reflect.ChanOf(reflect.BothDir, outcome)
		if outcome != errorType {
			valueField, _ := outcome.FieldByName("Value")
			r.value = valueField.Type
		}
	default:
		return r, errors.New("it must return error, (T, error), <-chan error or <-chan retry.Result[T]")
	}

	r.body = r.value
	if r.value != nil && isInstance[Response[any]](r.value) {
		r.body = r.value.Field(0).Type
	}

	switch r.body {
	case nil:
	case reflect.TypeFor[string]():
		r.form = asText
	case reflect.TypeFor[[]byte]():
		r.form = asBytes
	case reflect.TypeFor[io.ReadCloser]():
		r.form = asStream
	case reflect.TypeFor[*http.Response]():
		if r.form = asResponse; r.body != r.value {
			return r, errors.New("an *http.Response has its status and headers already; return it without feign.Response")
		}
	default:
		if r.body != r.value && r.body == reflect.TypeFor[struct{}]() {
			break
		}
		r.form = decoded
		if r.body.Kind() == reflect.Pointer && isInstance[Response[any]](r.body.Elem()) {
			return r, errors.New("return the feign.Response itself, and not a pointer to it")
		}
		hasMethods := r.body.Kind() == reflect.Interface && r.body.NumMethod() > 0
		if !isData(r.body) || hasMethods || r.body == reflect.TypeFor[http.Response]() {
			return r, fmt.Errorf("no response can be decoded into %v; the raw forms are string, []byte, io.ReadCloser and *http.Response", r.body)
		}
	}
	return r, nil
}

func isOutcomeChannel(typ reflect.Type) bool {
	if typ.Kind() != reflect.Chan || typ.ChanDir() != reflect.RecvDir {
		return false
	}
	return typ.Elem() == errorType || isInstance[retry.Result[any]](typ.Elem())
}

// isInstance reports whether typ is an instance of the same generic type as T.
func isInstance[T any](typ reflect.Type) bool {
	generic := reflect.TypeFor[T]()
	name, _, _ := strings.Cut(generic.Name(), "[")
	return typ.PkgPath() == generic.PkgPath() && strings.HasPrefix(typ.Name(), name+"[")
}

// streams reports whether the caller reads the body, after the call has returned.
func (r *result) streams() bool { return r.form == asStream || r.form == asResponse }

// readResult reads a success within its attempt, so that a body which is cut off
// is a failure like any other.
func (c *call) readResult(out *outcome) error {
	r := &c.method.result
	value, err := r.read(out.resp, c.method.config)
	if err != nil {
		return fmt.Errorf("%s %s: %w", c.req.Method, c.address(out.req), err)
	}
	c.value = r.withResponse(value, out.resp, c.req.URL)
	return nil
}

func (r *result) read(resp *http.Response, cfg *config) (reflect.Value, error) {
	switch r.form {
	case noValue:
		cfg.settings.watchdog.drain(resp)
		_ = resp.Body.Close() // the status has said all that the caller wants to know
		return reflect.Value{}, nil
	case decoded, asText:
		exchange.Decompress(resp)
	default:
	}
	data, err := exchange.ReadBody(resp, cfg.maxResponseSize)
	switch status := resp.StatusCode; {
	case errors.Is(err, ErrResponseTooLarge):
		return reflect.Value{}, &exchange.UnusableError{Err: fmt.Errorf("%w; raise it with feign.WithMaxResponseSize, or return an io.ReadCloser", err)}
	case err != nil:
		return reflect.Value{}, fmt.Errorf("reading the response: %w", err)
	case r.form == asText:
		return reflect.ValueOf(string(data)), nil
	case r.form == asBytes:
		return reflect.ValueOf(data), nil
	case status == http.StatusNoContent, status == http.StatusResetContent, status == http.StatusAccepted && len(bytes.TrimSpace(data)) == 0:
		return reflect.Zero(r.body), nil
	}
	value := reflect.New(r.body)
	if err := cfg.codec.Unmarshal(data, value.Interface()); err != nil {
		return reflect.Value{}, &exchange.UnusableError{Err: fmt.Errorf("decoding a response of status %d, type %q and %d bytes into %v: %w",
			resp.StatusCode, resp.Header.Get("Content-Type"), len(data), r.body, err)}
	}
	return value.Elem(), nil
}

// withResponse returns body, in a Response if the function returns one. u is
// the URL that was asked for.
func (r *result) withResponse(body reflect.Value, resp *http.Response, u *url.URL) reflect.Value {
	if r.body == r.value {
		return body
	}
	if finalPath(resp) != "" {
		u = resp.Request.URL
	}
	response := reflect.New(r.value).Elem()
	if body.IsValid() {
		response.FieldByName("Value").Set(body)
	}
	response.FieldByName("StatusCode").SetInt(int64(resp.StatusCode))
	response.FieldByName("Header").Set(reflect.ValueOf(resp.Header))
	response.FieldByName("Next").SetString(string(nextLink(resp.Header, u)))
	return response
}

// result returns the value of a declarative call that ended with err. The value
// is invalid for a function without one.
func (c *call) result(err error) (reflect.Value, error) {
	switch r := &c.method.result; {
	case r.form == asResponse:
		resp, err := c.response(err) //nolint:bodyclose // the caller closes it
		return reflect.ValueOf(resp), err
	case err != nil:
		c.discard()
		return reflect.Value{}, err
	case r.form == asStream:
		body := c.resumable()
		return r.withResponse(reflect.ValueOf(&body).Elem(), c.resp, c.req.URL), nil
	}
	return c.value, nil
}

// values returns the results of a function that waits for its call.
func (r *result) values(value reflect.Value, err error) []reflect.Value {
	failure := noError
	if err != nil {
		failure = errorValue(err)
	}
	switch {
	case r.value == nil:
		return []reflect.Value{failure}
	case err != nil:
		value = reflect.Zero(r.value)
	}
	return []reflect.Value{value, failure}
}

func errorValue(err error) reflect.Value { return reflect.ValueOf(&err).Elem() }

// failed returns the results of a function whose request could not be built.
func (r *result) failed(err error) []reflect.Value {
	if r.channel == nil {
		return r.values(reflect.Value{}, err)
	}
	channel := reflect.MakeChan(r.channel, 1)
	r.deliver(channel, reflect.Value{}, err)
	return []reflect.Value{channel}
}

// deliver sends an error or a retry.Result on channel, and closes it.
func (r *result) deliver(channel, value reflect.Value, err error) {
	results := r.values(value, err)
	outcome := results[0]
	if r.value != nil {
		outcome = reflect.New(r.channel.Elem()).Elem()
		outcome.FieldByName("Value").Set(results[0])
		outcome.FieldByName("Err").Set(results[1])
	}
	channel.Send(outcome)
	channel.Close()
}

package feign

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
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
	value   reflect.Type // nil for noValue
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

	switch r.value {
	case nil:
	case reflect.TypeFor[string]():
		r.form = asText
	case reflect.TypeFor[[]byte]():
		r.form = asBytes
	case reflect.TypeFor[io.ReadCloser]():
		r.form = asStream
	case reflect.TypeFor[*http.Response]():
		r.form = asResponse
	default:
		r.form = decoded
		hasMethods := r.value.Kind() == reflect.Interface && r.value.NumMethod() > 0
		if !isData(r.value) || hasMethods || r.value == reflect.TypeFor[http.Response]() {
			return r, fmt.Errorf("no response can be decoded into %v; the raw forms are string, []byte, io.ReadCloser and *http.Response", r.value)
		}
	}
	return r, nil
}

func isOutcomeChannel(typ reflect.Type) bool {
	if typ.Kind() != reflect.Chan || typ.ChanDir() != reflect.RecvDir {
		return false
	}
	outcome := typ.Elem()
	return outcome == errorType ||
		outcome.PkgPath() == reflect.TypeFor[retry.Result[any]]().PkgPath() && strings.HasPrefix(outcome.Name(), "Result[")
}

// obtain runs c. Whatever it can, it reads within the attempt, so that a body
// which is cut off is a failure like any other.
func (r *result) obtain(c *call, cfg *config) (reflect.Value, error) {
	var value reflect.Value
	switch r.form {
	case asResponse:
		resp, err := c.response() //nolint:bodyclose // the caller closes it
		return reflect.ValueOf(resp), err
	case asStream:
	case noValue:
		c.receive = drain
	case decoded, asText, asBytes:
		req := c.req
		c.receive = func(resp *http.Response) (err error) {
			if value, err = r.read(resp, cfg); err != nil {
				return fmt.Errorf("%s %s: %w", req.Method, exchange.Address(req.URL), err)
			}
			return nil
		}
	}
	if err := c.run(); err != nil {
		c.discard()
		return reflect.Value{}, err
	}
	if r.form == asStream {
		return reflect.ValueOf(&c.resp.Body).Elem(), nil
	}
	return value, nil
}

// drain ends a success whose status says all that the caller wants to know.
func drain(resp *http.Response) error {
	peek(resp)
	_ = resp.Body.Close()
	return nil
}

func (r *result) read(resp *http.Response, cfg *config) (reflect.Value, error) {
	data, err := exchange.ReadBody(resp, cfg.maxResponseSize)
	switch {
	case errors.Is(err, ErrResponseTooLarge):
		return reflect.Value{}, &unusableError{fmt.Errorf("%w; raise it with feign.WithMaxResponseSize, or return an io.ReadCloser", err)}
	case err != nil:
		return reflect.Value{}, fmt.Errorf("reading the response: %w", err)
	case r.form == asText:
		return reflect.ValueOf(string(data)), nil
	case r.form == asBytes:
		return reflect.ValueOf(data), nil
	case resp.StatusCode == http.StatusNoContent, resp.StatusCode == http.StatusResetContent:
		return reflect.Zero(r.value), nil
	}
	value := reflect.New(r.value)
	if err := cfg.codec.Unmarshal(data, value.Interface()); err != nil {
		return reflect.Value{}, &unusableError{fmt.Errorf("decoding a response of status %d, type %q and %d bytes into %v: %w",
			resp.StatusCode, resp.Header.Get("Content-Type"), len(data), r.value, err)}
	}
	return value.Elem(), nil
}

// now returns the results of a function that waits for its call.
func (r *result) now(value reflect.Value, err error) []reflect.Value {
	failure := noError
	if err != nil {
		failure = errorValue(err)
	}
	switch {
	case r.form == noValue:
		return []reflect.Value{failure}
	case err != nil:
		value = reflect.Zero(r.value)
	}
	return []reflect.Value{value, failure}
}

func errorValue(err error) reflect.Value { return reflect.ValueOf(&err).Elem() }

// later returns the result of a function that does not: a channel on which the
// outcome of send will come. A panic comes as a *retry.PanicError.
func (r *result) later(send func() (reflect.Value, error)) []reflect.Value {
	channel := reflect.MakeChan(r.channel, 1)
	go func() {
		value, err := reflect.Value{}, errGoexit
		defer func() {
			channel.Send(r.outcome(value, err))
			channel.Close()
		}()
		err = retry.Catch(context.Background(), func(context.Context) (err error) {
			value, err = send()
			return err
		})
	}()
	return []reflect.Value{channel}
}

var errGoexit error = &retry.PanicError{Value: "runtime.Goexit was called"}

// outcome returns what goes on the channel: an error, or a retry.Result.
func (r *result) outcome(value reflect.Value, err error) reflect.Value {
	results := r.now(value, err)
	if r.form == noValue {
		return results[0]
	}
	outcome := reflect.New(r.channel.Elem()).Elem()
	outcome.FieldByName("Value").Set(results[0])
	outcome.FieldByName("Err").Set(results[1])
	return outcome
}

// Package payload turns requests into JSON and back, and refuses whatever
// package encoding/json would drop or alter in silence.
package payload

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"unicode/utf8"

	"github.com/retry/retry"
)

// ErrUnknownField marks JSON that would decode but for a field its type lacks.
var ErrUnknownField = errors.New("a field would be dropped")

var errNotUTF8 = errors.New("it holds text that is not UTF-8; use []byte for binary data")

// Encode returns the JSON of a request.
func Encode[T any](req *T) ([]byte, error) {
	var buf bytes.Buffer
	encoder := json.NewEncoder(&buf)
	encoder.SetEscapeHTML(false) // or markup would count sixfold against the size limit
	if err := encoder.Encode(req); err != nil {
		return nil, err
	}
	data := bytes.TrimSuffix(buf.Bytes(), []byte("\n"))
	switch {
	case string(data) == "null" && isPointer[T]():
		return nil, errors.New("it is nil")
	case !utf8.Valid(data) || hasReplacement(data):
		return nil, errNotUTF8
	}
	return data, nil
}

// Blank returns the JSON of an empty request, or null if that does not encode.
func Blank[T any]() (data []byte) {
	// A type's own method need not expect a zero value, and may panic.
	err := retry.Catch(context.Background(), func(context.Context) (err error) {
		data, err = json.Marshal(reflect.New(indirect(reflect.TypeFor[T]())).Interface())
		return err
	})
	if err != nil {
		return []byte("null")
	}
	return data
}

// hasReplacement finds the escape that stands for a byte that was not UTF-8. A
// genuine U+FFFD is written unescaped.
func hasReplacement(data []byte) bool {
	for {
		i := bytes.IndexByte(data, '\\')
		if i < 0 {
			return false
		}
		if bytes.HasPrefix(data[i:], []byte(`\ufffd`)) {
			return true
		}
		data = data[i+2:]
	}
}

// Decode is the reverse of [Encode].
func Decode[T any](data []byte) (T, error) {
	var req T
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&req)
	if err == nil && len(bytes.Trim(data[decoder.InputOffset():], " \t\r\n")) == 0 {
		return req, nil
	}
	// The lenient decoder names every other fault, and so tells them apart.
	if lenient := json.Unmarshal(data, new(T)); lenient != nil {
		return req, lenient
	}
	return req, fmt.Errorf("%w: %w", ErrUnknownField, err)
}

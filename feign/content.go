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
)

const (
	binaryType = "application/octet-stream"
	formType   = "application/x-www-form-urlencoded"
)

// content is a request's body, or a part of it. Its zero value is no body.
type content struct {
	mediaType string
	size      int64
	open      func() io.Reader // returns an independent reader each time; nil for a stream
	stream    io.ReadCloser
}

func bytesContent(mediaType string, data []byte) content {
	return content{mediaType: mediaType, size: int64(len(data)), open: func() io.Reader { return bytes.NewReader(data) }}
}

func stringContent(mediaType, text string) content {
	return content{mediaType: mediaType, size: int64(len(text)), open: func() io.Reader { return strings.NewReader(text) }}
}

func readerContent(r io.Reader) content {
	if buffer, ok := r.(*bytes.Buffer); ok {
		return bytesContent(binaryType, buffer.Bytes())
	}
	if file, ok := r.(randomAccess); ok {
		if offset, size, known := remainder(file); known {
			open := func() io.Reader { return io.NewSectionReader(file, offset, size) }
			return content{mediaType: binaryType, size: size, open: open}
		}
	}
	if closer, ok := r.(io.ReadCloser); ok {
		return content{mediaType: binaryType, stream: closer}
	}
	return content{mediaType: binaryType, stream: io.NopCloser(r)}
}

type randomAccess interface {
	io.ReaderAt
	io.Seeker
}

// remainder measures what is left of file, which it cannot for a pipe or a device.
func remainder(file randomAccess) (offset, size int64, known bool) {
	offset, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return 0, 0, false
	}
	end, endErr := file.Seek(0, io.SeekEnd)
	_, backErr := file.Seek(offset, io.SeekStart)
	_, beyondErr := file.ReadAt(make([]byte, 1), end)
	return offset, max(end-offset, 0), endErr == nil && backErr == nil && errors.Is(beyondErr, io.EOF)
}

// attach makes c the body of req.
func (c content) attach(req *http.Request) {
	req.Body = c.stream
	if open := c.open; c.size > 0 {
		req.ContentLength = c.size
		req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(open()), nil }
		req.Body = io.NopCloser(open())
	}
	// No other type than ours has the right boundary.
	if c.mediaType != "" && (req.Header["Content-Type"] == nil || strings.HasPrefix(c.mediaType, "multipart/")) {
		req.Header["Content-Type"] = []string{c.mediaType}
	}
}

// close lets go of content that will not be sent.
func (c content) close() {
	if c.stream != nil {
		_ = c.stream.Close()
	}
}

// An encoder turns an argument into a body.
type encoder func(reflect.Value) (content, error)

// rawEncoder returns the encoder of a type that does not go through the codec, or nil.
func rawEncoder(typ reflect.Type) encoder {
	switch {
	case typ == reflect.TypeFor[string]():
		return func(v reflect.Value) (content, error) {
			return stringContent("text/plain; charset=utf-8", v.String()), nil
		}
	case typ == reflect.TypeFor[[]byte]():
		return func(v reflect.Value) (content, error) { return bytesContent(binaryType, v.Bytes()), nil }
	case typ == valuesType:
		return encoderOf(func(form url.Values) (content, error) { return stringContent(formType, form.Encode()), nil })
	case typ == reflect.TypeFor[Multipart]():
		return encoderOf(Multipart.content)
	case typ.Implements(reflect.TypeFor[io.Reader]()):
		return encoderOf(func(r io.Reader) (content, error) { return readerContent(r), nil })
	}
	return nil
}

func encoderOf[T any](encode func(T) (content, error)) encoder {
	return func(v reflect.Value) (content, error) {
		value, _ := reflect.TypeAssert[T](v)
		return encode(value)
	}
}

func codecEncoder(codec Codec) encoder {
	return func(v reflect.Value) (content, error) {
		value := v.Interface()
		if _, isReader := value.(io.Reader); isReader {
			return content{}, fmt.Errorf("the body is a reader (%T), so its parameter must be declared as io.Reader", value)
		}
		data, err := codec.Marshal(value)
		if err != nil {
			return content{}, fmt.Errorf("encoding the body: %w", err)
		}
		return bytesContent(codec.ContentType(), data), nil
	}
}

// isNil reports whether v is a nil pointer or interface, which stands for no body.
func isNil(v reflect.Value) bool {
	if v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	return !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil()
}

// isData reports whether a codec could hold values of typ.
func isData(typ reflect.Type) bool {
	switch typ.Kind() {
	case reflect.Chan, reflect.Func, reflect.UnsafePointer:
		return false
	default:
		return !typ.Implements(contextType)
	}
}

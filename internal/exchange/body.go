package exchange

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
)

// ErrTooLarge is the error of [ReadBody] for a body above its limit.
var ErrTooLarge = errors.New("response too large")

// ReadBody reads and closes resp's body. limit applies after decompression.
func ReadBody(resp *http.Response, limit int64) ([]byte, error) {
	defer resp.Body.Close()
	if resp.Body == http.NoBody || resp.Request != nil && resp.Request.Method == http.MethodHead {
		return nil, nil
	}
	if resp.ContentLength > limit {
		return nil, tooLarge(limit)
	}
	// A declared length is only a claim, so it reserves a bounded amount.
	const leastRoom, mostReserved = 512, 16 << 20
	room := int64(leastRoom)
	if resp.ContentLength > 0 {
		room = min(resp.ContentLength, mostReserved) + 1 // one more, to see the end
	}
	data := make([]byte, 0, room)
	for {
		n, err := resp.Body.Read(data[len(data):cap(data)])
		data = data[:len(data)+n]
		switch size := int64(len(data)); {
		case size > limit:
			return nil, tooLarge(limit)
		case err == io.EOF:
			return data, nil
		case err != nil:
			return nil, err
		case len(data) == cap(data):
			data = slices.Grow(data, int(min(size, limit-size))+1)
		}
	}
}

func tooLarge(limit int64) error {
	return fmt.Errorf("%w: its body is over the limit of %d bytes", ErrTooLarge, limit)
}

// Decompress undoes the gzip encoding of resp's body. net/http does that only
// where it was the one to ask for it.
func Decompress(resp *http.Response) {
	encodings := resp.Header["Content-Encoding"]
	if len(encodings) == 1 && (strings.EqualFold(encodings[0], "gzip") || strings.EqualFold(encodings[0], "x-gzip")) {
		resp.Header.Del("Content-Encoding")
		resp.Header.Del("Content-Length")
		resp.Body, resp.ContentLength, resp.Uncompressed = &gzipBody{ReadCloser: resp.Body}, -1, true
	}
}

// A gzipBody waits for no byte until it is read.
type gzipBody struct {
	io.ReadCloser
	plain *gzip.Reader
	err   error
}

func (b *gzipBody) Read(p []byte) (int, error) {
	if b.plain == nil && b.err == nil {
		b.plain, b.err = gzip.NewReader(b.ReadCloser)
	}
	if b.err != nil {
		return 0, b.err
	}
	return b.plain.Read(p)
}

// IsReadable reports whether resp has a body that its request's context governs.
// After a 101 the body is the connection, which must stay writable.
func IsReadable(resp *http.Response) bool {
	return resp.Body != http.NoBody && resp.StatusCode != http.StatusSwitchingProtocols
}

// CancelOnClose makes the context of resp's request last until its body is closed.
func CancelOnClose(resp *http.Response, cancel context.CancelFunc) {
	if IsReadable(resp) {
		resp.Body = &cancelingBody{resp.Body, cancel}
	} else {
		cancel()
	}
}

type cancelingBody struct {
	io.ReadCloser
	cancel context.CancelFunc
}

func (b *cancelingBody) Close() error {
	defer b.cancel()
	return b.ReadCloser.Close()
}

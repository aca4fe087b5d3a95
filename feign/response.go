package feign

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/retry/retry/internal/exchange"
)

// The bounds within which a response is drained, so that its connection can
// serve again. Beyond them, a new connection is cheaper.
const (
	maxPeek     = 64 << 10
	maxPeekTime = 500 * time.Millisecond
)

// peek returns the start of resp's body, and leaves all of it to be read. A
// body within the bounds is thereby drained, which frees its connection.
func peek(resp *http.Response) []byte {
	if resp.Body == http.NoBody {
		return nil
	}
	buffer := newReplayBuffer(resp.Body, resp.ContentLength, maxPeek)
	start := buffer.head(maxPeekTime)
	resp.Body, _ = buffer.open(context.Background()) // it cannot fail before it has had a reader
	buffer.release()
	return start
}

var errTooSlow = errors.New("feign: the body of the failed response was too slow, and was dropped for a retry")

// drain is peek for a response that is about to be discarded. It needs no
// goroutine, because it may close a body that is too slow.
func (w *watchdog) drain(resp *http.Response) []byte {
	source := resp.Body
	if source == http.NoBody {
		return nil
	}
	b := &drainedBody{rest: source}
	w.watch(b)
	room := 512
	if resp.ContentLength > 0 {
		room = int(min(resp.ContentLength, maxPeek)) + 1 // one more, to see the end
	}
	start := make([]byte, 0, room)
	for b.err == nil && len(start) <= maxPeek {
		if len(start) == cap(start) {
			start = slices.Grow(start, min(3*len(start), maxPeek+1-len(start)))
		}
		var n int
		n, b.err = source.Read(start[len(start):cap(start)])
		start = start[:len(start)+n]
	}
	if !w.release(b) {
		if b.rest = http.NoBody; b.err != io.EOF { //nolint:errorlint // a reader ends with io.EOF itself
			b.err = errTooSlow
		}
	}
	b.start, resp.Body = start, b
	return slices.Clip(start[:min(len(start), maxPeek)])
}

// A drainedBody keeps what was drained. If the retry does not happen, as when a
// dependency holds it, the caller gets this response and reads it.
type drainedBody struct {
	watched
	start []byte
	err   error // what followed start, or nil if rest does
	rest  io.ReadCloser
}

func (b *drainedBody) Read(p []byte) (int, error) {
	switch {
	case len(b.start) > 0:
		n := copy(p, b.start)
		b.start = b.start[n:]
		return n, nil
	case b.err != nil:
		return 0, b.err
	}
	return b.rest.Read(p)
}

func (b *drainedBody) Close() error { return b.rest.Close() }

const mayBeApplied = "the request may have been applied"

// markReadErrors keeps a policy around the call from repeating a request because
// its response could not be read.
func markReadErrors(resp *http.Response) {
	if exchange.IsReadable(resp) {
		resp.Body = &appliedBody{resp.Body}
	}
}

type appliedBody struct{ io.ReadCloser }

func (b *appliedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && err != io.EOF { //nolint:errorlint // a reader ends with io.EOF itself
		err = exchange.Unsafe(err, mayBeApplied)
	}
	return n, err
}

package feign

import (
	"context"
	"io"
	"net/http"
	"time"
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
	t := newTape(resp.Body, resp.ContentLength, maxPeek)
	start := t.head(maxPeekTime)
	resp.Body, _ = t.open(context.Background()) // it cannot fail before it has had a reader
	t.release()
	return start
}

// cancelOnClose makes resp's attempt last until its body is closed.
func cancelOnClose(resp *http.Response, cancel context.CancelFunc) {
	// After a 101 the body is the connection, which must stay writable and
	// which the context no longer governs.
	if resp.Body == http.NoBody || resp.StatusCode == http.StatusSwitchingProtocols {
		cancel()
		return
	}
	resp.Body = &cancelingBody{resp.Body, cancel}
}

type cancelingBody struct {
	io.ReadCloser
	cancel context.CancelFunc
}

func (b *cancelingBody) Close() error {
	defer b.cancel()
	return b.ReadCloser.Close()
}

package feign

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"
)

var (
	errSpilled = errors.New("feign: the body has no GetBody, and too much of it was sent to send it again")

	// errReaderClosed is transient: on losing an HTTP/2 connection, net/http
	// can close a body and then try to send it on another.
	errReaderClosed = fmt.Errorf("feign: %w", http.ErrBodyReadAfterClose)
)

// A tape lets a stream be read again from its start, for as long as no more
// than limit bytes of it have been read. It has one reader at a time: opening
// another fences off the one before.
//
// While it records, only a goroutine of its own reads the source. So a reader
// that waits for a slow source can be fenced off at once, and the bytes for
// which it waited go to the next.
type tape struct {
	source io.ReadCloser
	limit  int
	first  int // the size of the first buffer

	mu       sync.Mutex
	changed  sync.Cond
	kept     []byte
	err      error       // what ended the source
	reader   *tapeReader // nil once that is closed
	fetching bool        // the goroutine is reading the source
	filling  bool        // and goes on for as long as there is room
	held     bool        // a new reader may follow, so the tape must not spill
	spilled  bool        // kept is gone, and the reader reads the source itself
	released bool        // no new reader will follow
	closed   bool
}

// newTape records source, whose length is size if that is positive.
func newTape(source io.ReadCloser, size int64, limit int) *tape {
	t := &tape{source: source, limit: limit, first: 4 << 10}
	if size > 0 {
		t.first = int(min(size, int64(limit))) + 1 // one more, to see the end
	}
	t.changed.L = &t.mu
	return t
}

// open returns a reader of the whole stream, which stops waiting for the
// source when ctx ends.
func (t *tape) open(ctx context.Context) (io.ReadCloser, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.spilled || t.closed {
		return nil, errSpilled
	}
	t.reader, t.held = &tapeReader{tape: t, ctx: ctx}, false
	t.changed.Broadcast()
	return t.reader, nil
}

// fence ends the present reader.
func (t *tape) fence() {
	t.mu.Lock()
	t.reader = nil
	_ = t.settleAndUnlock()
}

// hold reports whether the whole stream can be read again, and keeps it so
// until open or release.
func (t *tape) hold() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.held = !t.spilled && (t.err == nil || t.err == io.EOF) //nolint:errorlint // a reader ends with io.EOF itself
	return t.held
}

// release promises that no reader will be opened. The source is closed when
// the present reader is.
func (t *tape) release() {
	t.mu.Lock()
	t.released, t.held = true, false
	_ = t.settleAndUnlock()
}

// settleAndUnlock closes the source if nothing can read it any more.
func (t *tape) settleAndUnlock() error {
	done := !t.closed && t.reader == nil && (t.released || t.spilled)
	t.closed = t.closed || done
	t.changed.Broadcast()
	t.mu.Unlock()
	if done {
		return t.source.Close()
	}
	return nil
}

// head returns a copy of as much of the stream as comes within wait, up to the
// limit. It is for a tape that has no reader yet.
func (t *tape) head(wait time.Duration) []byte {
	t.mu.Lock()
	defer t.mu.Unlock()
	deadline := time.Now().Add(wait)
	defer time.AfterFunc(wait, t.wake).Stop()
	t.filling = true
	for t.hasRoom() && time.Until(deadline) > 0 {
		t.fetch()
		t.changed.Wait()
	}
	t.filling = false
	return slices.Clone(t.kept[:min(len(t.kept), t.limit)])
}

// fetch starts a read of the source, unless one is under way. It reads one byte
// past the limit at most.
func (t *tape) fetch() {
	if t.fetching {
		return
	}
	t.fetching = true
	go func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		for again := true; again; again = t.filling && t.hasRoom() {
			size := len(t.kept)
			if size == cap(t.kept) {
				t.kept = slices.Grow(t.kept, min(max(3*size, t.first), t.limit+1-size))
			}
			room := t.kept[size:min(cap(t.kept), t.limit+1)]
			t.mu.Unlock()
			n, err := t.source.Read(room)
			t.mu.Lock()
			t.kept, t.err = t.kept[:size+n], err
		}
		t.fetching = false
		t.changed.Broadcast()
	}()
}

func (t *tape) hasRoom() bool { return t.err == nil && len(t.kept) <= t.limit }

func (t *tape) wake() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.changed.Broadcast()
}

type tapeReader struct {
	tape   *tape
	ctx    context.Context
	offset int
}

func (r *tapeReader) Read(p []byte) (int, error) {
	n, spilled, err := r.readKept(p)
	if spilled {
		return r.tape.source.Read(p)
	}
	return n, err
}

func (r *tapeReader) readKept(p []byte) (n int, spilled bool, err error) {
	t := r.tape
	t.mu.Lock()
	defer t.mu.Unlock()
	for {
		full := len(t.kept) > t.limit
		switch {
		case t.reader != r:
			return 0, false, errReaderClosed
		case t.spilled:
			return 0, true, nil
		case r.offset < len(t.kept):
			n = copy(p, t.kept[r.offset:])
			r.offset += n
			return n, false, nil
		case t.err != nil:
			return 0, false, t.err
		case r.ctx.Err() != nil:
			return 0, false, context.Cause(r.ctx)
		case t.fetching, full && t.held:
			stop := context.AfterFunc(r.ctx, t.wake)
			t.changed.Wait()
			stop()
		case full, t.released:
			t.kept, t.spilled = nil, true
		default:
			t.fetch()
		}
	}
}

func (r *tapeReader) Close() error {
	t := r.tape
	t.mu.Lock()
	if t.reader == r {
		t.reader = nil
	}
	return t.settleAndUnlock()
}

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

// A replayBuffer lets a stream be read again from its start, for as long as no more
// than limit bytes of it have been read. It has one reader at a time: opening
// another fences off the one before.
//
// While it records, only a goroutine of its own reads the source. So a reader
// that waits for a slow source can be fenced off at once, and the bytes for
// which it waited go to the next.
type replayBuffer struct {
	source io.ReadCloser
	limit  int
	first  int // the size of the first buffer

	mu       sync.Mutex
	changed  sync.Cond
	kept     []byte
	err      error         // what ended the source
	reader   *replayReader // nil once that is closed
	fetching bool          // the goroutine is reading the source
	filling  bool          // and goes on for as long as there is room
	held     bool          // a new reader may follow, so the buffer must not spill
	spilled  bool          // kept is gone, and the reader reads the source itself
	released bool          // no new reader will follow
	closed   bool
}

// newReplayBuffer records source, whose length is size if that is positive.
func newReplayBuffer(source io.ReadCloser, size int64, limit int) *replayBuffer {
	b := &replayBuffer{source: source, limit: limit, first: 4 << 10}
	if size > 0 {
		b.first = int(min(size, int64(limit))) + 1 // one more, to see the end
	}
	b.changed.L = &b.mu
	return b
}

// open returns a reader of the whole stream, which stops waiting for the
// source when ctx ends.
func (b *replayBuffer) open(ctx context.Context) (io.ReadCloser, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.spilled || b.closed {
		return nil, errSpilled
	}
	b.reader, b.held = &replayReader{buffer: b, ctx: ctx}, false
	b.changed.Broadcast()
	return b.reader, nil
}

// fence ends the present reader.
func (b *replayBuffer) fence() {
	b.mu.Lock()
	b.reader = nil
	_ = b.unlockAndCloseIfDone()
}

// hold reports whether the whole stream can be read again, and keeps it so
// until open or release.
func (b *replayBuffer) hold() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.held = !b.spilled && (b.err == nil || b.err == io.EOF) //nolint:errorlint // a reader ends with io.EOF itself
	return b.held
}

// release promises that no reader will be opened. The source is closed when
// the present reader is.
func (b *replayBuffer) release() {
	b.mu.Lock()
	b.released, b.held = true, false
	_ = b.unlockAndCloseIfDone()
}

// unlockAndCloseIfDone closes the source if nothing can read it any more.
func (b *replayBuffer) unlockAndCloseIfDone() error {
	done := !b.closed && b.reader == nil && (b.released || b.spilled)
	b.closed = b.closed || done
	b.changed.Broadcast()
	b.mu.Unlock()
	if done {
		return b.source.Close()
	}
	return nil
}

// head returns a copy of as much of the stream as comes within wait, up to the
// limit. It is for a buffer that has no reader yet.
func (b *replayBuffer) head(wait time.Duration) []byte {
	b.mu.Lock()
	defer b.mu.Unlock()
	deadline := time.Now().Add(wait)
	defer time.AfterFunc(wait, b.wake).Stop()
	b.filling = true
	for b.hasRoom() && time.Until(deadline) > 0 {
		b.fetch()
		b.changed.Wait()
	}
	b.filling = false
	return slices.Clone(b.kept[:min(len(b.kept), b.limit)])
}

// fetch starts a read of the source, unless one is under way. It reads one byte
// past the limit at most.
func (b *replayBuffer) fetch() {
	if b.fetching {
		return
	}
	b.fetching = true
	go func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		for again := true; again; again = b.filling && b.hasRoom() {
			size := len(b.kept)
			if size == cap(b.kept) {
				b.kept = slices.Grow(b.kept, min(max(3*size, b.first), b.limit+1-size))
			}
			room := b.kept[size:min(cap(b.kept), b.limit+1)]
			b.mu.Unlock()
			n, err := b.source.Read(room)
			b.mu.Lock()
			b.kept, b.err = b.kept[:size+n], err
		}
		b.fetching = false
		b.changed.Broadcast()
	}()
}

func (b *replayBuffer) hasRoom() bool { return b.err == nil && len(b.kept) <= b.limit }

func (b *replayBuffer) wake() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.changed.Broadcast()
}

type replayReader struct {
	buffer *replayBuffer
	ctx    context.Context
	offset int
}

func (r *replayReader) Read(p []byte) (int, error) {
	n, spilled, err := r.readKept(p)
	if spilled {
		return r.buffer.source.Read(p)
	}
	return n, err
}

func (r *replayReader) readKept(p []byte) (n int, spilled bool, err error) {
	b := r.buffer
	b.mu.Lock()
	defer b.mu.Unlock()
	for {
		full := len(b.kept) > b.limit
		switch {
		case b.reader != r:
			return 0, false, errReaderClosed
		case b.spilled:
			return 0, true, nil
		case r.offset < len(b.kept):
			n = copy(p, b.kept[r.offset:])
			r.offset += n
			return n, false, nil
		case b.err != nil:
			return 0, false, b.err
		case r.ctx.Err() != nil:
			return 0, false, context.Cause(r.ctx)
		case b.fetching, full && b.held:
			stop := context.AfterFunc(r.ctx, b.wake)
			b.changed.Wait()
			stop()
		case full, b.released:
			b.kept, b.spilled = nil, true
		default:
			b.fetch()
		}
	}
}

func (r *replayReader) Close() error {
	b := r.buffer
	b.mu.Lock()
	if b.reader == r {
		b.reader = nil
	}
	return b.unlockAndCloseIfDone()
}

package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"sync"
	"syscall"
	"time"
)

// relayWindow is how far a relay looks ahead: the default capacity of a pipe.
const relayWindow = 64 << 10

var errAttemptOver = errors.New("the attempt is over")

// A relay is the input for a pipe or a socket. It puts a pipe of its own in the
// stream's place, and fills that with copies of the bytes that wait in the
// stream. It takes them from the stream only once the command has read them, so
// the rest stays for whoever reads next. What it took, it replays to later
// attempts.
type relay struct {
	fd     int // the descriptor that the command inherits
	source int
	peek   peekFunc
	window []byte

	taken   spool
	keepErr error // why taken is incomplete

	stop func() // ends the current attempt's feed, and waits for it
}

// openStream returns the input for a pipe or a socket.
func openStream(fd uintptr) input {
	r := &relay{fd: int(fd), window: make([]byte, relayWindow)}
	var err error
	if r.peek, err = peekerFor(r.fd); err == nil {
		r.source, err = fcntl(r.fd, syscall.F_DUPFD_CLOEXEC, 3)
	}
	if err != nil {
		return &oneShotInput{fd: fd}
	}
	return r
}

func (r *relay) begin(broke chan<- error) error {
	var data, stop [2]int
	if err := cmp.Or(syscall.Pipe2(data[:], syscall.O_CLOEXEC), syscall.Pipe2(stop[:], syscall.O_CLOEXEC)); err != nil {
		return err
	}
	if err := cmp.Or(syscall.Dup3(data[0], r.fd, 0), syscall.Close(data[0]), syscall.SetNonblock(data[1], true)); err != nil {
		return err
	}

	filled, stopped := make(chan struct{}), make(chan struct{})
	f := &feed{pipe: data[1], stop: stop[0], idle: sync.OnceFunc(func() { close(filled) })}
	go func() {
		defer close(stopped)
		err := r.copyTo(f)
		if err != nil && !errors.Is(err, errAttemptOver) {
			// The pipe stays open, or the command would take a part for the whole.
			broke <- fmt.Errorf("reading its input: %w", err)
			f.await(-1, 0, forever)
		}
		_ = syscall.Close(f.pipe)
		f.idle()
	}()
	r.stop = func() {
		_ = syscall.Close(stop[1])
		<-stopped
		_ = syscall.Close(stop[0])
	}
	<-filled // a command may check for input without waiting for it
	return nil
}

func (r *relay) end() error {
	r.stop()
	if r.keepErr != nil {
		return fmt.Errorf("its input could not be kept: %w", r.keepErr)
	}
	return nil
}

// copyTo sends what earlier attempts read, and then the stream up to its end.
func (r *relay) copyTo(f *feed) error {
	for replay := r.taken.reader(); ; {
		n, err := replay.Read(r.window)
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil {
			_, err = f.send(r.window[:n])
		}
		if err != nil {
			return err
		}
	}
	for {
		n, err := r.peek(r.source, r.window)
		switch {
		case errors.Is(err, syscall.EAGAIN):
			if !f.await(r.source, pollIn, forever) {
				return errAttemptOver
			}
		case err != nil || n == 0:
			return err
		default:
			n, err = f.send(r.window[:n])
			if err := cmp.Or(r.take(r.window[:n]), err); err != nil {
				return err
			}
		}
	}
}

// take removes from the stream the bytes that the command has read. If they
// cannot be kept, this attempt still goes on.
func (r *relay) take(read []byte) error {
	if r.keepErr == nil {
		if r.keepErr = r.taken.append(read); r.keepErr != nil {
			r.taken.clear()
		}
	}
	// Another reader may have been quicker, and then a read would block.
	if n := min(len(read), unread(r.source)); n > 0 {
		_, err := io.ReadFull(descriptor(r.source), read[:n])
		return err
	}
	return nil
}

// A feed is the writing end of one attempt's pipe.
type feed struct {
	pipe int
	stop int    // becomes readable when the attempt is over
	idle func() // called whenever there is nothing to do but wait
}

// send returns once the command has read p, or else with errAttemptOver and the
// number of bytes that it did read.
func (f *feed) send(p []byte) (int, error) {
	// No event says that a pipe is empty, only that it is no longer full. In a
	// pipe that p just fills the two mostly coincide, and pauses cover the rest.
	const shortestPause, longestPause = 20 * time.Microsecond, 20 * time.Millisecond
	_, _ = fcntl(f.pipe, syscall.F_SETPIPE_SZ, len(p))
	for written, pause := 0, shortestPause; ; {
		if written < len(p) {
			n, _ := syscall.Write(f.pipe, p[written:]) // it fails only while the pipe is full
			written += max(n, 0)
		}
		running := f.await(f.pipe, pollOut, forever)
		if running && written == len(p) {
			if unread(f.pipe) == 0 {
				return written, nil
			}
			running, pause = f.await(-1, 0, pause), min(pause+pause/4, longestPause)
		}
		if !running {
			return max(written-unread(f.pipe), 0), errAttemptOver
		}
	}
}

// await waits for an event on fd or for the timeout, and reports whether the
// attempt still runs.
func (f *feed) await(fd int, event int16, timeout time.Duration) bool {
	f.idle()
	fds := []pollFD{{fd: int32(f.stop), events: pollIn}, {fd: int32(fd), events: event}}
	poll(fds, timeout)
	return fds[0].happened == 0
}

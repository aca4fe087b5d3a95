package main

import (
	"errors"
	"io"
	"syscall"
	"time"
	"unsafe"
)

// A peekFunc copies the bytes that wait in a stream, and leaves them there. It
// returns 0 at the stream's end, and EAGAIN instead of waiting.
type peekFunc func(fd int, p []byte) (int, error)

// peekerFor returns the way to look into a pipe or a socket, if there is one.
func peekerFor(fd int) (peekFunc, error) {
	peek := peekSocket
	switch kind, err := syscall.GetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_TYPE); {
	case err != nil:
		var scratch [2]int
		if err := syscall.Pipe2(scratch[:], syscall.O_CLOEXEC); err != nil {
			return nil, err
		}
		peek = func(fd int, p []byte) (int, error) { return peekPipe(fd, scratch, p) }
	case kind != syscall.SOCK_STREAM:
		return nil, errors.ErrUnsupported // a pipe would join its messages
	}
	if _, err := peek(fd, make([]byte, 1)); err != nil && !errors.Is(err, syscall.EAGAIN) {
		return nil, err
	}
	return peek, nil
}

func peekSocket(fd int, p []byte) (int, error) {
	n, _, err := syscall.Recvfrom(fd, p, syscall.MSG_PEEK|syscall.MSG_DONTWAIT)
	return n, err
}

func peekPipe(fd int, scratch [2]int, p []byte) (int, error) {
	const nonblocking = 2 // SPLICE_F_NONBLOCK
	n, err := syscall.Tee(fd, scratch[1], len(p), nonblocking)
	if err != nil {
		return 0, err
	}
	return io.ReadFull(descriptor(scratch[0]), p[:n])
}

// A descriptor reads without the buffers and the poller of package os.
type descriptor int

func (d descriptor) Read(p []byte) (int, error) {
	n, err := syscall.Read(int(d), p)
	if n == 0 && err == nil {
		err = io.EOF
	}
	return max(n, 0), err
}

// unread returns the number of bytes that wait in a pipe or a socket.
func unread(fd int) int {
	var n int32
	_, _, _ = syscall.Syscall(syscall.SYS_IOCTL, uintptr(fd), syscall.TIOCINQ, uintptr(unsafe.Pointer(&n)))
	return int(n)
}

// isAtEOF reports whether a stream is empty and has no writer left.
func isAtEOF(fd uintptr) bool { return pollNow(fd)&pollHangUp != 0 && unread(int(fd)) == 0 }

// hasNoReader reports whether fd is a pipe or a socket whose other end is closed.
func hasNoReader(fd uintptr) bool { return pollNow(fd)&(pollError|pollHangUp) != 0 }

// These mirror poll(2).
const (
	pollIn     = 0x1
	pollOut    = 0x4
	pollError  = 0x8
	pollHangUp = 0x10

	forever time.Duration = -1
)

type pollFD struct {
	fd               int32
	events, happened int16
}

func poll(fds []pollFD, timeout time.Duration) {
	var limit *syscall.Timespec
	if timeout != forever {
		t := syscall.NsecToTimespec(int64(timeout))
		limit = &t
	}
	for errno := syscall.EINTR; errno == syscall.EINTR; {
		_, _, errno = syscall.Syscall6(syscall.SYS_PPOLL, uintptr(unsafe.Pointer(&fds[0])), uintptr(len(fds)), uintptr(unsafe.Pointer(limit)), 0, 0, 0)
	}
}

func pollNow(fd uintptr) int16 {
	fds := []pollFD{{fd: int32(fd)}}
	poll(fds, 0)
	return fds[0].happened
}

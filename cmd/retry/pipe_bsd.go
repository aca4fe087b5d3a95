//go:build darwin || dragonfly || freebsd || netbsd || openbsd

package main

import "syscall"

// openStream returns the input for a pipe or a socket.
func openStream(fd uintptr) input { return &oneShotInput{fd: fd} }

// isAtEOF reports whether a stream is empty and has no writer left.
func isAtEOF(fd uintptr) bool {
	e := currentEvent(fd, syscall.EVFILT_READ)
	return e.Flags&syscall.EV_EOF != 0 && e.Data == 0
}

// hasNoReader reports whether fd is a pipe or a socket whose other end is closed.
func hasNoReader(fd uintptr) bool {
	e := currentEvent(fd, syscall.EVFILT_WRITE)
	return e.Flags&syscall.EV_EOF != 0 || e.Flags&syscall.EV_ERROR != 0 && syscall.Errno(e.Data) == syscall.EPIPE
}

// currentEvent returns what a kqueue(2) filter says of fd, or the zero event.
func currentEvent(fd uintptr, filter int) syscall.Kevent_t {
	var change, event [1]syscall.Kevent_t
	if queue, err := syscall.Kqueue(); err == nil {
		syscall.SetKevent(&change[0], int(fd), filter, syscall.EV_ADD)
		_, _ = syscall.Kevent(queue, change[:], event[:], new(syscall.Timespec))
		_ = syscall.Close(queue)
	}
	return event[0]
}

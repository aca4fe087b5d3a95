package main

import (
	"errors"
	"io"
	"os"
	"syscall"
	"time"
)

var peekNamedPipe = syscall.NewLazyDLL("kernel32.dll").NewProc("PeekNamedPipe")

// openStream returns the input for a pipe.
func openStream(handle uintptr) input { return &oneShotInput{fd: handle} }

// isAtEOF reports whether a pipe is empty and has no writer left.
func isAtEOF(handle uintptr) bool {
	ok, _, err := peekNamedPipe.Call(handle, 0, 0, 0, 0, 0)
	return ok == 0 && errors.Is(err, syscall.ERROR_BROKEN_PIPE)
}

// finishCopy ends a copy from pipe, which closes copied when a read fails. A
// pipe has no deadlines here, so one that is still written to is closed.
func finishCopy(_ io.Writer, pipe *os.File, copied <-chan struct{}) (open bool) {
	select {
	case <-copied:
	case <-time.After(killGrace):
		_ = pipe.Close()
		<-copied
	}
	return false
}

func isInheritedPipe(uintptr) bool { return false }
func hasNoReader(uintptr) bool     { return false }
func copyDetached(_, _ *os.File)   {}

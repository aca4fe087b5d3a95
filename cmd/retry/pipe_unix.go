//go:build unix

package main

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// isInheritedPipe reports whether fd is the reading end of a pipe, and one that
// commands inherit.
func isInheritedPipe(fd uintptr) bool {
	var stat syscall.Stat_t
	if syscall.Fstat(int(fd), &stat) != nil || stat.Mode&syscall.S_IFMT != syscall.S_IFIFO {
		return false
	}
	mode, _ := fcntl(int(fd), syscall.F_GETFL, 0)
	flags, _ := fcntl(int(fd), syscall.F_GETFD, 0)
	return mode&syscall.O_ACCMODE != syscall.O_WRONLY && flags&syscall.FD_CLOEXEC == 0
}

func fcntl(fd, command, argument int) (int, error) {
	result, _, errno := syscall.Syscall(syscall.SYS_FCNTL, uintptr(fd), uintptr(command), uintptr(argument))
	if errno != 0 {
		return 0, errno
	}
	return int(result), nil
}

// finishCopy ends a copy from pipe to w, which closes copied when a read fails.
// It copies what is in the pipe now, and reports whether more may come.
func finishCopy(w io.Writer, pipe *os.File, copied <-chan struct{}) (open bool) {
	_ = pipe.SetReadDeadline(time.Now())
	<-copied
	conn, err := pipe.SyscallConn()
	if err != nil {
		return false
	}
	_ = conn.Control(func(fd uintptr) {
		// One read empties a pipe of any usual size, and the next one tells
		// whether it has a writer. Reading on could last as long as the writer.
		buffer := make([]byte, 1<<20)
		for range 2 {
			n, err := syscall.Read(int(fd), buffer)
			if open = n > 0 || errors.Is(err, syscall.EAGAIN); n <= 0 {
				return
			}
			_, _ = w.Write(buffer[:n])
		}
	})
	return open
}

// copyDetached has the rest of pipe copied to w, even after this process ends.
func copyDetached(w, pipe *os.File) {
	cat := exec.Command("/bin/sh", "-c", "command -p cat")
	cat.Stdin, cat.Stdout, cat.Dir = pipe, w, "/"
	cat.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if cat.Start() == nil {
		go func() { _ = cat.Wait() }()
	}
}

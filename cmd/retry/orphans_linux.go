package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

// adoptOrphans makes this process the parent of every descendant that loses its
// own, even one that has left its process group.
func adoptOrphans() bool {
	const setChildSubreaper = 36
	_, _, errno := syscall.RawSyscall(syscall.SYS_PRCTL, setChildSubreaper, 1, 0)
	return errno == 0
}

// killOrphans kills this process's children, and then theirs as it adopts them.
func killOrphans() {
	for killed := true; killed; {
		killed = false
		files, _ := filepath.Glob("/proc/[0-9]*/stat")
		for _, file := range files {
			if s := readStat(file); s.parent == os.Getpid() && syscall.Kill(s.pid, syscall.SIGKILL) == nil {
				_, _ = syscall.Wait4(s.pid, nil, 0, nil)
				killed = true
			}
		}
	}
}

// hasTerminal reports whether this process is in the foreground of a terminal.
func hasTerminal() bool {
	s := readStat("/proc/self/stat")
	return s.group != 0 && s.group == s.foreground
}

type stat struct{ pid, parent, group, foreground int }

// readStat reads a file that proc_pid_stat(5) describes. The result is zero if
// the process has gone.
func readStat(file string) (s stat) {
	data, _ := os.ReadFile(file)
	afterName := data[bytes.LastIndexByte(data, ')')+1:]
	var state, session, terminal string
	_, _ = fmt.Sscan(string(data), &s.pid)
	_, _ = fmt.Sscan(string(afterName), &state, &s.parent, &s.group, &session, &terminal, &s.foreground)
	return s
}

package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"unsafe"
)

// adoptOrphans makes this process the parent of every descendant that loses its
// own, even one that has left its process group.
func adoptOrphans() bool {
	const setChildSubreaper = 36
	_, _, errno := syscall.RawSyscall(syscall.SYS_PRCTL, setChildSubreaper, 1, 0)
	return errno == 0
}

// children lists this process's children, from files that proc_pid_stat(5)
// describes.
func children() (pids []int) {
	files, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, file := range files {
		data, _ := os.ReadFile(file) // empty if the process has gone
		var pid, parent int
		var state string
		_, _ = fmt.Sscan(string(data), &pid)
		_, _ = fmt.Sscan(string(data[bytes.LastIndexByte(data, ')')+1:]), &state, &parent)
		if parent == os.Getpid() {
			pids = append(pids, pid)
		}
	}
	return pids
}

// dieWithParent covers the moment before the watchdog knows of the command, and
// systems that have no watchdog.
func dieWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGKILL }

// restoreDefaultAction takes sig from Go's runtime, which would ignore it or
// print its stacks. It turns core dumps off, as the command's is the one to keep.
func restoreDefaultAction(sig syscall.Signal) bool {
	const maskSize = 8
	var defaultAction [8]uint64 // a struct sigaction of zeros
	_, _, _ = syscall.RawSyscall(syscall.SYS_PRCTL, syscall.PR_SET_DUMPABLE, 0, 0)
	_, _, errno := syscall.RawSyscall6(syscall.SYS_RT_SIGACTION, uintptr(sig), uintptr(unsafe.Pointer(&defaultAction)), 0, maskSize, 0, 0)
	return errno == 0 || sig == syscall.SIGKILL
}

//go:build darwin || dragonfly || freebsd || netbsd || openbsd

package main

import (
	"os/signal"
	"syscall"
)

// Only Linux hands orphans to an ancestor, so a process group has to serve.
func adoptOrphans() bool { return false }
func children() []int    { return nil }

// dieWithParent leaves that to the watchdog.
func dieWithParent(*syscall.SysProcAttr) {}

// restoreDefaultAction succeeds for the signals that Go's runtime dies by.
func restoreDefaultAction(sig syscall.Signal) bool {
	signal.Reset(sig)
	return sig == syscall.SIGINT || sig == syscall.SIGTERM || sig == syscall.SIGHUP || sig == syscall.SIGKILL
}

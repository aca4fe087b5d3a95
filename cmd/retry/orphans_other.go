//go:build unix && !linux

package main

import "os"

// Only Linux hands orphans to an ancestor, so a process group has to serve.
func adoptOrphans() bool { return false }
func killOrphans()       {}

// hasTerminal reports whether this process has a controlling terminal.
func hasTerminal() bool {
	tty, err := os.Open("/dev/tty")
	return err == nil && tty.Close() == nil
}

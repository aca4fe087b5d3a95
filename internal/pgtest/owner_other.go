//go:build !linux

package pgtest

import "os/exec"

// Outside Linux the server runs as the current user, who must not be root.

func confine(*exec.Cmd) error { return nil }

func handOver(string) error { return nil }

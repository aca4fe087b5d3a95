package main

import (
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

var forwardedSignals = stopSignals

// A processTree is a command and its descendants. The console signals them itself.
type processTree struct{}

func newProcessTree(bool) *processTree { return new(processTree) }

func (*processTree) start(path string, args []string, attr *os.ProcAttr) (*os.Process, error) {
	return os.StartProcess(path, args, attr)
}

// kill ends p and its descendants, and returns once exited is closed.
func (*processTree) kill(p *os.Process, exited <-chan struct{}) {
	_ = exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(p.Pid)).Run()
	_ = p.Kill()
	<-exited
}

func (*processTree) forward(*os.Process, syscall.Signal) {}
func (*processTree) finish() map[syscall.Signal]bool     { return nil }
func (*processTree) close()                              {}
func raise(syscall.Signal)                               {}

package main

import (
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

var otherSignals []os.Signal

// A family is a command and its descendants. The console signals them itself.
type family struct{}

func newFamily(bool) family                        { return family{} }
func (family) attributes() *syscall.SysProcAttr    { return nil }
func (family) forward(*os.Process, syscall.Signal) {}
func (family) reap()                               {}

// kill ends p and its descendants, and returns once exited is closed.
func (family) kill(p *os.Process, exited <-chan struct{}) {
	_ = exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(p.Pid)).Run()
	_ = p.Kill()
	<-exited
}

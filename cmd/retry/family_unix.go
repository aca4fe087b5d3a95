//go:build unix

package main

import (
	"os"
	"syscall"
	"time"
)

var otherSignals = []os.Signal{syscall.SIGUSR1, syscall.SIGUSR2}

// A family is how a command and its descendants are kept within reach. They get
// a process group of their own, except at a terminal, where that would cut them
// off from prompts and job control.
type family struct{ ownGroup, adopting bool }

func newFamily(mayTimeOut bool) family {
	adopting := mayTimeOut && adoptOrphans()
	return family{ownGroup: !hasTerminal() || mayTimeOut && !adopting, adopting: adopting}
}

func (f family) attributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: f.ownGroup} }

func (f family) forward(p *os.Process, sig syscall.Signal) {
	// A terminal's keys reach the whole group, and many programs take a second
	// interrupt as an order to skip their clean-up.
	if f.ownGroup || sig != syscall.SIGINT && sig != syscall.SIGQUIT {
		f.signal(p, sig)
	}
}

// signal ignores errors, which mean that the command has already ended.
func (f family) signal(p *os.Process, sig syscall.Signal) {
	if f.ownGroup {
		_ = syscall.Kill(-p.Pid, sig)
	} else {
		_ = p.Signal(sig)
	}
}

// kill ends p and its descendants, and returns once exited is closed.
func (f family) kill(p *os.Process, exited <-chan struct{}) {
	f.signal(p, syscall.SIGTERM)
	select {
	case <-exited:
	case <-time.After(killGrace):
	}
	f.signal(p, syscall.SIGKILL)
	<-exited
	if f.adopting {
		killOrphans()
	}
}

// reap collects the adopted processes that have ended.
func (f family) reap() {
	for f.adopting {
		if pid, _ := syscall.Wait4(-1, nil, syscall.WNOHANG, nil); pid <= 0 {
			return
		}
	}
}

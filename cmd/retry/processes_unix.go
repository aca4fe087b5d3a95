//go:build unix

package main

import (
	"errors"
	"os"
	"slices"
	"syscall"
	"time"
)

var forwardedSignals = append([]syscall.Signal{syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM, syscall.SIGWINCH}, stopSignals...)

// A processTree keeps a command and its descendants within reach. They get a
// process group of their own, except at a terminal, where that would cut them
// off from prompts and job control.
type processTree struct {
	ownGroup bool
	adopting bool  // whether descendants that lose their parent become this process's
	spared   []int // children from before the first attempt, which a timeout must not kill
	watchdog *watchdog
}

func newProcessTree(mayTimeOut bool) *processTree {
	t := &processTree{adopting: mayTimeOut && adoptOrphans()}
	t.ownGroup = !hasTerminal() || mayTimeOut && !t.adopting
	t.watchdog = startWatchdog(t.ownGroup)
	if t.adopting {
		t.spared = children()
	}
	return t
}

func hasTerminal() bool {
	tty, err := os.OpenFile("/dev/tty", os.O_RDONLY|syscall.O_NONBLOCK, 0)
	return err == nil && tty.Close() == nil
}

// start runs a script that has no #! line with sh, as shells and execvp(3) do.
func (t *processTree) start(path string, args []string, attr *os.ProcAttr) (*os.Process, error) {
	attr.Sys = &syscall.SysProcAttr{Setpgid: t.ownGroup}
	dieWithParent(attr.Sys)
	t.watchdog.reset() // what the group got until now cannot have reached the command
	p, err := os.StartProcess(path, args, attr)
	if errors.Is(err, syscall.ENOEXEC) {
		p, err = os.StartProcess("/bin/sh", append([]string{"sh", "--", path}, args[1:]...), attr)
	}
	if err == nil {
		t.watchdog.watch(t.target(p))
	}
	return p, err
}

// target is p, with its group if it has its own, as kill(2) takes it.
func (t *processTree) target(p *os.Process) int {
	if t.ownGroup {
		return -p.Pid
	}
	return p.Pid
}

// forward passes sig on, unless it went to a group that p is in, as a terminal's
// keys do. Many programs take a second interrupt as an order to skip their
// clean-up.
func (t *processTree) forward(p *os.Process, sig syscall.Signal) {
	if t.ownGroup || !t.watchdog.got(sig) {
		t.signal(p, sig)
	}
}

// signal ignores errors, which mean that the command has already ended.
func (t *processTree) signal(p *os.Process, sig syscall.Signal) {
	if t.ownGroup {
		_ = syscall.Kill(-p.Pid, sig)
	} else {
		_ = p.Signal(sig)
	}
}

// kill ends p and its descendants, and returns once exited is closed.
func (t *processTree) kill(p *os.Process, exited <-chan struct{}) {
	t.signal(p, syscall.SIGTERM)
	select {
	case <-exited:
	case <-time.After(killGrace):
	}
	t.signal(p, syscall.SIGKILL)
	<-exited
	// Each orphan that is killed hands its own children to this process.
	for killed := t.adopting; killed; {
		killed = false
		for _, pid := range children() {
			if !slices.Contains(t.spared, pid) && syscall.Kill(pid, syscall.SIGKILL) == nil {
				_, _ = syscall.Wait4(pid, nil, 0, nil)
				killed = true
			}
		}
	}
}

// finish follows the command's end. It returns the signals that went to the
// command's group, which this process may not have handled yet.
func (t *processTree) finish() map[syscall.Signal]bool {
	for t.adopting {
		if pid, _ := syscall.Wait4(-1, nil, syscall.WNOHANG, nil); pid <= 0 {
			break
		}
	}
	return t.watchdog.reset()
}

func (t *processTree) close() { t.watchdog.close() }

// raise ends this process by sig, if the system allows. A shell stops a loop or
// a script only for a command that an interrupt killed, whatever its status.
func raise(sig syscall.Signal) {
	if restoreDefaultAction(sig) && syscall.Kill(os.Getpid(), sig) == nil && os.Getpid() != 1 {
		time.Sleep(killGrace) // another thread may be the one to take it
	}
}

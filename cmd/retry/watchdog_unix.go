//go:build unix

package main

import (
	"bufio"
	"fmt"
	"io"
	"os/exec"
	"strconv"
	"syscall"
)

// watchdogScript reads process IDs, one a line, and answers each with an empty
// line. It prints the number of each signal among its arguments that it gets.
// When its input ends, it kills the last process, unless that was 0.
const watchdogScript = `
trap '' PIPE
for n do trap "echo $n; interrupted=1" $n; done
target=0
while :; do
	interrupted=
	if read -r line; then target=$line; echo
	elif [ -z "$interrupted" ]; then break
	fi
done
[ "$target" = 0 ] || kill -s KILL -- "$target"`

// A watchdog is a small process that does two things which this one cannot. It
// kills the command if this process is killed. And by getting a signal too, it
// shows that the signal went to the whole process group.
//
// It is a shell, and no copy of this program, so that a signal sent by name does
// not reach it. On a system with no shell it is nil, and does nothing.
type watchdog struct {
	cmd     *exec.Cmd
	orders  io.WriteCloser
	reports *bufio.Scanner // nil outside the command's group
	target  int
	seen    map[syscall.Signal]bool
}

// startWatchdog starts a watchdog in the command's process group, or apart from
// all others if the command has its own. Then it gets no signals to report, and
// nothing waits for its answers.
func startWatchdog(ownGroup bool) *watchdog {
	cmd := exec.Command("/bin/sh", "-c", watchdogScript, "watchdog")
	cmd.Env, cmd.SysProcAttr = []string{}, &syscall.SysProcAttr{Setpgid: ownGroup}
	w := &watchdog{cmd: cmd, seen: map[syscall.Signal]bool{}}
	if !ownGroup {
		for _, sig := range forwardedSignals {
			cmd.Args = append(cmd.Args, strconv.Itoa(int(sig)))
		}
		reports, err := cmd.StdoutPipe()
		if err != nil {
			return nil
		}
		w.reports = bufio.NewScanner(reports)
	}
	var err error
	if w.orders, err = cmd.StdinPipe(); err != nil || cmd.Start() != nil {
		return nil
	}
	return w
}

// watch names the process to kill, as kill(2) takes it, or 0 for none. It returns
// with the signals sent so far in w.seen: a shell runs its pending traps before
// its next command, so they are all reported before its answer.
func (w *watchdog) watch(target int) {
	if w == nil {
		return
	}
	w.target = target
	_, _ = fmt.Fprintln(w.orders, target)
	for w.reports != nil && w.reports.Scan() && w.reports.Text() != "" {
		n, _ := strconv.Atoi(w.reports.Text())
		w.seen[syscall.Signal(n)] = true
	}
}

// reset watches no process. It returns the signals that the watchdog got, and
// forgets them.
func (w *watchdog) reset() map[syscall.Signal]bool {
	if w == nil {
		return nil
	}
	w.watch(0)
	seen := w.seen
	w.seen = map[syscall.Signal]bool{}
	return seen
}

// got reports whether the watchdog got sig since that was last asked.
func (w *watchdog) got(sig syscall.Signal) bool {
	if w == nil {
		return false
	}
	w.watch(w.target)
	defer delete(w.seen, sig)
	return w.seen[sig]
}

// close kills the shell, which may not even have finished starting.
func (w *watchdog) close() {
	if w != nil {
		_ = w.cmd.Process.Kill()
		_ = w.cmd.Wait()
	}
}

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
	reports *bufio.Scanner
	target  int
	seen    map[syscall.Signal]bool
}

func startWatchdog(ownGroup bool) *watchdog {
	cmd := exec.Command("/bin/sh", "-c", watchdogScript, "watchdog")
	for _, sig := range forwardedSignals {
		cmd.Args = append(cmd.Args, strconv.Itoa(int(sig)))
	}
	cmd.Env, cmd.SysProcAttr = []string{}, &syscall.SysProcAttr{Setpgid: ownGroup}
	orders, inErr := cmd.StdinPipe()
	reports, outErr := cmd.StdoutPipe()
	if inErr != nil || outErr != nil || cmd.Start() != nil {
		return nil
	}
	return &watchdog{cmd: cmd, orders: orders, reports: bufio.NewScanner(reports), seen: map[syscall.Signal]bool{}}
}

// watch names the process to kill, as kill(2) takes it, or 0 for none.
func (w *watchdog) watch(target int) {
	if w != nil {
		w.target = target
		w.catchUp()
	}
}

// signals returns the signals that the watchdog got, and forgets them.
func (w *watchdog) signals() map[syscall.Signal]bool {
	if w == nil {
		return nil
	}
	w.catchUp()
	seen := w.seen
	w.seen = map[syscall.Signal]bool{}
	return seen
}

// got reports whether the watchdog got sig since that was last asked.
func (w *watchdog) got(sig syscall.Signal) bool {
	if w == nil {
		return false
	}
	w.catchUp()
	defer delete(w.seen, sig)
	return w.seen[sig]
}

// catchUp collects the signals sent so far. A shell runs its pending traps
// before its next command, so they are all reported before the answer.
func (w *watchdog) catchUp() {
	_, _ = fmt.Fprintln(w.orders, w.target)
	for w.reports.Scan() && w.reports.Text() != "" {
		n, _ := strconv.Atoi(w.reports.Text())
		w.seen[syscall.Signal(n)] = true
	}
}

func (w *watchdog) close() {
	if w != nil {
		_ = w.orders.Close()
		_ = w.cmd.Wait()
	}
}

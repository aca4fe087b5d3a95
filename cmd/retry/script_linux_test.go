package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// script runs text in a shell that has retry on its PATH, and no terminal.
func script(t *testing.T, shell, text string) *invocation {
	t.Helper()
	in, bin := invoke(t), t.TempDir()
	require.NoError(t, os.Symlink(in.Path, filepath.Join(bin, "retry")))
	path, err := exec.LookPath(shell)
	require.NoError(t, err)
	in.Path, in.Args = path, []string{shell, "-c", text}
	in.Env = append(in.Env, "PATH="+bin+":"+os.Getenv("PATH"), "SHELL="+path)
	in.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return in
}

// atTerminal starts in with a terminal for its input and output. It returns the
// terminal's other side, on which the test types and reads.
func (in *invocation) atTerminal(t *testing.T) *os.File {
	t.Helper()
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	require.NoError(t, err)
	t.Cleanup(func() { _ = keyboard.Close() })
	var number uint32 // stays 0 for the first request, which unlocks
	for _, request := range []uintptr{syscall.TIOCSPTLCK, syscall.TIOCGPTN} {
		_, _, errno := syscall.Syscall(syscall.SYS_IOCTL, keyboard.Fd(), request, uintptr(unsafe.Pointer(&number)))
		require.Zero(t, errno)
	}
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0)
	require.NoError(t, err)
	defer terminal.Close()
	in.Stdin, in.Stdout, in.SysProcAttr.Setctty = terminal, terminal, true
	require.NoError(t, in.Start())
	return keyboard
}

// withAndWithoutRetry checks that a script gives the same result whether its $R
// is retry or env, which only runs its arguments. It returns the output.
func withAndWithoutRetry(t *testing.T, shell, text string, run func(*invocation)) string {
	t.Helper()
	var results []string
	var in *invocation
	for _, prefix := range []string{"env", "retry run --"} {
		in = script(t, shell, text)
		in.Env = append(in.Env, "R="+prefix)
		run(in)
		ending := in.ending()
		log, _ := os.ReadFile(filepath.Join(in.Dir, "log"))
		in.stdout.Write(log)
		results = append(results, ending+"\n"+in.stdout.String())
	}
	assert.Equal(t, results[0], results[1], in.stderr.String())
	return in.stdout.String()
}

func inEachShell(t *testing.T, name string, test func(t *testing.T, shell string)) {
	for _, shell := range []string{"sh", "bash"} {
		t.Run(name+" in "+shell, func(t *testing.T) {
			t.Parallel()
			test(t, shell)
		})
	}
}

func TestACommandThatSucceedsLeavesAScriptAsItWas(t *testing.T) {
	for name, c := range map[string]struct{ script, output string }{
		"a loop over a pipe":           {`seq 3 | while read h; do $R echo $h; done`, "1\n2\n3\n"},
		"a loop over a file":           {`seq 3 >f; while read h; do $R echo $h; done <f`, "1\n2\n3\n"},
		"a loop over a named pipe":     {`mkfifo p; seq 3 >p & while read h; do $R echo $h; done <p`, "1\n2\n3\n"},
		"a loop over a document":       {"while read h; do $R echo $h; done <<E\n1\n2\nE", "1\n2\n"},
		"a script that is piped":       {`printf '%s\n' "$R echo a" 'echo b' 'exit 3' | $SHELL; echo $?`, "a\nb\n3\n"},
		"a line of a pipe":             {`seq 3 | { $R sh -c 'read l; echo got $l'; cat; }`, "got 1\n2\n3\n"},
		"a line of a file":             {`seq 3 >f; { $R sh -c 'read l; echo got $l'; cat; } <f`, "got 1\n2\n3\n"},
		"much of a pipe":               {`head -c 3000000 /dev/zero | { $R head -c 2000001 | wc -c; wc -c; }`, "2000001\n999999\n"},
		"a pipe opened by its name":    {`seq 2 | $R cat /dev/stdin`, "1\n2\n"},
		"input that comes late":        {`mkfifo p; { read x <p; echo late; } | $R sh -c 'echo >p; cat'`, "late\n"},
		"endless input":                {`yes | $R head -n 1`, "y\n"},
		"no input":                     {`: | $R wc -c`, "0\n"},
		"no place for files":           {`seq 500000 | TMPDIR=/missing $R cat | tail -n 1`, "500000\n"},
		"captured output":              {`v=$($R printf 'a\n\nb'); echo "$v"`, "a\n\nb\n"},
		"output in a file":             {`{ echo a; $R echo b; echo c; } >f; $R echo d >>f; cat f`, "a\nb\nc\nd\n"},
		"output and errors in turn":    {`$R sh -c 'echo a; echo b >&2; echo c' 2>&1`, "a\nb\nc\n"},
		"output that is discarded":     {`$R echo a 2>&1 >/dev/null`, ""},
		"a reader that leaves":         {`{ $R seq 500000; echo $? >log; } | head -n 1`, "1\n141\n"},
		"a reader of both that leaves": {`{ $R yes 2>&1; echo $? >log; } | head -n 1`, "y\n141\n"},
		"a child that writes on":       {`mkfifo p; { $R sh -c '{ read x <p; echo c; } & echo a'; echo b; echo >p; } | cat`, "a\nb\nc\n"},
		"another descriptor":           {`$R sh -c 'echo a >&7' 7>&1`, "a\n"},
		"a script with no #! line":     {`echo 'echo $1' >s; chmod +x s; $R ./s a; PATH=.:$PATH; $R s b`, "a\nb\n"},
		"a signal ignored inside":      {`$R sh -c 'trap "" TERM; exec "$@"' sh sh -c 'kill -TERM $$; echo alive'`, "alive\n"},
		"an ignored hangup":            {`trap '' HUP; $R sh -c 'kill -HUP $$; echo alive'`, "alive\n"},
	} {
		inEachShell(t, name, func(t *testing.T, shell string) {
			assert.Equal(t, c.output, withAndWithoutRetry(t, shell, c.script, func(*invocation) {}))
		})
	}
}

func TestSignalsLeaveAScriptAsItWas(t *testing.T) {
	const (
		// pid is the process that the script started, which is retry or the command.
		publish = `if [ "$R" = env ]; then echo $$; else echo $PPID; fi >pid; `
		sleeper = `$R sh -c '` + publish + `exec sleep 600'`
		// It logs an interrupt, and then has itself ended by way of pid.
		counter = `$R sh -c 'trap "echo interrupt >>log" INT; trap "exit 0" TERM; ` + publish +
			`until [ -s log ]; do :; done; kill $(cat pid); while :; do :; done'`
	)
	ctrlC := func(t *testing.T, in *invocation) {
		keyboard := in.atTerminal(t)
		in.await(t, "pid")
		_, err := io.WriteString(keyboard, "\x03")
		require.NoError(t, err)
	}
	kill := func(sig syscall.Signal, terminal bool) func(*testing.T, *invocation) {
		return func(t *testing.T, in *invocation) {
			if terminal {
				in.atTerminal(t)
			} else {
				require.NoError(t, in.Start())
			}
			var pid int
			_, err := fmt.Sscan(in.await(t, "pid"), &pid)
			require.NoError(t, err)
			require.NoError(t, syscall.Kill(pid, sig))
		}
	}
	for name, c := range map[string]struct {
		script string
		signal func(*testing.T, *invocation)
		log    string
	}{
		"Ctrl-C stops a loop":        {`for i in 1 2; do echo $i >>log; [ $i = 2 ] || ` + sleeper + `; done`, ctrlC, "1\n"},
		"Ctrl-C can be trapped":      {`exec ` + counter, ctrlC, "interrupt\n"},
		"kill -INT at a terminal":    {`exec ` + counter, kill(syscall.SIGINT, true), "interrupt\n"},
		"kill -INT with no terminal": {`exec ` + counter, kill(syscall.SIGINT, false), "interrupt\n"},
		"kill -TERM":                 {`exec ` + sleeper, kill(syscall.SIGTERM, false), ""},
		"kill -HUP at a terminal":    {`exec ` + sleeper, kill(syscall.SIGHUP, true), ""},
		"kill -QUIT":                 {`ulimit -c 0; ` + sleeper + `; echo $? >log`, kill(syscall.SIGQUIT, true), "131\n"},
	} {
		inEachShell(t, name, func(t *testing.T, shell string) {
			assert.Equal(t, c.log, withAndWithoutRetry(t, shell, c.script, func(in *invocation) { c.signal(t, in) }))
		})
	}
}

// Two interrupts that are close together can merge, so retry is held back until
// the command has answered the terminal's.
func TestAnInterruptFromTheTerminalIsNotPassedOnAgain(t *testing.T) {
	in := shell(t, "R2/PT0S", `trap 'echo interrupt >>log' INT; trap 'echo >started' USR1; trap 'exit 0' TERM; echo >ready; while :; do :; done`)
	keyboard := in.atTerminal(t)
	in.await(t, "ready")
	require.NoError(t, in.Process.Signal(syscall.SIGUSR1))
	in.await(t, "started")

	require.NoError(t, in.Process.Signal(syscall.SIGSTOP))
	_, err := syscall.Wait4(in.Process.Pid, nil, syscall.WUNTRACED, nil)
	require.NoError(t, err)
	_, _ = io.WriteString(keyboard, "\x03")
	in.await(t, "log")
	require.NoError(t, os.Remove(filepath.Join(in.Dir, "started")))
	require.NoError(t, in.Process.Signal(syscall.SIGCONT))

	// A round trip gives retry the time to handle its own interrupt.
	require.NoError(t, in.Process.Signal(syscall.SIGUSR1))
	in.await(t, "started")
	require.NoError(t, in.Process.Signal(syscall.SIGTERM))
	assert.Zero(t, in.status())
	assert.Equal(t, "interrupt\n", in.await(t, "log"))
}

func TestAJobStartedInTheBackgroundCanPromptInTheForeground(t *testing.T) {
	// wait returns once the prompt has stopped the job.
	const text = `set -m; $R sh -c 'read answer </dev/tty; echo $answer >log' & wait %1; fg %1`
	assert.Equal(t, "yes\n", withAndWithoutRetry(t, "bash", "exec 2>&1; "+text, func(in *invocation) {
		_, err := io.WriteString(in.atTerminal(t), "yes\n")
		require.NoError(t, err)
	}))
}

func TestAtATerminalTheCommandCanPromptAndCtrlCEndsTheRetries(t *testing.T) {
	in := shell(t, "attempts=9 delay=0 attempt-timeout=1h", `
		trap 'exit 5' INT; test -t 1 && read answer </dev/tty; echo $answer >log; while :; do :; done`)
	keyboard := in.atTerminal(t)
	_, _ = io.WriteString(keyboard, "yes\n")
	assert.Equal(t, "yes\n", in.await(t, "log"))
	_, _ = io.WriteString(keyboard, "\x03")
	assert.Equal(t, 5, in.status())
	assert.Equal(t, "\n", in.await(t, "count"))
}

func TestAtATerminalKillingRetryKillsTheCommand(t *testing.T) {
	// The shell outlives retry, so that no hangup does the job.
	in := script(t, "sh", `retry run sh -c 'echo $$ >pid; kill -KILL $PPID; exec sleep 600'; read x`)
	keyboard := in.atTerminal(t)
	in.awaitDeath(t, "pid")
	_, _ = io.WriteString(keyboard, "\n")
	assert.Zero(t, in.status())
}

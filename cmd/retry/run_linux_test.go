package main

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// shell runs script under a policy. In it, $n is the attempt's number.
func shell(t *testing.T, policy, script string, flags ...string) *invocation {
	t.Helper()
	args := append([]string{"run", "-policy", policy}, flags...)
	return invoke(t, append(args, "--", "sh", "-c", "echo >>count; n=$(wc -l <count); "+script)...)
}

// await returns a file's content once the script has written a line to it.
func (in *invocation) await(t *testing.T, name string) string {
	t.Helper()
	var content []byte
	require.Eventually(t, func() bool {
		content, _ = os.ReadFile(filepath.Join(in.Dir, name))
		return bytes.HasSuffix(content, []byte("\n"))
	}, time.Minute, 5*time.Millisecond)
	return string(content)
}

func TestRunReportsFailuresAndExitsWithTheLastStatus(t *testing.T) {
	in := shell(t, "PT0.01S,PT0.02S", "echo out $n; exit $n")
	assert.Equal(t, 3, in.status())
	assert.Equal(t, "out 1\nout 2\nout 3\n", in.stdout.String())
	assert.Equal(t, `retry: attempt 1 of 3 failed: exit status 1; retrying in 10ms
retry: attempt 2 of 3 failed: exit status 2; retrying in 20ms
retry: attempt 3 of 3 failed: exit status 3; giving up
`, in.stderr.String())

	assert.Zero(t, shell(t, "R/PT0.001S", "test $n = 4").status())
	assert.Equal(t, 128+9, shell(t, "R1/PT0S", "kill -9 $$").status())
}

func TestOnChoosesStatuses(t *testing.T) {
	assert.Equal(t, 4, shell(t, "R9/PT0S", "exit $n", "-on", " 1, 2", "-on", "3,75").status())
}

func TestArgumentsPassThroughNoShell(t *testing.T) {
	in := invoke(t, "run", "printf", "%s|", "$HOME; *", "-policy")
	require.Zero(t, in.status())
	assert.Equal(t, "$HOME; *|-policy|", in.stdout.String())
}

func TestACommandThatCannotStartIsNotRetried(t *testing.T) {
	for name, want := range map[string]int{"no-such-command": 127, "./missing": 127, "/dev/null": 126} {
		in := invoke(t, "run", "-policy", "R/PT1H", "--", name)
		assert.Equal(t, want, in.status())
		assert.Contains(t, in.stderr.String(), "not retrying")
	}
}

func TestEveryAttemptGetsTheWholeInput(t *testing.T) {
	data := make([]byte, 5<<20)
	_, _ = rand.Read(data)
	name := filepath.Join(t.TempDir(), "input")
	require.NoError(t, os.WriteFile(name, append([]byte("skipped"), data...), 0o600))
	file, err := os.Open(name)
	require.NoError(t, err)
	defer file.Close()
	_, err = file.Seek(int64(len("skipped")), io.SeekStart)
	require.NoError(t, err)

	for _, stdin := range []io.Reader{bytes.NewReader(data), file} {
		in := shell(t, "R3/PT0S", "case $n in 1) exit 1;; 2) head -c 300000 >/dev/null; exit 1;; 3) cat; exit 1;; esac; cat")
		in.Stdin = stdin
		require.Zero(t, in.status(), in.stderr.String())
		assert.True(t, bytes.Equal(bytes.Repeat(data, 2), in.stdout.Bytes()))
	}
}

func TestAPipeThatNeverEndsHoldsNothingUp(t *testing.T) {
	in := shell(t, "R2/PT0S", `read line; echo $line; test $n = 3`)
	pipe, err := in.StdinPipe()
	require.NoError(t, err)
	_, err = io.WriteString(pipe, "first\n")
	require.NoError(t, err)
	require.Zero(t, in.status())
	assert.Equal(t, "first\nfirst\nfirst\n", in.stdout.String())
}

func TestInputThatCannotBeKeptIsNotPassedOffAsWhole(t *testing.T) {
	in := shell(t, "R2/PT0S", "cat >/dev/null; echo complete")
	in.Path, in.Args = "/bin/sh", append([]string{"sh", "-c", `ulimit -f 100; exec "$@"`, "sh"}, in.Args...)
	in.Stdin = bytes.NewReader(make([]byte, 1<<20))
	assert.Equal(t, statusBroken, in.status())
	assert.Empty(t, in.stdout.String())
	assert.Contains(t, in.stderr.String(), "standard input")
}

func TestATimeoutLeavesNoChildBehind(t *testing.T) {
	in := shell(t, "attempts=2 delay=0 attempt-timeout=1s", `
		sleep 600 & echo $! >>pids
		(setsid sh -c 'sleep 600 & echo $! >>pids; wait' &)
		test $n = 1 && trap '' TERM
		sleep 600`, "-on", "75")
	assert.Equal(t, statusTimeout, in.status())
	assert.Contains(t, in.stderr.String(), "attempt 2 of 2 failed: timed out after 1s")
	pids := strings.Fields(in.await(t, "pids"))
	assert.Len(t, pids, 4)
	for _, pid := range pids {
		assert.NoDirExists(t, "/proc/"+pid)
	}
}

func TestSignalsArePassedOnAndEndTheRetries(t *testing.T) {
	in := shell(t, "R/PT0.01S", `trap 'echo >usr1' USR1; trap 'exit 7' TERM; echo >ready; while :; do sleep 0.01; done`)
	require.NoError(t, in.Start())
	in.await(t, "ready")
	require.NoError(t, in.Process.Signal(syscall.SIGUSR1))
	in.await(t, "usr1")
	require.NoError(t, in.Process.Signal(syscall.SIGTERM))
	assert.Equal(t, 7, in.status())
	assert.Equal(t, "\n", in.await(t, "count"))
}

func TestASignalCutsAWaitShort(t *testing.T) {
	in := shell(t, "R/PT1H", "exit 1")
	log, err := os.Create(filepath.Join(in.Dir, "log"))
	require.NoError(t, err)
	defer log.Close()
	in.Stderr = log
	require.NoError(t, in.Start())
	assert.Contains(t, in.await(t, "log"), "retrying in 1h")
	require.NoError(t, in.Process.Signal(syscall.SIGTERM))
	assert.Equal(t, 128+15, in.status())
}

func TestAtATerminalTheCommandCanPromptAndGetsOneInterrupt(t *testing.T) {
	in := shell(t, "attempts=9 delay=0 attempt-timeout=1h", `
		trap 'echo interrupt >>log' INT
		read answer </dev/tty; echo $answer >log; until grep -q interrupt log; do sleep 0.01; done; sleep 0.2; exit 5`)
	// util-linux's script gives it a terminal, on which the test types.
	script, err := exec.LookPath("script")
	require.NoError(t, err)
	line := "exec"
	for i, arg := range in.Args {
		in.Env = append(in.Env, fmt.Sprintf("ARG%d=%s", i, arg))
		line += ` "$ARG` + strconv.Itoa(i) + `"`
	}
	in.Path, in.Args, in.Env = script, []string{"script", "-qec", line, "/dev/null"}, append(in.Env, "SHELL=/bin/sh")
	keys, err := in.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, in.Start())

	_, _ = io.WriteString(keys, "yes\n")
	in.await(t, "log")
	_, _ = io.WriteString(keys, "\x03")
	assert.Equal(t, 5, in.status())
	assert.Equal(t, "yes\ninterrupt\n", in.await(t, "log"))
	assert.Equal(t, "\n", in.await(t, "count"))
}

package main

import (
	"bytes"
	"os"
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
	in := invoke(t, append(args, "--", "sh", "-c", "echo >>count; n=$RETRY_ATTEMPT; "+script)...)
	in.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // away from any terminal that the tests have
	return in
}

// ending waits, and returns such as "exit status 1" or "signal: interrupt".
func (in *invocation) ending() string {
	in.status()
	return in.ProcessState.String()
}

// limitFiles lets no file grow past 50 KiB or so.
func (in *invocation) limitFiles() {
	in.Path, in.Args = "/bin/sh", append([]string{"sh", "-c", `ulimit -f 100; exec "$@"`, "sh"}, in.Args...)
}

// awaitDeath waits until each process that a file lists has ended.
func (in *invocation) awaitDeath(t *testing.T, name string) {
	t.Helper()
	for pid := range strings.FieldsSeq(in.await(t, name)) {
		require.Eventually(t, func() bool {
			stat, err := os.ReadFile("/proc/" + pid + "/stat")
			return err != nil || bytes.Contains(stat, []byte(") Z "))
		}, 30*time.Second, 5*time.Millisecond)
	}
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
	assert.Equal(t, "out 3\n", in.stdout.String())
	assert.Equal(t, `out 1
retry: attempt 1 of 3 failed: exit status 1; retrying in 10ms
out 2
retry: attempt 2 of 3 failed: exit status 2; retrying in 20ms
retry: attempt 3 of 3 failed: exit status 3; giving up
`, in.stderr.String())

	assert.Zero(t, shell(t, "R/PT0.001S", "test $n = 4").status())
	assert.Equal(t, "signal: killed", shell(t, "R1/PT0S", "kill -9 $$").ending())
}

func TestTheAttemptNumberReplacesAnOuterOne(t *testing.T) {
	in := invoke(t, "run", "printenv", "RETRY_ATTEMPT")
	in.Env = append(in.Env, "RETRY_ATTEMPT=7")
	require.Zero(t, in.status())
	assert.Equal(t, "1\n", in.stdout.String())
}

func TestOnChoosesStatuses(t *testing.T) {
	assert.Equal(t, 4, shell(t, "R9/PT0S", "exit $n", "-on", " 1, 2", "-on", "3,75").status())
	for on, firstRefused := range map[string]int{"1-5": 6, "1 - 2;3": 4, "!3": 3, "! 4-6": 4, "!3,1-9": 3, "1-9 !7": 7, "2-9": 1} {
		assert.Equal(t, firstRefused, shell(t, "R9/PT0S", "exit $n", "-on", on).status(), on)
	}

	in := shell(t, "attempts=2 delay=0 attempt-timeout=10ms", "sleep 600", "-on", "!124")
	assert.Equal(t, statusTimeout, in.status())
	assert.Equal(t, "retry: attempt 1 of 2 failed: timed out after 10ms; not retrying that\n", in.stderr.String())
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

func TestATimeoutLeavesNoChildBehind(t *testing.T) {
	in := shell(t, "attempts=2 delay=0 attempt-timeout=1s", `
		sleep 600 & echo $! >>pids
		(setsid sh -c 'sleep 600 & echo $! >>pids; wait' &)
		test $n = 1 && trap '' TERM
		sleep 600`, "-on", "75")
	assert.Equal(t, statusTimeout, in.status())
	assert.Contains(t, in.stderr.String(), "attempt 2 of 2 failed: timed out after 1s")
	pids := strings.Fields(in.await(t, "pids"))
	assert.NotEmpty(t, pids) // four, unless a loaded machine timed out before it had started them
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
	assert.Equal(t, "signal: terminated", in.ending())
}

func TestATimeoutSparesChildrenThatAreNotTheCommands(t *testing.T) {
	in := script(t, "sh", `sleep 600 >/dev/null 2>&1 & echo $! >pid; exec retry run -policy 'attempts=1 attempt-timeout=10ms' sleep 600`)
	require.Equal(t, statusTimeout, in.status())
	pid, err := strconv.Atoi(strings.TrimSpace(in.await(t, "pid")))
	require.NoError(t, err)
	assert.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
}

func TestKillingRetryKillsTheCommand(t *testing.T) {
	for name, sign := range map[string]int{"alone": 1, "with its group": -1} {
		t.Run(name, func(t *testing.T) {
			// Passing a signal on shows that retry has finished starting the command.
			in := shell(t, "R9/PT0S", `sleep 600 & trap "echo $$ $! >pids" WINCH; echo >ready; wait; wait`)
			require.NoError(t, in.Start())
			in.await(t, "ready")
			require.NoError(t, in.Process.Signal(syscall.SIGWINCH))
			in.await(t, "pids")
			require.NoError(t, syscall.Kill(sign*in.Process.Pid, syscall.SIGKILL))
			in.awaitDeath(t, "pids")
			assert.Equal(t, "signal: killed", in.ending())
		})
	}
}

func TestAnInterruptedCommandIsNotRetried(t *testing.T) {
	in := shell(t, "R9/PT0S", "kill -INT $$")
	assert.Equal(t, "signal: interrupt", in.ending())
	assert.Equal(t, "\n", in.await(t, "count"))
}

func TestAttemptsLeaveNoFilesOpen(t *testing.T) {
	in := shell(t, "R99/PT0S", `read line; echo $line; test $n = 40 && ls /proc/$PPID/fd >open`)
	in.Stdin = strings.NewReader("input\n")
	require.Zero(t, in.status())
	assert.Less(t, len(strings.Fields(in.await(t, "open"))), 39)
}

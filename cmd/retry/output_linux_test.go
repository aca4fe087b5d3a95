package main

import (
	"bufio"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyTheLastAttemptsOutputIsCaptured(t *testing.T) {
	const command = `retry run -policy R5/PT0S sh -c 'printf "{\"a\":"; test $RETRY_ATTEMPT = 2 && echo 1}'`
	for _, text := range []string{`v=$(` + command + `); echo "$v"`, command + ` >f; cat f`} {
		in := script(t, "sh", text)
		require.Zero(t, in.status())
		assert.Equal(t, `{"a":1}`+"\n", in.stdout.String())
		assert.Contains(t, in.stderr.String(), `{"a":retry: attempt 1 of 6 failed`)
	}

	in := shell(t, "R5/PT0S", "echo out $n; exit $n", "-on", "1")
	assert.Equal(t, 2, in.status())
	assert.Equal(t, "out 2\n", in.stdout.String())
}

func TestHeldOutputTakesLittleMemory(t *testing.T) {
	in := shell(t, "R5/PT0S", `test $n = 2 && exec grep VmHWM /proc/$PPID/status; head -c 100000000 /dev/zero; exit 1`)
	in.Stderr = nil
	require.Zero(t, in.status())
	assert.Regexp(t, `^VmHWM:\s+[1-6]?\d{4} kB\n$`, in.stdout.String())
}

func TestStreamPassesOnEveryAttemptsOutputAtOnce(t *testing.T) {
	in := shell(t, "R5/PT0S", "echo out $n; test $n = 2 && read x", "-stream")
	stdin, answers := connection(t, 0)
	lines, stdout := connection(t, 0)
	in.Stdin, in.Stdout = stdin, stdout
	require.NoError(t, in.Start())
	require.NoError(t, stdout.Close())
	for out, want := bufio.NewScanner(lines), []string{"out 1", "out 2"}; len(want) > 0; want = want[1:] {
		require.True(t, out.Scan())
		assert.Equal(t, want[0], out.Text())
	}
	_, _ = io.WriteString(answers, "\n")
	assert.Zero(t, in.status())
}

func TestACommandWhoseReaderHasLeftIsNotRetried(t *testing.T) {
	for _, text := range []string{
		`retry run sh -c 'echo >>count; seq 500000'`,
		`retry run -stream sh -c 'echo >>count; exec yes'`,
		`retry run -stream sh -c 'echo >>count; trap "" PIPE; yes 2>/dev/null; exit 1'`,
		`ulimit -f 100; retry run sh -c 'echo >>count; yes'`,
	} {
		in := script(t, "sh", text+" | head -n 1")
		require.Zero(t, in.status())
		assert.Equal(t, "\n", in.await(t, "count"), text)
		assert.Empty(t, in.stderr.String(), text)
	}
}

func TestNothingIsHeldForAReaderThatHasLeft(t *testing.T) {
	in := shell(t, "R2/PT0S", "for i in $(seq 3000); do echo line; sleep 0.01; done; echo >finished")
	r, w := connection(t, 0)
	require.NoError(t, r.Close())
	in.Stdout = w
	assert.Equal(t, "signal: broken pipe", in.ending())
	assert.NoFileExists(t, filepath.Join(in.Dir, "finished"))
	assert.Equal(t, "\n", in.await(t, "count"))
	assert.Empty(t, in.stderr.String())
}

func TestOutputThatCannotBeHeldIsPassedOnWholeAndOnce(t *testing.T) {
	in := shell(t, "R2/PT0S", "head -c 3000000 /dev/zero; exit 3")
	in.limitFiles()
	assert.Equal(t, 3, in.status())
	assert.Equal(t, 3000000, in.stdout.Len())
	assert.Contains(t, in.stderr.String(), "not retrying, as its output could not be held back")
}

func TestOutputForAPipeIsHeldOnlyUpToALimit(t *testing.T) {
	r, w := connection(t, 0)
	o := newOutput(w, os.Stderr, false)
	require.EqualValues(t, maxHeldForPipe, o.limit)
	o.limit = 4
	stdout, err := o.begin(false)
	require.NoError(t, err)
	_, _ = io.WriteString(stdout, "12345")
	got := make([]byte, 5)
	_, err = io.ReadFull(r, got)
	require.NoError(t, err)
	assert.Equal(t, "12345", string(got))
	assert.ErrorIs(t, o.end(), errTooMuchOutput)
	assert.NoError(t, o.release(w))
}

func TestOutputThatCannotBeWrittenIsAFailure(t *testing.T) {
	in := script(t, "sh", "ulimit -f 100; retry run head -c 200000 /dev/zero >f")
	assert.Equal(t, statusBroken, in.status())
	assert.Contains(t, in.stderr.String(), "file too large")
}

func TestASignalEndsAWaitForTheReader(t *testing.T) {
	in := shell(t, "R2/PT0S", "seq 500000")
	r, w := connection(t, 0)
	in.Stdout = w
	require.NoError(t, in.Start())
	first, err := bufio.NewReader(r).ReadString('\n')
	require.NoError(t, err)
	assert.Equal(t, "1", strings.TrimSpace(first))
	require.NoError(t, in.Process.Signal(syscall.SIGTERM))
	assert.Equal(t, "signal: terminated", in.ending())
}

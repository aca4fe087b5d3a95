package main

import (
	"bytes"
	"crypto/rand"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// connection returns the ends of a pipe, or of a socket of the given type.
func connection(t *testing.T, socketType int) (r, w *os.File) {
	t.Helper()
	var fds [2]int
	var err error
	if socketType == 0 {
		err = syscall.Pipe2(fds[:], syscall.O_CLOEXEC)
	} else {
		fds, err = syscall.Socketpair(syscall.AF_UNIX, socketType|syscall.SOCK_CLOEXEC, 0)
	}
	require.NoError(t, err)
	r, w = os.NewFile(uintptr(fds[0]), "reader"), os.NewFile(uintptr(fds[1]), "writer")
	t.Cleanup(func() { _, _ = r.Close(), w.Close() })
	return r, w
}

func TestEveryAttemptGetsTheSameInputAndTheRestIsLeft(t *testing.T) {
	data := make([]byte, 5<<20)
	_, _ = rand.Read(data)
	stream := func(socketType int) *os.File {
		r, w := connection(t, socketType)
		go func() {
			_, _ = w.Write(data)
			_ = w.Close()
		}()
		return r
	}
	name := filepath.Join(t.TempDir(), "input")
	require.NoError(t, os.WriteFile(name, append([]byte("skipped"), data...), 0o600))
	file, err := os.Open(name)
	require.NoError(t, err)
	defer file.Close()
	_, err = file.Seek(int64(len("skipped")), io.SeekStart)
	require.NoError(t, err)

	for kind, stdin := range map[string]*os.File{"pipe": stream(0), "socket": stream(syscall.SOCK_STREAM), "file": file} {
		in := shell(t, "R4/PT0S", `set -- 0 300001 7 3000000 4000003; shift $((n-1)); head -c $1 >$n; test $n = 5`)
		in.Stdin = stdin
		require.Zero(t, in.status(), in.stderr.String())
		for attempt, size := range map[string]int{"2": 300001, "3": 7, "4": 3000000, "5": 4000003} {
			got, err := os.ReadFile(filepath.Join(in.Dir, attempt))
			require.NoError(t, err)
			assert.True(t, bytes.Equal(data[:size], got), "attempt %s from a %s", attempt, kind)
		}
		rest, err := io.ReadAll(stdin)
		require.NoError(t, err)
		assert.True(t, bytes.Equal(data[4000003:], rest), "the rest of a %s", kind)
	}
}

func TestAPipeThatNeverEndsHoldsNothingUp(t *testing.T) {
	in := shell(t, "R2/PT0S", `read line; echo $line >>log; test $n = 3`)
	r, w := connection(t, 0)
	_, err := io.WriteString(w, "first\n")
	require.NoError(t, err)
	in.Stdin = r
	require.Zero(t, in.status())
	assert.Equal(t, "first\nfirst\nfirst\n", in.await(t, "log"))
}

func TestAProcessSubstitutionReachesEveryAttempt(t *testing.T) {
	in := script(t, "bash", `retry run -policy R2/PT0S sh -c 'cat $1 ${2#@} >>log; test $RETRY_ATTEMPT = 3' sh <(echo a) @<(echo b)`)
	require.Zero(t, in.status())
	assert.Equal(t, "a\nb\na\nb\na\nb\n", in.await(t, "log"))
}

func TestInputThatCannotBeKeptReachesOneAttemptWhole(t *testing.T) {
	in := shell(t, "R2/PT0S", "wc -c; exit 3")
	in.limitFiles()
	in.Stdin = bytes.NewReader(make([]byte, 2<<20))
	assert.Equal(t, 3, in.status())
	assert.Equal(t, "2097152\n", in.stdout.String())
	assert.Contains(t, in.stderr.String(), "attempt 1 of 3 failed: exit status 3; not retrying, as its input could not be kept")
}

func TestInputThatCannotBeCopiedIsRetriedOnlyIfThereIsNone(t *testing.T) {
	for message, attempts := range map[string]string{"one\n": "\n", "": "\n\n\n"} {
		r, w := connection(t, syscall.SOCK_SEQPACKET)
		if message != "" {
			_, err := io.WriteString(w, message)
			require.NoError(t, err)
		}
		require.NoError(t, w.Close())
		in := shell(t, "R2/PT0S", "cat; exit 3")
		in.Stdin = r
		assert.Equal(t, 3, in.status())
		assert.Equal(t, message, in.stdout.String())
		assert.Equal(t, attempts, in.await(t, "count"))
	}
}

func TestInputThatBreaksIsNotPassedOffAsWhole(t *testing.T) {
	r, w := connection(t, syscall.SOCK_STREAM)
	in := shell(t, "R2/PT0S", "echo >ready; while read line; do :; done; echo complete")
	in.Stdin = r
	require.NoError(t, in.Start())
	in.await(t, "ready")
	_, err := io.WriteString(r, "unread, so that closing resets the connection")
	require.NoError(t, err)
	require.NoError(t, w.Close())
	assert.Equal(t, statusBroken, in.status())
	assert.Empty(t, in.stdout.String())
	assert.Contains(t, in.stderr.String(), "connection reset")
}

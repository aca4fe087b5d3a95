//go:build unix

package riverengine_test

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/retry/retry/internal/pgtest"
	"github.com/retry/retry/tasks"
)

// On SQLite a process that stopped in a transaction would stop all others too.
func TestAStoppedProcessCannotChangeWhatHappenedMeanwhile(t *testing.T) {
	t.Parallel()
	db, j := database(pgtest.DSN(t)), newJournal(t)
	e := db.engine(t)
	sched := tasks.New(e)
	kind := tasks.Register[number](sched, "number", nil)
	id := enqueue(t, kind, 0)
	child := spawn(t, "sleeper", db, j)
	until(t, "the handler has started", func() bool { return len(j.read(t, "started")) > 0 })

	require.NoError(t, child.Process.Signal(syscall.SIGSTOP))
	claimOne(t, join(t, e))
	require.NoError(t, child.Process.Signal(syscall.SIGCONT))

	// The child has one slot, so its late success is dealt with before the next task.
	await(t, sched, enqueue(t, kind, 1), tasks.Succeeded)
	require.Equal(t, []int{0}, j.read(t, "lost"))
	await(t, sched, id, tasks.Running)
}

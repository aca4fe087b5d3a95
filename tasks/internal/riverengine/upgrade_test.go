package riverengine_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/attempt"
	"github.com/retry/retry/internal/testenv"
	"github.com/retry/retry/tasks"
)

// release is the commit that wrote the databases in testdata.
const release = "795f050"

type name string

func (n name) Key() string { return string(n) }

// restore fills an empty database with what the release wrote.
func (d database) restore(t *testing.T) {
	t.Helper()
	if d.isPostgres() {
		script, err := os.ReadFile(filepath.Join("testdata", release, "postgres.sql"))
		require.NoError(t, err)
		_, err = d.raw(t).ExecContext(t.Context(), string(script))
		require.NoError(t, err)
		return
	}
	file, err := os.ReadFile(filepath.Join("testdata", release, "sqlite.db"))
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(string(d), file, 0o600))
}

func TestADatabaseOfTheReleaseOpensAndRunsWhole(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		const century = 100 * 365 * 24 * time.Hour
		db.restore(t)
		sched, ctx := db.scheduler(t, tasks.WithRetention(century, 100)), t.Context()

		type summary struct {
			kind, key string
			state     tasks.State
			outcome   attempt.Outcome
			attempts  int
			lastError string
		}
		var stored []summary
		for _, task := range listAll(t, sched, tasks.Filter{}) {
			s := summary{task.Kind, task.Key, task.State, task.Outcome, task.Attempts, ""}
			for _, failure := range task.Errors {
				s.lastError = failure.Message
			}
			stored = append(stored, s)
		}
		require.Equal(t, []summary{
			{"order", "canceling", tasks.Running, 0, 0, ""},
			{"order", "running", tasks.Running, 0, 0, ""},
			{"mail", "", tasks.Waiting, 0, 0, ""},
			{"billing/invoice:v1", "retrying", tasks.Waiting, 0, 1, "busy"},
			{"order", "delayed", tasks.Waiting, 0, 0, ""},
			{"order", "interrupted", tasks.Canceled, attempt.Canceled, 1, "context canceled"},
			{"order", "canceled", tasks.Canceled, attempt.Canceled, 0, ""},
			{"order", "panicked", tasks.Failed, attempt.Exhausted, 2, "panic: boom"},
			{"order", "rejected", tasks.Failed, attempt.Rejected, 1, "no such card"},
			{"order", "exhausted", tasks.Failed, attempt.Exhausted, 2, "busy"},
			{"order", "recovered", tasks.Succeeded, attempt.Succeeded, 2, "busy"},
			{"order", "succeeded", tasks.Succeeded, attempt.Succeeded, 1, ""},
			{"report", "@periodic", tasks.Waiting, 0, 0, ""},
		}, stored)
		groups, err := sched.ErrorGroups(ctx, tasks.Filter{ErrorContains: "CARD"})
		require.NoError(t, err)
		require.Equal(t, []tasks.ErrorGroup{{Name: "no such card", Count: 1}}, groups)

		orders := tasks.Register(sched, "order", func(context.Context, name) error { return nil })
		tasks.Register(sched, "billing/invoice:v1", func(context.Context, name) error { return errors.New("still busy") }, attempts(2))
		tasks.Register(sched, "mail", func(ctx context.Context, req map[string]string) error { return tasks.SetResult(ctx, req["to"]) })
		tasks.Periodic(sched, "report", tasks.Every(century), func(context.Context) error { return nil })
		again, err := orders.Enqueue(ctx, "delayed")
		require.NoError(t, err)
		require.True(t, again.Duplicate, "a stored task holds its key")
		start(t, sched)

		require.JSONEq(t, `"zoë\u0000"`, string(await(t, sched, 11, tasks.Succeeded).Result))
		require.Equal(t, retry.ErrLost.Error(), await(t, sched, 12, tasks.Succeeded).Errors[0].Message)
		await(t, sched, 13, tasks.Canceled)
		for _, id := range []int64{1, 9, 10} {
			require.NoError(t, sched.RunNow(ctx, id))
		}
		require.Equal(t, 2, await(t, sched, 10, tasks.Failed).Attempts, "the policy went on from its stored state")
		for _, state := range []tasks.State{tasks.Failed, tasks.Canceled} {
			_, err := sched.RetryAll(ctx, tasks.Filter{Kind: "order", State: state})
			require.NoError(t, err)
		}
		awaitCount(t, sched, tasks.Filter{Kind: "order", State: tasks.Succeeded}, 10)
		await(t, sched, 1, tasks.Succeeded)
		awaitCount(t, sched, tasks.Filter{Kind: "report", State: tasks.Waiting}, 1)
		until(t, "the totals go on from the stored ones", func() bool {
			kinds, err := sched.Kinds(ctx)
			require.NoError(t, err)
			return kinds[2].Name == "order" && kinds[2].Succeeded == 10
		})
	})
}

// buildRelease builds the program in testdata against the release.
func buildRelease(t *testing.T) string {
	t.Helper()
	testenv.Require(t, "git", "tar")
	dir := t.TempDir()
	run := func(in string, args ...string) error {
		cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
		cmd.Dir, cmd.Env = in, append(os.Environ(), "GOWORK=off", "GOFLAGS=")
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w\n%s", cmd, err, out)
		}
		return nil
	}
	err := run("../../..", "git", "archive", "-o", filepath.Join(dir, "tree.tar"), release)
	if err != nil && os.Getenv("CI") == "" {
		t.Skip("the release is not in this copy's history:", err)
	}
	require.NoError(t, err)
	require.NoError(t, run(dir, "tar", "-xf", "tree.tar"))
	require.NoError(t, os.CopyFS(filepath.Join(dir, "tasks", "old"), os.DirFS(filepath.Join("testdata", release))))
	require.NoError(t, run(filepath.Join(dir, "tasks"), "go", "build", "-o", filepath.Join(dir, "old"), "./old"))
	return filepath.Join(dir, "old")
}

// This test has the real lease, as the release's cannot be shortened, and must
// outlast it.
func TestOldAndNewNodesShareADatabase(t *testing.T) {
	program := buildRelease(t)
	onBoth(t, func(t *testing.T, db database) {
		e, closeIt, err := db.connect(t.Context(), 0)
		require.NoError(t, err)
		t.Cleanup(closeIt)
		sched := tasks.New(e, tasks.WithWorkers(4))

		var (
			mu               sync.Mutex
			starts           = map[string]int{}
			byOld, oldEnded  atomic.Int32
			note             = func(key string) { mu.Lock(); defer mu.Unlock(); starts[key]++ }
			longerThanLeases = make(chan struct{})
		)
		shared := tasks.Register(sched, "shared", func(ctx context.Context, n name) error {
			note(string(n))
			if n == "long on the new node" {
				<-longerThanLeases
			}
			if strings.HasPrefix(string(n), "flaky") && tasks.Attempt(ctx) == 1 {
				return errors.New("busy")
			}
			time.Sleep(20 * time.Millisecond)
			return ctx.Err()
		}, attempts(3))
		start(t, sched)
		onNew := enqueue(t, shared, "long on the new node")
		await(t, sched, onNew, tasks.Running)

		old := exec.CommandContext(t.Context(), program, "work", string(db))
		_, err = old.StdinPipe()
		require.NoError(t, err)
		out, err := old.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, old.Start())
		defer kill(old)
		go func() {
			for lines := bufio.NewScanner(out); lines.Scan(); {
				if key, ok := strings.CutPrefix(lines.Text(), "start "); ok {
					note(key)
					byOld.Add(1)
				} else {
					oldEnded.Add(1)
				}
			}
		}()

		// An old node knows no pause, so it gets this task.
		require.NoError(t, sched.Pause(t.Context(), "shared"))
		onOld := enqueue(t, shared, "long")
		await(t, sched, onOld, tasks.Running)
		leasesOver := time.After(27 * time.Second)
		require.NoError(t, sched.Resume(t.Context(), "shared"))

		want := map[string]int{"long": 1, "long on the new node": 1}
		var reqs []name
		for i := range 200 {
			plain, flaky := fmt.Sprint("plain", i), fmt.Sprint("flaky", i)
			reqs, want[plain], want[flaky] = append(reqs, name(plain), name(flaky)), 1, 2
		}
		enqueueMany(t, shared, reqs)
		awaitCount(t, sched, tasks.Filter{State: tasks.Succeeded}, len(reqs))

		<-leasesOver
		close(longerThanLeases)
		require.Empty(t, await(t, sched, onNew, tasks.Succeeded).Errors)
		require.NoError(t, sched.Cancel(t.Context(), onOld))
		await(t, sched, onOld, tasks.Canceled)
		until(t, "the old node's handlers have ended", func() bool { return oldEnded.Load() == byOld.Load() })

		mu.Lock()
		defer mu.Unlock()
		require.Equal(t, want, starts)
		require.Greater(t, byOld.Load(), int32(1), "the old node took none of the short tasks")
	})
}

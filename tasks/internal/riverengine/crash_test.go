package riverengine_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/attempt"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/internal/pgtest"
	"github.com/retry/retry/rules"
	"github.com/retry/retry/tasks"
)

// The test binary is also the program that gets killed.
const (
	roleVariable     = "RETRY_TEST_ROLE"
	databaseVariable = "RETRY_TEST_DATABASE"
	journalVariable  = "RETRY_TEST_JOURNAL"
)

type number int

func (n number) Key() string { return strconv.Itoa(int(n)) }

// runChild plays a role until it is killed, or its parent is gone.
func runChild(role string) {
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(1)
	}()
	journal, err := os.OpenFile(os.Getenv(journalVariable), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		panic(err)
	}
	note := func(a ...any) error { _, err := fmt.Fprintln(journal, a...); return err }

	lease, workers, declare := shortLease, 100, declarePoison
	switch role {
	case "worker":
		lease, workers, declare = 0, 16, declareWorker
	case "sleeper":
		declare = declareSleeper
	}
	// The database may be down as the process starts.
	panic(retry.New(rules.Always(), backoff.Fixed(100*time.Millisecond)).Do(context.Background(), func(ctx context.Context) error {
		engine, closeIt, err := database(os.Getenv(databaseVariable)).connect(ctx, lease)
		if err != nil {
			return err
		}
		defer closeIt()
		sched := tasks.New(engine, tasks.WithWorkers(workers), tasks.WithLogger(slog.New(slog.DiscardHandler)))
		declare(sched, note)
		return sched.Run(ctx)
	}))
}

func declareWorker(sched *tasks.Scheduler, note func(...any) error) {
	tasks.Register(sched, "number", func(ctx context.Context, n number) error {
		time.Sleep(40 * time.Millisecond)
		if n%10 == 0 && tasks.Attempt(ctx) == 1 {
			return errors.New("busy")
		}
		return note("number", n)
	})
	tasks.Periodic(sched, "tick", tasks.Every(200*time.Millisecond), func(ctx context.Context) error {
		return note("tick", tasks.ID(ctx))
	})
}

// declarePoison has the task 0 kill its process while the others are running.
func declarePoison(sched *tasks.Scheduler, note func(...any) error) {
	tasks.Register(sched, "poison", func(ctx context.Context, n number) error {
		if n == 0 {
			_ = note("attempt", tasks.Attempt(ctx))
			os.Exit(9)
		}
		if tasks.Attempt(ctx) == 1 {
			select {}
		}
		time.Sleep(10 * time.Millisecond)
		return nil
	}, tasks.WithPolicy(retry.New(rules.MaxAttempts(2).And(rules.ErrorIn(io.EOF)), backoff.None())))
}

// declareSleeper has a task succeed once its context has ended.
func declareSleeper(sched *tasks.Scheduler, note func(...any) error) {
	tasks.Register(sched, "number", func(ctx context.Context, n number) error {
		if n == 0 {
			_ = note("started", n)
			<-ctx.Done()
			if errors.Is(context.Cause(ctx), tasks.ErrLockLost) {
				_ = note("lost", n)
			}
		}
		return nil
	}, tasks.WithConcurrency(1))
}

// journal is a file in which children note what they did.
type journal string

func newJournal(t *testing.T) journal {
	t.Helper()
	return journal(filepath.Join(t.TempDir(), "journal"))
}

func (j journal) read(t *testing.T, topic string) (values []int) {
	t.Helper()
	data, err := os.ReadFile(string(j))
	if !errors.Is(err, os.ErrNotExist) {
		require.NoError(t, err)
	}
	for line := range strings.Lines(string(data)) {
		if text, ok := strings.CutPrefix(line, topic+" "); ok && strings.HasSuffix(text, "\n") {
			value, err := strconv.Atoi(strings.TrimSpace(text))
			require.NoError(t, err)
			values = append(values, value)
		}
	}
	return values
}

func spawn(t *testing.T, role string, db database, j journal) *exec.Cmd {
	t.Helper()
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), roleVariable+"="+role, databaseVariable+"="+string(db), journalVariable+"="+string(j))
	cmd.Stderr = os.Stderr
	_, err := cmd.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { kill(cmd) })
	return cmd
}

func kill(cmd *exec.Cmd) {
	_ = cmd.Process.Kill() // SIGKILL; it fails for a child that has ended
	_ = cmd.Wait()
}

func TestOnlyTheTaskThatKillsItsProcessIsChargedAgain(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		sched, j := db.scheduler(t), newJournal(t)
		poison := tasks.Register[number](sched, "poison", nil)
		enqueueMany(t, poison, numbers(51)[1:26])
		id := enqueue(t, poison, 0)
		enqueueMany(t, poison, numbers(51)[26:])
		for range 2 {
			require.EqualError(t, spawn(t, "poisoned", db, j).Wait(), "exit status 9")
		}
		spawn(t, "poisoned", db, j)

		task := await(t, sched, id, tasks.Failed)
		require.Equal(t, []int{1, 2}, j.read(t, "attempt"))
		require.Equal(t, 2, task.Attempts)
		require.Equal(t, attempt.Exhausted, task.Outcome)
		require.Equal(t, retry.ErrLost.Error(), task.Errors[1].Message)
		awaitCount(t, sched, tasks.Filter{State: tasks.Succeeded}, 50)
	})
}

// This test runs with the real lease, and the default policies.
func TestKillsAndADatabaseRestartLoseNothing(t *testing.T) {
	t.Parallel()
	const total = 10_000
	server := pgtest.StartPrivate(t)
	db, j := database(server.NewDatabase(t)), newJournal(t)
	sched := db.scheduler(t)
	enqueueMany(t, tasks.Register[number](sched, "number", nil), numbers(total))

	var children [3]*exec.Cmd
	for i := range children {
		children[i] = spawn(t, "worker", db, j)
	}
	// Faults are spaced by progress, so that each one strikes work in flight.
	random := rand.New(rand.NewPCG(8, 9))
	for fault := 1; fault <= 12; fault++ {
		mark := fault*650 + random.IntN(300)
		for deadline := time.Now().Add(maxWait); len(j.read(t, "number")) < mark; time.Sleep(20 * time.Millisecond) {
			require.True(t, time.Now().Before(deadline), "work stalled before fault %d", fault)
		}
		if fault == 6 {
			server.Restart(t)
			continue
		}
		victim := random.IntN(len(children))
		kill(children[victim])
		children[victim] = spawn(t, "worker", db, j)
	}
	lastKill := time.Now()

	var succeeded []tasks.Info
	for deadline := lastKill.Add(2 * maxWait); ; time.Sleep(500 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "%d of %d tasks succeeded", len(succeeded), total)
		if succeeded = listAll(t, sched, tasks.Filter{Kind: "number", State: tasks.Succeeded}); len(succeeded) == total {
			break
		}
	}
	crashed := 0
	for _, task := range succeeded {
		if slices.ContainsFunc(task.Errors, func(f tasks.Failure) bool { return f.Message == retry.ErrLost.Error() }) {
			crashed++
		}
	}
	ran := j.read(t, "number")
	t.Logf("%d tasks were struck by a crash, %d did their work twice, and the last finished %v after the last kill",
		crashed, len(ran)-total, time.Since(lastKill).Round(time.Second))
	require.Positive(t, crashed, "no kill struck a task")
	require.LessOrEqual(t, len(ran)-total, 11*16, "a kill may repeat one task for each worker, and no more")
	require.LessOrEqual(t, len(ran)-total, crashed, "only a crash may repeat work")
	require.Len(t, slices.Compact(slices.Sorted(slices.Values(ran))), total)

	// The series is still alive, and its ticks ran in order, once each.
	before := len(j.read(t, "tick"))
	for deadline := time.Now().Add(maxWait); len(j.read(t, "tick")) < before+3; time.Sleep(50 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "the periodic task stopped")
	}
	ticks := j.read(t, "tick")
	require.True(t, slices.IsSorted(ticks))
	require.Equal(t, ticks, slices.Compact(slices.Clone(ticks)))
}

func listAll(t *testing.T, sched *tasks.Scheduler, filter tasks.Filter) (all []tasks.Info) {
	t.Helper()
	for filter.Limit = 1000; ; {
		page, err := sched.List(t.Context(), filter)
		if err != nil {
			t.Log(err) // a connection from before the restart
			return nil
		}
		all = append(all, page.Tasks...)
		if filter.After = page.Next; page.Next == "" {
			return all
		}
	}
}

package riverengine_test

import (
	"context"
	"database/sql"
	"encoding/hex"
	"os"
	"runtime/debug"
	"testing"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riverdatabasesql"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	"github.com/riverqueue/river/rivermigrate"
	"github.com/riverqueue/river/rivertype"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry/internal/pgtest"
	"github.com/retry/retry/tasks"
	"github.com/retry/retry/tasks/internal/riverengine"
)

// driver returns one of River's own for the tables.
func (d database) driver(t *testing.T) riverdriver.Driver[*sql.Tx] {
	t.Helper()
	if d.isPostgres() {
		return riverdatabasesql.New(d.raw(t))
	}
	return riversqlite.New(d.raw(t))
}

func TestRiverHasOnlyKnownMigrations(t *testing.T) {
	onPostgres, err := rivermigrate.New(riverpgxv5.New(nil), nil)
	require.NoError(t, err)
	require.Len(t, onPostgres.AllVersions(), riverengine.KnownMigrations)
	onSQLite, err := rivermigrate.New(riversqlite.New(nil), nil)
	require.NoError(t, err)
	require.Len(t, onSQLite.AllVersions(), riverengine.KnownMigrations)
}

func TestRiverAcceptsOurMigrationLedger(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		db.engine(t)
		migrator, err := rivermigrate.New(db.driver(t), nil)
		require.NoError(t, err)
		result, err := migrator.Validate(t.Context(), nil)
		require.NoError(t, err)
		require.True(t, result.OK, result.Messages)
	})
}

func TestRiverStoresWhatTheHookSets(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		due := time.Date(2900, 1, 2, 3, 4, 5, 6e6, time.UTC)
		task, err := tasks.Register[number](db.scheduler(t), "number", nil).EnqueueAt(t.Context(), 7, due)
		require.NoError(t, err)

		client, err := river.NewClient(db.driver(t), &river.Config{})
		require.NoError(t, err)
		job, err := client.JobGet(t.Context(), task.ID)
		require.NoError(t, err)
		require.Equal(t, rivertype.JobStateAvailable, job.State)
		require.Equal(t, due, job.ScheduledAt)
		require.Equal(t, goldenUniqueKey, hex.EncodeToString(job.UniqueKey))
		require.ElementsMatch(t, []rivertype.JobState{"available", "pending", "retryable", "running", "scheduled"}, job.UniqueStates)
	})
}

func TestRiverLocksTheHolderOfAKey(t *testing.T) {
	t.Parallel()
	e := database(pgtest.DSN(t)).engine(t)
	kind, session := tasks.Register[number](tasks.New(e), "number", nil), join(t, e)
	enqueue(t, kind, 0)
	require.NoError(t, inTx(t.Context(), e, func(tx tasks.Inserter) error {
		if _, err := kind.In(tx).Enqueue(t.Context(), 0); err != nil {
			return err
		}
		batches, err := session.Claim(t.Context(), oneNumber)
		require.NoError(t, err)
		require.Empty(t, batches[0].Claims)
		require.NotZero(t, batches[0].Next)
		return nil
	}))
	claimOne(t, session)
}

func TestAnUntrustedRiverIsRefused(t *testing.T) {
	const name = "github.com/riverqueue/river"
	modules := func(driverVersion string) []*debug.Module {
		return []*debug.Module{
			{Path: name, Version: "v0.51.3"}, {Path: name + "ui", Version: "v0.9.0"},
			{Path: name + "/riverdriver/riversqlite", Version: driverVersion},
		}
	}
	known := riverengine.KnownMigrations
	require.NoError(t, riverengine.CheckRiver(known, modules("v0.51.2")))
	require.NoError(t, riverengine.CheckRiver(known, modules("v0.0.0-20270101000000-0123456789ab")))
	require.ErrorContains(t, riverengine.CheckRiver(known, modules("v0.52.0")), "riversqlite at v0.52.0")

	err := riverengine.CheckRiver(known+1, nil)
	require.ErrorContains(t, err, "it has 9 migrations")
	require.ErrorContains(t, err, "in go.mod to "+riverengine.TestedRiver)
}

func TestTablesThatANewerRiverMigratedAreRefused(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		db.engine(t)
		_, err := db.raw(t).ExecContext(t.Context(), `INSERT INTO river_migration (line, version) VALUES ('main', 99)`)
		require.NoError(t, err)
		_, _, err = db.connect(t.Context(), 0)
		require.ErrorContains(t, err, "River's migration 99")

		// A later release of tasks may have done so, in a deploy that is rolled back.
		_, err = db.raw(t).ExecContext(t.Context(), `INSERT INTO task_migration VALUES ('river-99')`)
		require.NoError(t, err)
		db.engine(t)
	})
}

func TestTheVersionThatErrorsNameIsThatOfGoMod(t *testing.T) {
	text, err := os.ReadFile("../../go.mod")
	require.NoError(t, err)
	require.Contains(t, string(text), "riverqueue/river "+riverengine.TestedRiver+"\n")
}

type foreignJob struct{}

func (foreignJob) Kind() string { return "foreign" }

func TestTheJobsOfAnotherRiverClientAreLeftAlone(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		sched, raw, ctx := db.scheduler(t, tasks.WithRetention(time.Millisecond, 1)), db.raw(t), t.Context()
		client, err := river.NewClient(db.driver(t), &river.Config{})
		require.NoError(t, err)
		for range 3 {
			_, err := client.Insert(ctx, foreignJob{}, nil)
			require.NoError(t, err)
		}
		kind := tasks.Register(sched, "number", func(context.Context, number) error { return nil })
		enqueue(t, kind, 0)
		_, err = raw.ExecContext(ctx, `
			UPDATE river_job SET state = 'running', attempted_at = '2020-01-01 00:00:00' WHERE id IN (2, 4);
			UPDATE river_job SET state = 'completed', finalized_at = '2020-01-01 00:00:00' WHERE id = 3`)
		require.NoError(t, err)

		// The task is rescued, run and deleted, and nothing else is listed.
		start(t, sched)
		awaitCount(t, sched, tasks.Filter{}, 0)
		n, err := sched.CancelAll(ctx, tasks.Filter{})
		require.NoError(t, err)
		require.Zero(t, n)
		require.ErrorIs(t, sched.Cancel(ctx, 1), tasks.ErrNotFound)
		kinds, err := sched.Kinds(ctx)
		require.NoError(t, err)
		require.Len(t, kinds, 1)

		for i, want := range []rivertype.JobState{"available", "running", "completed"} {
			job, err := client.JobGet(ctx, int64(i+1))
			require.NoError(t, err)
			require.Equal(t, want, job.State)
		}
	})
}

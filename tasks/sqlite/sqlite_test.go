package sqlite_test

import (
	"bytes"
	"context"
	"database/sql"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/retry/retry/tasks"
	"github.com/retry/retry/tasks/enginetest"
	"github.com/retry/retry/tasks/sqlite"
)

func open(t *testing.T, path string, opts ...sqlite.Option) *sqlite.Engine {
	t.Helper()
	engine, err := sqlite.Open(t.Context(), path, opts...)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, engine.Close()) })
	return engine
}

func tempFile(t *testing.T) string {
	t.Helper()
	return filepath.Join(t.TempDir(), "tasks.db")
}

func TestConforms(t *testing.T) {
	enginetest.Run(t, func(t *testing.T) tasks.Engine { return open(t, tempFile(t)) })
}

func TestTasksArePartOfTheCallersTransaction(t *testing.T) {
	engine := open(t, tempFile(t))
	names := tasks.Register[string](tasks.New(engine), "name", nil)
	for _, commit := range []bool{false, true} {
		tx, err := engine.DB().BeginTx(t.Context(), nil)
		require.NoError(t, err)
		_, err = names.In(engine.Tx(tx)).EnqueueMany(t.Context(), []string{"a", "b"})
		require.NoError(t, err)

		page, err := names.List(t.Context(), tasks.Filter{})
		require.NoError(t, err)
		require.Empty(t, page.Tasks)
		if commit {
			require.NoError(t, tx.Commit())
		} else {
			require.NoError(t, tx.Rollback())
		}
	}
	page, err := names.List(t.Context(), tasks.Filter{})
	require.NoError(t, err)
	require.Len(t, page.Tasks, 2)
}

func TestPrintedMigrationsStandInForOpens(t *testing.T) {
	path := tempFile(t)
	_, err := sqlite.Open(t.Context(), path, sqlite.WithoutMigration())
	require.ErrorContains(t, err, "Migrations")

	db, err := sql.Open("sqlite", path)
	require.NoError(t, err)
	defer db.Close()
	_, err = db.ExecContext(t.Context(), sqlite.Migrations())
	require.NoError(t, err)
	_, err = tasks.Register[int](tasks.New(open(t, path, sqlite.WithoutMigration())), "n", nil).Enqueue(t.Context(), 1)
	require.NoError(t, err)

	_, err = db.ExecContext(t.Context(), `DELETE FROM task_migration WHERE name LIKE 'tasks-%'`)
	require.NoError(t, err)
	_, err = sqlite.Open(t.Context(), path, sqlite.WithoutMigration())
	require.ErrorContains(t, err, "from step tasks-1")
}

func TestTheFileOfLeasesLiesBesideTheRealFileAndHasItsMode(t *testing.T) {
	path, link := tempFile(t), tempFile(t)
	require.NoError(t, os.WriteFile(path, nil, 0o600))
	require.NoError(t, os.Chmod(path, 0o660))
	require.NoError(t, os.Symlink(path, link))
	sched := tasks.New(open(t, link))
	tasks.Register(sched, "n", func(context.Context, int) error { return nil })
	require.NoError(t, sched.RunDue(t.Context()))

	file, err := os.Stat(path + "-leases")
	require.NoError(t, err)
	require.EqualValues(t, 0o660, file.Mode().Perm())
}

func TestAPathIsOnlyAPath(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a b#c%41&mode=ro.db")
	open(t, path)
	require.FileExists(t, path)

	t.Chdir(t.TempDir())
	open(t, "relative.db")
	require.FileExists(t, "relative.db")

	require.NoError(t, os.WriteFile("notes.txt", bytes.Repeat([]byte("no database "), 100), 0o600))
	for path, want := range map[string]string{
		"": "not the path of a file", ":memory:": "tasks.Memory", "file:x.db": "not the path of a file",
		"missing/x.db": "opening missing/x.db", "notes.txt": "not a database",
	} {
		_, err := sqlite.Open(t.Context(), path)
		require.ErrorContains(t, err, want)
	}
}

package e2e

import (
	"context"
	"path/filepath"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry/internal/camundatest"
	"github.com/retry/retry/internal/pgtest"
	"github.com/retry/retry/tasks"
	"github.com/retry/retry/tasks/postgres"
	"github.com/retry/retry/tasks/sqlite"
)

func TestMain(m *testing.M) {
	defer camundatest.StopShared()
	m.Run()
}

var engines = map[string]func(*testing.T) tasks.Engine{
	"memory": func(*testing.T) tasks.Engine { return tasks.Memory() },
	"sqlite": func(t *testing.T) tasks.Engine {
		engine, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "tasks.db"))
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, engine.Close()) })
		return engine
	},
	"postgres": func(t *testing.T) tasks.Engine {
		pool, err := pgxpool.New(t.Context(), pgtest.DSN(t))
		require.NoError(t, err)
		t.Cleanup(pool.Close)
		engine, err := postgres.Open(t.Context(), pool)
		require.NoError(t, err)
		return engine
	},
}

// background runs a worker or a scheduler until the test ends.
func background(t *testing.T, run func(context.Context) error) {
	done := make(chan error, 1)
	go func() { done <- run(t.Context()) }()
	t.Cleanup(func() { assert.NoError(t, <-done) })
}

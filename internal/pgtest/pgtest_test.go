package pgtest

import (
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestDataSurvivesARestart(t *testing.T) {
	server := StartPrivate(t)
	database := in(t, server, server.NewDatabase(t))
	run(t, database.psql("CREATE TABLE kept ()"))

	server.Stop(t)
	require.Error(t, database.psql("SELECT").Run())
	server.Resume(t)
	server.Restart(t)
	require.NoError(t, database.psql("SELECT FROM kept").Run())
}

func TestServerFromTheEnvironmentIsLeftClean(t *testing.T) {
	server := StartPrivate(t)
	t.Setenv(dsnVariable, server.url.String())

	var database *Server
	t.Run("user", func(t *testing.T) {
		database = in(t, server, DSN(t))
		require.Equal(t, server.url.Host, database.url.Host)
		require.NoError(t, database.psql("SELECT").Run())
	})
	require.Error(t, database.psql("SELECT").Run())
}

func in(t *testing.T, server *Server, dsn string) *Server {
	t.Helper()
	u, err := url.Parse(dsn)
	require.NoError(t, err)
	return &Server{url: *u, bin: server.bin}
}

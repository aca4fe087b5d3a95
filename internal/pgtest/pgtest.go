// Package pgtest gives tests and benchmarks a real PostgreSQL.
//
// It starts a throw-away server on a loopback port from the programs of
// Debian's postgresql package. If RETRY_POSTGRES_DSN holds the URL of a server,
// it creates its databases there instead, through psql.
package pgtest

import (
	"crypto/rand"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/retry/retry/internal/testenv"
)

const dsnVariable = "RETRY_POSTGRES_DSN"

// Server is a running PostgreSQL.
type Server struct {
	url url.URL
	bin string

	// Unset for a server named by the environment.
	dir     string
	process *exec.Cmd
	exited  chan struct{}
}

// DSN returns the URL of an empty database on a server of its own.
func DSN(tb testing.TB) string {
	tb.Helper()
	return Start(tb).NewDatabase(tb)
}

// Start returns a server that lasts until tb ends. It skips tb under -short,
// and also if PostgreSQL is not installed, unless the CI variable is set.
func Start(tb testing.TB) *Server {
	tb.Helper()
	dsn := os.Getenv(dsnVariable)
	if dsn == "" {
		return StartPrivate(tb)
	}
	u, err := url.Parse(dsn)
	if err != nil || u.Scheme == "" {
		tb.Fatalf("pgtest: %s must be a URL such as postgres://user@localhost/postgres", dsnVariable)
	}
	return &Server{url: *u, bin: programs(tb, "psql")}
}

// StartPrivate is like [Start] but ignores the environment, so that the server
// can be restarted.
func StartPrivate(tb testing.TB) *Server {
	tb.Helper()
	s := &Server{bin: programs(tb, "initdb")}

	s.makeDir(tb)
	password := rand.Text()
	passwordFile := s.writeFile(tb, "password", password)
	run(tb, s.asOwner(tb, "initdb", "-D", "data", "-U", "postgres", "--pwfile", passwordFile,
		"--auth", "password", "--encoding", "UTF8", "--locale", "C", "--no-sync"))

	s.url = url.URL{
		Scheme: "postgres", User: url.UserPassword("postgres", password),
		Host: freeAddress(tb), Path: "/postgres", RawQuery: "sslmode=disable",
	}
	s.Resume(tb)
	return s
}

// makeDir gives the server a directory, and has tb stop it and remove that.
func (s *Server) makeDir(tb testing.TB) {
	tb.Helper()
	dir, err := os.MkdirTemp("", "pgtest") //nolint:usetesting // the parent of tb.TempDir is closed to the server's user
	check(tb, err)
	s.dir = dir
	tb.Cleanup(func() {
		s.Stop(tb)
		check(tb, os.RemoveAll(dir))
	})
	check(tb, handOver(dir))
}

// writeFile puts a file in the server's directory, and returns its path.
func (s *Server) writeFile(tb testing.TB, name, text string) string {
	tb.Helper()
	path := filepath.Join(s.dir, name)
	check(tb, os.WriteFile(path, []byte(text), 0o600))
	check(tb, handOver(path))
	return path
}

// NewDatabase creates an empty database, and returns its URL.
func (s *Server) NewDatabase(tb testing.TB) string {
	tb.Helper()
	name := "test_" + strings.ToLower(rand.Text())
	run(tb, s.psql("CREATE DATABASE "+name))
	if s.dir == "" {
		tb.Cleanup(func() { run(tb, s.psql("DROP DATABASE "+name+" WITH (FORCE)")) })
	}
	u := s.url
	u.Path = "/" + name
	return u.String()
}

// Restart is [Server.Stop] followed by [Server.Resume].
func (s *Server) Restart(tb testing.TB) {
	tb.Helper()
	s.Stop(tb)
	s.Resume(tb)
}

// Stop ends the server without a checkpoint, as a crash would. It skips tb if
// the server came from the environment.
func (s *Server) Stop(tb testing.TB) {
	tb.Helper()
	if s.dir == "" {
		tb.Skipf("pgtest: the server named by %s is not ours to stop", dsnVariable)
	}
	if s.process == nil {
		return
	}
	_ = s.process.Process.Signal(syscall.SIGQUIT) // fails only if it has ended already
	<-s.exited
	s.process = nil
}

// Resume starts a stopped server on the same port, and waits until it answers.
func (s *Server) Resume(tb testing.TB) {
	tb.Helper()
	s.serve(tb, s.asOwner(tb, "postgres", "-D", "data", "-h", s.url.Hostname(), "-p", s.url.Port(),
		"-c", "unix_socket_directories=", "-c", "max_connections=300"))
}

// serve starts a server's process, and waits until it answers.
func (s *Server) serve(tb testing.TB, cmd *exec.Cmd) {
	tb.Helper()
	var log strings.Builder
	cmd.Stderr = &log
	check(tb, cmd.Start())
	exited := make(chan struct{})
	s.process, s.exited = cmd, exited
	go func() {
		_ = cmd.Wait() // the log says why
		close(exited)
	}()

	deadline := time.After(2 * time.Minute)
	for s.psql("SELECT").Run() != nil {
		select {
		case <-exited:
			tb.Fatalf("pgtest: the server ended:\n%s", &log)
		case <-deadline:
			tb.Fatal("pgtest: the server did not answer within two minutes")
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func (s *Server) psql(statement string) *exec.Cmd {
	return s.command("psql", "--no-psqlrc", "--no-password", "-d", s.url.String(), "-c", statement)
}

func (s *Server) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(s.bin, name), args...)
	cmd.Dir = s.dir
	return cmd
}

func (s *Server) asOwner(tb testing.TB, name string, args ...string) *exec.Cmd {
	tb.Helper()
	cmd := s.command(name, args...)
	check(tb, confine(cmd))
	return cmd
}

// programs returns the directory that holds the named PostgreSQL program.
func programs(tb testing.TB, name string) string {
	tb.Helper()
	if debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/" + name); len(debian) > 0 {
		name = debian[len(debian)-1]
	}
	testenv.Require(tb, name)
	path, err := exec.LookPath(name)
	check(tb, err)
	return filepath.Dir(path)
}

func freeAddress(tb testing.TB) string {
	tb.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	check(tb, err)
	check(tb, listener.Close())
	return listener.Addr().String()
}

func run(tb testing.TB, cmd *exec.Cmd) {
	tb.Helper()
	if out, err := cmd.CombinedOutput(); err != nil {
		tb.Fatalf("pgtest: %s: %v\n%s", cmd.Path, err, out)
	}
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatalf("pgtest: %v", err)
	}
}

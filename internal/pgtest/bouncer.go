package pgtest

import (
	"cmp"
	"fmt"
	"net/url"
	"os/exec"
	"testing"

	"github.com/retry/retry/internal/testenv"
)

// Bouncer starts PgBouncer in transaction mode in front of the database at a URL,
// and returns the URL that leads through it. It lasts until tb ends.
func Bouncer(tb testing.TB, dsn string) string {
	tb.Helper()
	program := "pgbouncer"
	if _, err := exec.LookPath(program); err != nil {
		program = "/usr/sbin/pgbouncer" // where Debian has it, outside a user's PATH
	}
	testenv.Require(tb, program)
	target, err := url.Parse(dsn)
	check(tb, err)

	s := &Server{url: *target, bin: programs(tb, "psql")}
	s.url.Host, s.url.RawQuery = freeAddress(tb), "sslmode=disable"
	s.makeDir(tb)
	password, _ := target.User.Password()
	password = cmp.Or(password, "unused")
	s.url.User = url.UserPassword(target.User.Username(), password)
	users := s.writeFile(tb, "users", fmt.Sprintf("%q %q\n", target.User.Username(), password))
	cmd := exec.Command(program, s.writeFile(tb, "pgbouncer.ini", fmt.Sprintf(`
[databases]
* = host=%s port=%s
[pgbouncer]
listen_addr = %s
listen_port = %s
unix_socket_dir =
auth_type = plain
auth_file = %s
pool_mode = transaction
default_pool_size = 8
server_round_robin = 1
max_client_conn = 1000
`, target.Hostname(), cmp.Or(target.Port(), "5432"), s.url.Hostname(), s.url.Port(), users)))
	cmd.Dir = s.dir
	check(tb, confine(cmd))
	s.serve(tb, cmd)
	return s.url.String()
}

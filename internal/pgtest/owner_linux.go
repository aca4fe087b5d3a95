package pgtest

import (
	"errors"
	"os"
	"os/exec"
	"os/user"
	"strconv"
	"syscall"
)

// confine makes cmd end with the test process, and run as the server's owner.
func confine(cmd *exec.Cmd) error {
	id, err := owner()
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: id, Pdeathsig: syscall.SIGQUIT}
	return err
}

// handOver gives a file to the server's owner.
func handOver(path string) error {
	id, err := owner()
	if id == nil {
		return err
	}
	return os.Chown(path, int(id.Uid), int(id.Gid))
}

// owner is nil for the current user. PostgreSQL refuses to run as root, so
// there it is the account that Debian's package creates.
func owner() (*syscall.Credential, error) {
	if os.Geteuid() != 0 {
		return nil, nil // nil is how os/exec spells the current user
	}
	account, err := user.Lookup("postgres")
	if err != nil {
		return nil, err
	}
	uid, uidErr := strconv.ParseUint(account.Uid, 10, 32)
	gid, gidErr := strconv.ParseUint(account.Gid, 10, 32)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, errors.Join(uidErr, gidErr)
}

package sqlite

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/retry/retry/tasks/internal/riverengine"
)

// watchInterval bounds how late a session learns of another connection's commit.
const watchInterval = 20 * time.Millisecond

// connectSession opens the connections of a session. Its leases have a file of
// their own, since any write transaction on the main one stops all others. They
// are worth nothing after a power cut, so their commits are not synced.
func connectSession(ctx context.Context, path string, writer pool) (riverengine.Conns, error) {
	reader, err := connect(ctx, path, busyTimeout, "FULL")
	if err != nil {
		return riverengine.Conns{}, err
	}
	db, err := connectWriter(ctx, path+"-leases", "NORMAL")
	if err != nil {
		return riverengine.Conns{}, errors.Join(err, reader.Close())
	}
	conns := riverengine.Conns{
		Writer: writer, Reader: pool{db: reader}, Leases: pool{db: db},
		Listen: func(ctx context.Context, heard func(string)) error { return watch(ctx, path+"-wal", heard) },
		Close:  func() { _, _ = reader.Close(), db.Close() }, // nothing is left to save
	}
	if err = conns.Leases.InTx(ctx, func(tx riverengine.Tx) error { return tx.Exec(ctx, dialect.LeaseTable()) }); err != nil {
		conns.Close()
		return riverengine.Conns{}, err
	}
	copyMode(path, path+"-leases", path+"-leases-wal", path+"-leases-shm")
	return conns, nil
}

// copyMode lets those who may use one file use others, as SQLite does for its log.
// Only their owner can do so, and has done so if that is someone else.
func copyMode(from string, to ...string) {
	if file, err := os.Stat(from); err == nil {
		for _, path := range to {
			_ = os.Chmod(path, file.Mode().Perm())
		}
	}
}

// watch calls heard when the write-ahead log has changed, as SQLite has no
// notifications. A commit shows to readers only after its last write has been
// synced, so it calls heard again after one, two, four and so on intervals of quiet.
func watch(ctx context.Context, log string, heard func(string)) error {
	const maxQuiet = 16
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	var written time.Time
	for quiet := 0; ; quiet++ {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticker.C:
		}
		if file, err := os.Stat(log); err == nil && !file.ModTime().Equal(written) {
			written, quiet = file.ModTime(), 0
		}
		if quiet <= maxQuiet && quiet&(quiet-1) == 0 {
			heard("")
		}
	}
}

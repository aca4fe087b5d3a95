// Package riverengine implements [engine.Engine] on River's tables, for SQLite
// and PostgreSQL.
//
// River defines and migrates the tables, and inserts and deduplicates jobs. No
// River client runs them, because its workers cannot give what a session must:
// they take no limit that spans queues or that changes, they poll each queue
// where a session wakes at a due time, and they store a result in their own time,
// without checking whose claim it ends. So claims (claim.go), results (result.go)
// and leases (lease.go) are statements of this package.
//
// river.go lists what this relies on and River does not promise.
package riverengine

import (
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/benbjohnson/clock"

	"github.com/retry/retry/tasks/engine"
)

// Engine implements [engine.Engine].
type Engine struct {
	Config

	id           string        // tells this engine's notices from those of others
	jobs         string        // the name of River's table
	term         time.Duration // how long a lease lasts unless it is renewed
	pollInterval time.Duration // bounds how late a session learns what no notice told it
	inserts      batcher[engine.Record, engine.Record]
	stats        statsBuffer

	sessions sync.Map // its keys are the open sessions
}

// New returns an engine on tables that exist already.
func New(config Config) *Engine {
	e := &Engine{
		Config: config, id: rand.Text(), jobs: config.table("river_job"),
		term: 20 * time.Second, pollInterval: 2 * time.Second, stats: newStatsBuffer(),
	}
	e.inserts.write, e.inserts.size = e.insertShared, maxSharedInserts
	return e
}

// Clock implements [engine.Engine].
func (*Engine) Clock() clock.Clock { return clock.New() }

// wrap says where an error of the database came from.
func wrap(err error) error {
	for _, own := range []error{nil, engine.ErrConflict, engine.ErrRunning, engine.ErrNotFound, engine.ErrLockLost} {
		if errors.Is(err, own) {
			return err
		}
	}
	return fmt.Errorf("tasks: database: %w", err)
}

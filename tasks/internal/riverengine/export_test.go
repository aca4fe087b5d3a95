package riverengine

import "time"

// SetLease shortens the lease, so that tests need not wait for the real one.
func (e *Engine) SetLease(d time.Duration) { e.term = d }

// StopPolling leaves sessions with what notices tell them.
func (e *Engine) StopPolling() { e.pollInterval = time.Hour }

const (
	KnownMigrations = knownMigrations
	TestedRiver     = testedRiver
)

var CheckRiver = checkRiver

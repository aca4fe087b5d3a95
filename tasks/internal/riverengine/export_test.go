package riverengine

import "time"

// SetLease shortens the lease, so that tests need not wait for the real one.
func (e *Engine) SetLease(d time.Duration) { e.term = d }

package feign

import (
	"io"
	"sync"
	"time"
)

// A watchdog closes the bodies that take more than about maxPeekTime to drain.
// One timer serves them all, since a timer for each would cost more than the
// draining does. Its zero value is ready, and an idle one has no timer.
type watchdog struct {
	mu     sync.Mutex
	bodies map[*drainedBody]int // the ticks that each has seen; nil while no tick is due
}

const watchdogTicks = 5

func (w *watchdog) watch(b *drainedBody) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.bodies == nil {
		w.bodies = map[*drainedBody]int{}
		time.AfterFunc(maxPeekTime/watchdogTicks, w.tick)
	}
	w.bodies[b] = 0
}

// release stops watching b, and reports whether it is still open.
func (w *watchdog) release(b *drainedBody) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	watched := len(w.bodies)
	delete(w.bodies, b)
	return len(w.bodies) < watched
}

func (w *watchdog) tick() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for b := range w.bodies {
		if w.bodies[b]++; w.bodies[b] == watchdogTicks {
			delete(w.bodies, b)
			go func(body io.Closer) { _ = body.Close() }(b.rest) // which may block
		}
	}
	if len(w.bodies) == 0 {
		w.bodies = nil
	} else {
		time.AfterFunc(maxPeekTime/watchdogTicks, w.tick)
	}
}

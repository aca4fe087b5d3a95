package feign

import (
	"io"
	"slices"
	"sync"
	"time"
)

// A watchdog closes the bodies that take more than about maxPeekTime to drain.
// One timer serves them all, since a timer for each would cost more than the
// draining does. Its zero value is ready, and an idle one has no timer.
type watchdog struct {
	mu      sync.Mutex
	bodies  []*drainedBody // each knows its index
	ticking bool
}

// watched is what a watchdog keeps in a body.
type watched struct{ index, ticks int }

const watchdogTicks = 5

func (w *watchdog) watch(b *drainedBody) {
	w.mu.Lock()
	defer w.mu.Unlock()
	b.index = len(w.bodies)
	w.bodies = append(w.bodies, b)
	if !w.ticking {
		w.ticking = true
		time.AfterFunc(maxPeekTime/watchdogTicks, w.tick)
	}
}

// release stops watching b, and reports whether it is still open.
func (w *watchdog) release(b *drainedBody) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	open := b.ticks < watchdogTicks
	if open {
		w.remove(b)
	}
	return open
}

// remove moves the last body into b's place.
func (w *watchdog) remove(b *drainedBody) {
	last := len(w.bodies) - 1
	w.bodies[b.index], w.bodies[last].index = w.bodies[last], b.index
	w.bodies[last], w.bodies = nil, w.bodies[:last]
}

func (w *watchdog) tick() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, b := range slices.Backward(w.bodies) {
		if b.ticks++; b.ticks == watchdogTicks {
			w.remove(b)
			go func(body io.Closer) { _ = body.Close() }(b.rest) // which may block
		}
	}
	if w.ticking = len(w.bodies) > 0; w.ticking {
		time.AfterFunc(maxPeekTime/watchdogTicks, w.tick)
	}
}

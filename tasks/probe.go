package tasks

import (
	"sync"
	"time"
)

// maxPassedOver bounds the writes that one probe can cost.
const maxPassedOver = 500

// probeSearch looks for a task that can afford to fail as the next probe of a
// dependency. A task that it passes over is due again at once, and so comes after
// all that were due when the search began.
type probeSearch struct {
	mu     sync.Mutex
	began  time.Time
	passed int
}

// passOver reports whether to look further than a task that cannot afford it. Once
// the search has gone round the queue, that task has to serve.
func (s *probeSearch) passOver(due, now time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.passed++; s.passed == 1 {
		s.began = now
	}
	return due.Before(s.began) && s.passed <= maxPassedOver
}

func (s *probeSearch) end() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.passed = 0
}

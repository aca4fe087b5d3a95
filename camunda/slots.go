package camunda

import (
	"container/list"
	"sync"
	"time"
)

// stage is how far a task has come in the worker. Only a running task occupies a slot.
type stage int

const (
	queued    stage = iota // locked, and waiting for a slot
	running                // its handler runs
	reporting              // its result is being sent
	parked                 // its result waits for the engine to accept it, which may take days
	released
)

const (
	// A topic whose handlers usually take less than quickHandler may lock the tasks that it will start within
	// lookahead, so that no slot stands empty during a fetch. With slower handlers that would gain little.
	quickHandler = 500 * time.Millisecond
	lookahead    = 100 * time.Millisecond
	// maxQueued is how long a task may wait for a slot before it is unlocked for other workers.
	maxQueued = time.Second
	// maxParked is the number of parked results at which a topic is no longer fetched.
	maxParked = 1000
)

// slots shares the worker's concurrency among its topics. It keeps a few slots free for each topic, so
// that one whose handlers hang cannot stop the others.
type slots struct {
	total int
	// changed signals that a topic may have more room.
	changed chan struct{}

	mu     sync.Mutex
	shares []*share
	inUse  int
	unused int // the sum of all shares' unusedReserve
}

// share is one topic's part of the slots. The fields are guarded by slots.mu.
type share struct {
	limit, reserve int
	claims         [released]list.List // of *claim, by stage, oldest first
	// typical is the moving average of the handlers' running time, or 0 while that is unknown.
	typical time.Duration
}

// claim is one task's place in a share.
type claim struct {
	slots *slots
	share *share
	task  string
	// granted is closed when the task gets a slot.
	granted chan struct{}

	// Guarded by slots.mu.
	stage   stage
	since   time.Time
	element *list.Element
}

func newSlots(total int) *slots { return &slots{total: total, changed: make(chan struct{}, 1)} }

// addShare makes room for a topic that runs at most limit handlers. No task may hold a claim.
func (s *slots) addShare(limit int) *share {
	s.mu.Lock()
	defer s.mu.Unlock()
	added := &share{limit: min(limit, s.total)}
	s.shares, s.unused = append(s.shares, added), 0
	for _, sh := range s.shares {
		sh.reserve = min(max(s.total/4/len(s.shares), 1), sh.limit)
		s.unused += sh.reserve
	}
	return added
}

func (sh *share) count(at stage) int { return sh.claims[at].Len() }
func (sh *share) unusedReserve() int { return max(sh.reserve-sh.count(running), 0) }

// free returns how many more handlers the topic may start now. Where topics are many, their reserves
// still leave a quarter of the slots to whichever is busy.
func (s *slots) free(sh *share) int {
	idle := s.total - s.inUse
	kept := min(s.unused-sh.unusedReserve(), s.total*3/4)
	return min(max(idle-kept, min(idle, sh.unusedReserve())), sh.limit-sh.count(running))
}

// room returns how many tasks to fetch for the topic, at most. With ahead, that includes those which will
// get a slot shortly.
func (s *slots) room(sh *share, ahead bool) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if sh.count(parked) >= maxParked {
		return 0
	}
	n := s.free(sh) - sh.count(queued)
	if busy := sh.count(running); ahead && sh.typical > 0 && sh.typical < quickHandler {
		n += min(int(time.Duration(busy)*lookahead/sh.typical), busy/2)
	}
	// Results must not pile up where the engine takes them more slowly than it hands out tasks.
	held := sh.count(queued) + sh.count(running) + sh.count(reporting)
	return max(min(n, 2*sh.limit-1-held), 0)
}

// claim queues a task for one of the topic's slots.
func (s *slots) claim(sh *share, task string) *claim {
	c := &claim{slots: s, share: sh, task: task, granted: make(chan struct{}), stage: released}
	c.moveTo(queued)
	return c
}

// moveTo changes the task's stage, and hands any free slots to queued tasks.
func (c *claim) moveTo(next stage) {
	s := c.slots
	s.mu.Lock()
	defer s.mu.Unlock()
	switch took := max(time.Since(c.since), 1); {
	case c.stage == queued:
		c.share.typical = 0 // the slot did not come as predicted, so predict no more until a handler returns
	case c.stage != running || next != reporting:
	case c.share.typical == 0:
		c.share.typical = took
	default:
		c.share.typical += (took - c.share.typical) / 8
	}
	s.move(c, next)
	for _, sh := range s.shares {
		for sh.count(queued) > 0 && s.free(sh) > 0 {
			first := sh.oldest(queued)
			s.move(first, running)
			close(first.granted)
		}
	}
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

func (s *slots) move(c *claim, next stage) {
	sh := c.share
	s.inUse, s.unused = s.inUse-sh.count(running), s.unused-sh.unusedReserve()
	if c.stage != released {
		sh.claims[c.stage].Remove(c.element)
	}
	if c.stage, c.since = next, time.Now(); next != released {
		c.element = sh.claims[next].PushBack(c)
	}
	s.inUse, s.unused = s.inUse+sh.count(running), s.unused+sh.unusedReserve()
}

// oldest returns the first claim at a stage that has one.
func (sh *share) oldest(at stage) *claim { return sh.claims[at].Front().Value.(*claim) }

// typical returns how long the topic's handlers usually run, or 0 if that is unknown.
func (s *slots) typical(sh *share) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	return sh.typical
}

// describe returns the part of a topic's status that is about slots.
func (s *slots) describe(sh *share) TopicStatus {
	s.mu.Lock()
	defer s.mu.Unlock()
	status := TopicStatus{Slots: sh.limit, InUse: sh.count(running)}
	if status.InUse > 0 {
		oldest := sh.oldest(running)
		status.OldestTask, status.OldestSince = oldest.task, oldest.since
	}
	return status
}

package tasks

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/retry/retry/internal/health"
	"github.com/retry/retry/tasks/engine"
)

const (
	// A suspect is a task that was running when its process died. While one runs, its
	// node starts no other for up to shortApart. Most crashes are no task's fault, and
	// without that bound the long tasks of a dead node would run one after the other.
	shortApart = 30 * time.Second
	// longApart is the bound for a suspect that is on its last attempt, or has been in
	// two crashes in a row.
	longApart = time.Hour
	// askAgainAfter keeps a node from spinning on a task that it cannot claim yet,
	// as when the database's clock is behind its own.
	askAgainAfter = 5 * time.Millisecond
)

// slots decides which tasks a node may claim now. It knows when each queue is
// due and what is running, and applies every limit: the node's, each kind's, the
// room that a dependency has, and one suspect at a time.
type slots struct {
	kinds   map[string]*kindSlots
	changed chan struct{} // signaled when plan may have a new answer

	mu      sync.Mutex
	due     map[engine.Queue]time.Time // of each queue that may have a waiting task
	limit   int
	running int
	taken   uint64 // how many slots have ever been taken, which orders the kinds' turns
	suspect *slot  // of the latest suspect, while it runs
}

// kindSlots is the part of [slots] for one kind, and has the same lock.
type kindSlots struct {
	*kind

	gate      *gate // nil without a dependency
	limit     int
	running   int
	lastTaken uint64 // the value of slots.taken at its last turn
	usual     usualDuration
}

// gate is shared by the kinds that have one dependency.
type gate struct {
	*health.Dependency

	// The dependency's room does not yet reflect these tasks.
	starting int // claimed, but not yet admitted
	planned  int // wanted by the plan that is being made

	search probeSearch
}

// slot is one claimed task's share of the limits.
type slot struct {
	slots    *slots
	kind     *kindSlots
	since    time.Time
	apart    time.Duration // if it holds a suspect, how long no other may start
	starting bool          // it is counted in its gate's starting
}

func newSlots(s *Scheduler) *slots {
	all := &slots{
		kinds: map[string]*kindSlots{}, changed: make(chan struct{}, 1), due: map[engine.Queue]time.Time{}, limit: s.workers,
	}
	perKind := s.workers
	if perKind == unlimited {
		perKind = defaultConcurrency
	}
	gates := map[*health.Dependency]*gate{}
	for name, k := range s.kinds {
		if k.handle == nil {
			continue
		}
		if k.dependency != nil && gates[k.dependency] == nil {
			gates[k.dependency] = &gate{Dependency: k.dependency}
		}
		all.kinds[name] = &kindSlots{kind: k, gate: gates[k.dependency], limit: cmp.Or(k.concurrency, perKind)}
	}
	return all
}

func (s *slots) names() []string { return slices.Sorted(maps.Keys(s.kinds)) }

// alert is [engine.Node.Alert].
func (s *slots) alert(queue engine.Queue, due time.Time) {
	if s.kinds[queue.Kind] == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if known, ok := s.due[queue]; !ok || due.Before(known) {
		s.due[queue] = due.Round(0)
		s.signal()
	}
}

func (s *slots) alertAll(now time.Time) {
	for name := range s.kinds {
		s.alert(engine.Queue{Kind: name}, now)
		s.alert(engine.Queue{Kind: name, Suspect: true}, now)
	}
}

func (s *slots) signal() {
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

// plan returns what to claim now, and whether any task is running. If there is
// nothing to claim, next is when time alone may change that, or zero.
//
// It forgets when the wanted queues are due, so that an alert which arrives
// during the claim is not overwritten by the claim's older answer.
func (s *slots) plan(now time.Time) (wants []engine.Want, next time.Time, busy bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	wakeAt := func(at time.Time) {
		if next.IsZero() || at.Before(next) {
			next = at
		}
	}

	var queues []engine.Queue
	for queue, due := range s.due {
		if k := s.kinds[queue.Kind]; due.After(now) {
			wakeAt(due)
		} else if k.running < k.limit {
			queues = append(queues, queue)
			if k.gate != nil {
				k.gate.planned = 0
			}
		}
	}
	slices.SortFunc(queues, s.byNeed)

	free, suspectWanted := s.limit-s.running, false
	for i, queue := range queues {
		k := s.kinds[queue.Kind]
		sharers := len(queues) - i // the queues that are left share the free workers evenly
		n := min(k.limit-k.running, (free+sharers-1)/sharers)
		if last := len(wants) - 1; last >= 0 && wants[last].Kind == queue.Kind {
			n = min(n, k.limit-k.running-wants[last].Limit)
		}
		if queue.Suspect {
			if n = min(n, 1); suspectWanted {
				continue
			}
			if s.suspect != nil && now.Sub(s.suspect.since) < s.suspect.apart {
				wakeAt(s.suspect.since.Add(s.suspect.apart))
				continue
			}
		}
		if n > 0 && k.gate != nil {
			room, wait := k.gate.Room(now)
			if room == 0 {
				wakeAt(now.Add(max(wait, time.Millisecond)))
			}
			n = min(n, max(room-k.gate.starting-k.gate.planned, 0))
			k.gate.planned += n
		}
		if n > 0 {
			wants, free = append(wants, engine.Want{Queue: queue, Limit: n}), free-n
			suspectWanted = suspectWanted || queue.Suspect
			delete(s.due, queue)
		}
	}
	return wants, next, s.running > 0
}

// byNeed puts first the kind that has the fewest tasks running, and of those the
// one that has waited longest. A kind's suspects come just before its other tasks.
func (s *slots) byNeed(a, b engine.Queue) int {
	x, y := s.kinds[a.Kind], s.kinds[b.Kind]
	switch {
	case x != y:
		return cmp.Or(cmp.Compare(x.running, y.running), cmp.Compare(x.lastTaken, y.lastTaken), cmp.Compare(a.Kind, b.Kind))
	case a == b:
		return 0
	case a.Suspect:
		return -1
	default:
		return 1
	}
}

// claimed notes when a queue is due, given the answer to a want planned at now.
func (s *slots) claimed(want engine.Want, batch engine.Batch, now time.Time) {
	switch {
	case len(batch.Claims) >= want.Limit:
		s.alert(want.Queue, now)
	case batch.Next.IsZero():
	case len(batch.Claims) == 0 && !batch.Next.After(now):
		s.alert(want.Queue, now.Add(askAgainAfter))
	default:
		s.alert(want.Queue, batch.Next)
	}
}

func (s *slots) take(queue engine.Queue, now time.Time) *slot {
	k := s.kinds[queue.Kind]
	taken := &slot{slots: s, kind: k, since: now, apart: shortApart, starting: k.gate != nil}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running++
	s.taken++
	k.running, k.lastTaken = k.running+1, s.taken
	if taken.starting {
		k.gate.starting++
	}
	if queue.Suspect {
		s.suspect = taken
	}
	return taken
}

func (t *slot) keepApart(d time.Duration) {
	t.slots.mu.Lock()
	defer t.slots.mu.Unlock()
	t.apart = d
}

// started says that the dependency, if there is one, has been asked.
func (t *slot) started() {
	if !t.starting {
		return
	}
	t.slots.mu.Lock()
	defer t.slots.mu.Unlock()
	t.starting = false
	t.kind.gate.starting--
	t.slots.signal()
}

func (t *slot) release() {
	t.started()
	s := t.slots
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running--
	t.kind.running--
	if s.suspect == t {
		s.suspect = nil
	}
	s.signal()
}

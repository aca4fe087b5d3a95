package camunda

import (
	"sync"
	"time"
)

// Status is a worker's state at one moment. Its counts only grow, over all calls of [Worker.Run].
type Status struct {
	// Ready answers a readiness probe: the worker is running, is not shutting down, and its last fetch succeeded.
	Ready bool
	// LastContact is when the engine last accepted a fetch, a renewal or a report. It is zero before the first.
	LastContact time.Time
	// Err is the error of the last fetch, if that failed.
	Err error
	// FetchErrors counts the fetches that failed.
	FetchErrors int64
	// Slots is how many handlers may run at once, and InUse how many do.
	Slots, InUse int
	Topics       map[string]TopicStatus
}

// TopicStatus is a topic's part of a [Status].
type TopicStatus struct {
	// Slots is how many of the topic's handlers may run at once, and InUse how many do.
	Slots, InUse int
	// Paused is set while the policy's dependency is down, so that only probes are fetched.
	Paused bool
	// OldestTask is the ID of the task whose handler has run longest, since OldestSince. It is empty if none runs.
	OldestTask  string
	OldestSince time.Time

	// These count attempts by their [Outcome], once the engine has accepted it.
	Completed, Thrown, Retried, Incidents int64
	// LocksLost counts the attempts that could not be reported, as the task was gone or its lock had run out.
	LocksLost int64
	// Abandoned counts the handlers that the worker stopped waiting for.
	Abandoned int64
	// FetchErrors counts the failed fetches that asked for this topic.
	FetchErrors int64
}

// Status returns the worker's state. It asks nothing of the engine, and may be called at any time.
func (w *Worker) Status() Status {
	status := w.contact.status()
	status.Slots, status.Topics = w.concurrency, map[string]TopicStatus{}
	w.mu.Lock()
	defer w.mu.Unlock()
	status.Ready = status.Ready && w.runCtx != nil && w.runCtx.Err() == nil
	for name, t := range w.topics {
		ts := w.slots.describe(t.share)
		ts.Paused = t.outage.isDown()
		ts.Completed, ts.Thrown = t.outcomes[Completed].Load(), t.outcomes[Thrown].Load()
		ts.Retried, ts.Incidents = t.outcomes[Retried].Load(), t.outcomes[Incident].Load()
		ts.LocksLost, ts.Abandoned, ts.FetchErrors = t.outcomes[lockLost].Load(), t.abandoned.Load(), t.fetchErrors.Load()
		status.Topics[name] = ts
		status.InUse += ts.InUse
	}
	return status
}

// contact keeps the part of a [Status] that is about the engine.
type contact struct {
	mu     sync.Mutex
	latest Status
}

func (c *contact) status() Status {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.latest
}

func (c *contact) update(change func(*Status)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(&c.latest)
}

// accepted notes that the engine has accepted a request.
func (c *contact) accepted() { c.update(func(s *Status) { s.LastContact = time.Now() }) }

// fetched notes the result of a fetch.
func (c *contact) fetched(err error) {
	c.update(func(s *Status) {
		if s.Ready, s.Err = err == nil, err; err == nil {
			s.LastContact = time.Now()
		} else {
			s.FetchErrors++
		}
	})
}

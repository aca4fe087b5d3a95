package riverengine

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/retry/retry/tasks/engine"
)

// After a poll a session rests for restFactor times as long as that took, and at
// most maxRest, however many notices ask for another.
const (
	restFactor = 20
	maxRest    = time.Second
)

// session implements [engine.Session].
type session struct {
	*Engine

	node  engine.Node
	kinds map[string]bool
	conns Conns
	log   *errorLog

	alive      context.Context // ends when the session is closed
	end        context.CancelFunc
	background sync.WaitGroup

	pollNow  chan struct{}
	leases   leases
	results  batcher[*result, outcome]
	finished finishCounts
	locks    lockWaiter
	counting turn // for Backlog
}

// Join implements [engine.Engine].
func (e *Engine) Join(ctx context.Context, node engine.Node) (engine.Session, error) {
	conns, err := e.Connect(ctx)
	if err != nil {
		return nil, wrap(err)
	}
	s := &session{
		Engine: e, node: node, kinds: map[string]bool{}, conns: conns, log: &errorLog{logger: node.Logger},
		pollNow: make(chan struct{}, 1), leases: leases{term: e.term}, locks: newLockWaiter(), counting: newTurn(),
	}
	for _, kind := range node.Kinds {
		s.kinds[kind] = true
	}
	s.alive, s.end = context.WithCancel(context.Background())
	s.results.write, s.results.size = s.storeShared, maxSharedResults

	e.sessions.Store(s, nil)
	if err := s.poll(ctx); err != nil {
		s.Close(ctx)
		return nil, wrap(err)
	}
	s.background.Go(s.keepPolling)
	s.repeat(time.Second, "listen for new tasks", func(ctx context.Context) error { return conns.Listen(ctx, s.hear) })
	s.repeat(s.leases.beat(), "renew leases", s.renew)
	s.repeat(s.leases.beat(), "expire leases", func(context.Context) error { s.leases.expire(); return nil })
	s.repeat(s.leases.beat(), "hand back tasks", s.handBack)
	s.repeat(s.leases.margin(), "mark running tasks as alive", s.stampJobs)
	s.repeat(s.leases.margin(), "rescue the tasks of dead nodes", (&rescuer{session: s}).run)
	s.repeat(time.Second, "save statistics", s.saveStats)
	s.repeat(time.Second, "delete old tasks", (&pruner{session: s}).run)
	return s, nil
}

// Close implements [engine.Session].
func (s *session) Close(ctx context.Context) {
	s.sessions.Delete(s)
	s.log.report(ctx, "hand back tasks", s.handBack(ctx))
	s.log.report(ctx, "save statistics", s.saveStats(ctx))
	s.end()

	closed := make(chan struct{})
	go func() {
		defer close(closed)
		s.background.Wait()
		s.conns.Close()
	}()
	select {
	case <-closed:
	case <-ctx.Done():
	}
}

// repeat calls do in the background until the session ends: at once, and then
// a pause after each call has returned.
func (s *session) repeat(pause time.Duration, what string, do func(context.Context) error) {
	s.background.Go(func() {
		for {
			s.log.report(s.alive, what, do(s.alive))
			if sleep(s.alive, pause) != nil {
				return
			}
		}
	})
}

func (s *session) keepPolling() {
	for {
		select {
		case <-s.alive.Done():
			return
		case <-s.pollNow:
		case <-time.After(s.pollInterval):
		}
		began := time.Now()
		s.log.report(s.alive, "look for due tasks", s.poll(s.alive))
		_ = sleep(s.alive, min(restFactor*time.Since(began), maxRest)) // the select sees the end
	}
}

// poll finds what notices may have missed: tasks that wait, and claims that have
// been canceled or taken over.
func (s *session) poll(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, s.term)
	defer cancel()
	heads, err := s.heads(ctx, s.conns.Reader, s.node.Kinds)
	for queue, due := range heads {
		s.node.Alert(queue, due)
	}
	return errors.Join(err, s.checkClaims(ctx))
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// turn is a mutex for which one can stop waiting.
type turn chan struct{}

func newTurn() turn { return make(turn, 1) }

func (t turn) take(ctx context.Context) error {
	select {
	case t <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (t turn) release() { <-t }

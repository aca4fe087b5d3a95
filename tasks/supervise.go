package tasks

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/retry/retry/internal/panics"
	"github.com/retry/retry/tasks/engine"
	"github.com/retry/retry/tasks/internal/workerpool"
)

const (
	inspectEvery = 5 * time.Second
	// A handler is logged when it has run for slowAfter, and for slowFactor times
	// as long as its kind usually takes.
	slowAfter  = time.Minute
	slowFactor = 10
	// abandonAfter is how long a handler may go on after its context has ended. It is
	// long, because the task then runs again, beside a handler that may yet succeed.
	abandonAfter = time.Hour
	// abandonCanceledAfter takes its place for a canceled task, which does not run again.
	abandonCanceledAfter = time.Minute
)

var errAbandoned = errors.New("tasks: the handler was abandoned, as it went on after its context had ended")

// supervisor runs handlers, logs those that are slow, and abandons those that are
// stuck. One ticker in real time serves them all, so a handler costs no timer.
type supervisor struct {
	logger *slog.Logger
	pool   workerpool.Pool

	mu      sync.Mutex
	running map[*call]struct{}
	closed  bool
}

// call is one call of a handler.
type call struct {
	kind  *kindSlots
	id    int64
	began time.Time
	// ctx is the handler's. claim is its ancestor without the attempt's timeout.
	ctx, claim context.Context

	done sync.WaitGroup // until the handler returns or is abandoned
	err  error

	// Only inspect uses these.
	logAfter time.Duration
	ctxEnded time.Time
}

// run calls a task's handler, and returns its error or else errAbandoned. The
// handler gets another goroutine, as Go cannot take one back from it.
func (s *supervisor) run(ctx, claim context.Context, k *kindSlots, rec *engine.Record) error {
	c, request := &call{kind: k, id: rec.ID, began: time.Now(), ctx: ctx, claim: claim}, rec.Payload
	c.done.Add(1)
	if !s.add(c) {
		return ErrShutdown
	}
	s.pool.Go(func() {
		panics.Guard(func() error { return k.handle(ctx, request) }, func(err error) {
			if s.remove(c) {
				c.end(err)
			}
		})
	})
	if c.done.Wait(); c.err == nil {
		k.usual.add(time.Since(c.began))
	}
	return c.err
}

func (c *call) end(err error) {
	c.err = err
	c.done.Done()
}

// add reports false once s is closed.
func (s *supervisor) add(c *call) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closed {
		s.running[c] = struct{}{}
	}
	return !s.closed
}

// remove reports true to the first of its callers, who must end c.
func (s *supervisor) remove(c *call) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, ok := s.running[c]
	delete(s.running, c)
	return ok
}

func (s *supervisor) calls() []*call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.running))
}

// watch inspects the running handlers until ctx is done.
func (s *supervisor) watch(ctx context.Context) {
	ticker := time.NewTicker(inspectEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		for _, c := range s.calls() {
			s.inspect(c, time.Now())
		}
	}
}

func (s *supervisor) inspect(c *call, now time.Time) {
	if running := now.Sub(c.began); running >= max(c.logAfter, slowAfter, slowFactor*c.kind.usual.mean()) {
		s.logger.WarnContext(c.ctx, "tasks: a handler is running unusually long",
			"kind", c.kind.name, "id", c.id, "running", running.Round(time.Second))
		c.logAfter = 2 * running
	}
	if c.ctx.Err() == nil {
		return
	}
	if c.ctxEnded.IsZero() {
		c.ctxEnded = now
	}
	grace := abandonAfter
	if errors.Is(context.Cause(c.claim), ErrCanceled) {
		grace = abandonCanceledAfter
	}
	if now.Sub(c.ctxEnded) >= grace {
		s.abandon(c)
	}
}

// close abandons the handlers that still run, and lets no other start.
func (s *supervisor) close() {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	for _, c := range s.calls() {
		s.abandon(c)
	}
}

func (s *supervisor) abandon(c *call) {
	if s.remove(c) {
		s.logger.ErrorContext(c.ctx, "tasks: abandoning a handler that ignores its context; its result will be dropped",
			"kind", c.kind.name, "id", c.id, "cause", context.Cause(c.ctx))
		c.end(fmt.Errorf("%w: %w", errAbandoned, c.ctx.Err()))
	}
}

// usualDuration is the mean time of a kind's successes on this node.
type usualDuration struct{ sum, count atomic.Int64 }

func (u *usualDuration) add(d time.Duration) {
	u.count.Add(1)
	u.sum.Add(d.Milliseconds())
}

func (u *usualDuration) mean() time.Duration {
	return time.Duration(u.sum.Load()/max(u.count.Load(), 1)) * time.Millisecond
}

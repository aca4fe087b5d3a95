package tasks

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/panics"
	"github.com/retry/retry/tasks/engine"
)

const (
	// A handler is logged when it has run for slowAfter, and for slowFactor times
	// as long as its kind usually takes.
	slowAfter  = time.Minute
	slowFactor = 10
	// abandonAfter is how long a handler may go on after its context has ended.
	abandonAfter = time.Minute
)

var errAbandoned = errors.New("tasks: the handler was abandoned, as it went on after its context had ended")

// supervise calls a task's handler on another goroutine, so that it can log one
// that is slow and abandon one that is stuck. It runs in real time.
func (r *runner) supervise(ctx context.Context, k *kindSlots, rec *engine.Record) error {
	if k.schedule != nil && !rec.IsPeriodic() {
		return retry.Permanent(errors.New("tasks: the task has a request, but its kind is now periodic"))
	}
	began, request, returned := time.Now(), rec.Payload, make(chan error, 1)
	r.pool.Go(func() {
		panics.Guard(func() error { return k.handle(ctx, request) }, func(err error) { returned <- err })
	})

	slow := time.NewTimer(max(slowAfter, slowFactor*k.usual.mean()))
	defer slow.Stop()
	var (
		ended     = ctx.Done()
		graceOver <-chan time.Time
	)
	for {
		select {
		case err := <-returned:
			if err == nil {
				k.usual.add(time.Since(began))
			}
			return err
		case <-slow.C:
			running := time.Since(began)
			r.logger.WarnContext(ctx, "tasks: a handler is running unusually long",
				"kind", rec.Kind, "id", rec.ID, "running", running.Round(time.Second))
			slow.Reset(running)
			continue
		case <-ended:
			ended, graceOver = nil, time.After(abandonAfter)
			continue
		case <-graceOver:
		case <-r.abandon:
		}
		r.logger.ErrorContext(ctx, "tasks: abandoning a handler that ignores its context; its result will be dropped",
			"kind", rec.Kind, "id", rec.ID, "cause", context.Cause(ctx))
		return fmt.Errorf("%w: %w", errAbandoned, ctx.Err())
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

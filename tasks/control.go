package tasks

import (
	"context"
	"errors"
	"fmt"
)

// Cancel cancels the task with an ID. A waiting task ends at once. A running
// one has its handler's context canceled with [ErrCanceled], on whichever node
// it runs, and is not retried; should the handler return nil all the same, the
// task has succeeded. Canceling a periodic task skips one tick.
//
// A task that has finished gives [ErrConflict].
func (s *Scheduler) Cancel(ctx context.Context, id int64) error {
	task, err := s.Get(ctx, id)
	if err != nil {
		return err
	}
	if k := s.kind(task.Kind); task.IsPeriodic() && task.State == Waiting && k != nil && k.schedule != nil {
		if err := s.skipTick(ctx, k, task); !errors.Is(err, ErrRunning) {
			return err
		}
	}
	return s.engine.Cancel(ctx, id)
}

// RunNow makes the waiting task with an ID due now. For a periodic kind, pass
// its [KindInfo.NextID]. A running task gives [ErrRunning], and a finished one
// [ErrConflict].
func (s *Scheduler) RunNow(ctx context.Context, id int64) error {
	task, err := s.Get(ctx, id)
	if err != nil {
		return err
	}
	return s.wake(ctx, task, Waiting)
}

// Retry runs the failed or canceled task with an ID again, now. For a failed
// task the policy starts afresh, while [Info.Attempts] counts on. For a tick of
// a periodic kind, the next tick is brought forward instead.
//
// A running task gives [ErrRunning]. One that waits or has succeeded gives
// [ErrConflict], and so does one whose key a newer task has taken: the old
// request would undo or repeat the new one.
func (s *Scheduler) Retry(ctx context.Context, id int64) error {
	task, err := s.Get(ctx, id)
	switch {
	case err != nil:
		return err
	case task.State != Failed && task.State != Canceled:
		return s.wake(ctx, task, Failed)
	case task.IsPeriodic():
		newest, err := s.first(ctx, Query{Kind: task.Kind, Key: tickKey})
		if err != nil {
			return err
		}
		return s.wake(ctx, newest.Info, Waiting)
	default:
		return s.wake(ctx, task, task.State)
	}
}

func (s *Scheduler) wake(ctx context.Context, task Info, from State) error {
	switch task.State {
	case from:
		return s.engine.Wake(ctx, task.ID, from)
	case Running:
		return ErrRunning
	default:
		return fmt.Errorf("%w: the state of task %d is %s, not %s", ErrConflict, task.ID, task.State, from)
	}
}

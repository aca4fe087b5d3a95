package tasks

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/retry/retry/tasks/engine"
)

// Pause keeps the tasks of a kind from starting, on all nodes and across
// restarts, until [Scheduler.Resume]. Those that are running go on, and new ones
// can be enqueued. The kind need not be registered with s.
func (s *Scheduler) Pause(ctx context.Context, kind string) error {
	return s.setPaused(ctx, kind, true)
}

// Resume undoes [Scheduler.Pause]. It does nothing to a kind that is not paused.
func (s *Scheduler) Resume(ctx context.Context, kind string) error {
	return s.setPaused(ctx, kind, false)
}

func (s *Scheduler) setPaused(ctx context.Context, kind string, paused bool) error {
	if err := checkKindName(kind); err != nil {
		return invalidf("%w", err)
	}
	return s.engine.SetPaused(ctx, kind, paused)
}

// Cancel cancels the task with an ID. A waiting task ends at once. A running
// one has its handler's context canceled with [ErrCanceled], on whichever node
// it runs, and is not retried; should the handler return nil all the same, the
// task has succeeded. Canceling a periodic task skips one tick.
//
// A task that has finished gives [ErrConflict].
func (s *Scheduler) Cancel(ctx context.Context, id int64) error {
	task, err := s.get(ctx, id)
	if err != nil {
		return err
	}
	return s.cancel(ctx, task)
}

func (s *Scheduler) cancel(ctx context.Context, task engine.Record) error {
	if task.IsPeriodic() && task.State == Waiting {
		if err := s.skipTick(ctx, task); !errors.Is(err, ErrRunning) {
			return err
		}
	}
	return s.engine.Cancel(ctx, task.ID)
}

// Delete removes the finished task with an ID. A running task gives
// [ErrRunning], and a waiting one [ErrConflict].
func (s *Scheduler) Delete(ctx context.Context, id int64) error {
	if id > 0 {
		if n, err := s.engine.Apply(ctx, engine.Delete, engine.Query{ID: id, States: finishedStates}); err != nil || n > 0 {
			return err
		}
	}
	task, err := s.get(ctx, id)
	if err != nil {
		return err
	}
	return wrongState(task, Finished)
}

// RunNow makes the waiting task with an ID due now. For a periodic kind, pass
// its [KindInfo.NextID]. A running task gives [ErrRunning], and a finished one
// [ErrConflict].
func (s *Scheduler) RunNow(ctx context.Context, id int64) error {
	task, err := s.get(ctx, id)
	switch {
	case err != nil:
		return err
	case task.State != Waiting:
		return wrongState(task, Waiting)
	default:
		return s.engine.Wake(ctx, id, Waiting)
	}
}

// Retry runs the failed or canceled task with an ID again, now. For a failed
// task the policy starts afresh, while [Info.Attempts] counts on. For the latest
// tick of a periodic kind, the next tick is brought forward instead.
//
// A running task gives [ErrRunning]. One that waits or has succeeded gives
// [ErrConflict], and so does one that has a [Scheduler.Successor]: the old
// request would undo or repeat the new one.
func (s *Scheduler) Retry(ctx context.Context, id int64) error {
	task, err := s.get(ctx, id)
	switch {
	case err != nil:
		return err
	case task.State != Failed && task.State != Canceled:
		return wrongState(task, Failed)
	case !task.IsPeriodic():
		return s.engine.Wake(ctx, id, task.State)
	}
	switch newer, pending, err := s.newer(ctx, infoOf(task)); {
	case err != nil:
		return err
	case pending:
		return s.engine.Wake(ctx, newer, Waiting)
	case newer == 0:
		return fmt.Errorf("%w: no running node has the schedule of tick %d", ErrConflict, id)
	default:
		return fmt.Errorf("%w: a later tick has taken the place of tick %d", ErrConflict, id)
	}
}

// Successor returns the ID of a task that has taken the place of a failed or
// canceled one, or 0 if there is none. That is a newer task with the same key,
// which may have been deleted since, or a later tick once one has been due.
func (s *Scheduler) Successor(ctx context.Context, task Info) (int64, error) {
	if task.Key == "" || task.State != Failed && task.State != Canceled {
		return 0, nil
	}
	newer, pending, err := s.newer(ctx, task)
	if pending {
		return 0, err
	}
	return newer, err
}

// newer returns the ID of a newer task with task's key, or 0. It is pending if it
// is the very next tick, and has not been due yet.
func (s *Scheduler) newer(ctx context.Context, task Info) (id int64, pending bool, err error) {
	latest, err := s.engine.List(ctx, engine.Query{Kind: task.Kind, Key: task.Key, Limit: 2})
	if err != nil || len(latest) == 0 || latest[0].ID < task.ID {
		return 0, false, err
	}
	newest := latest[0]
	if newest.ID == task.ID {
		return newest.SupersededBy, false, nil
	}
	isNext := len(latest) == 2 && latest[1].ID == task.ID && slices.Contains([]int64{0, newest.ID}, latest[1].SupersededBy)
	return newest.ID, task.IsPeriodic() && isNext && newest.StartedAt.IsZero() && newest.State == Waiting && newest.DueAt.After(s.clock.Now()), nil
}

func wrongState(task engine.Record, want State) error {
	if task.State == Running {
		return ErrRunning
	}
	return fmt.Errorf("%w: the state of task %d is %s, not %s", ErrConflict, task.ID, task.State, want)
}

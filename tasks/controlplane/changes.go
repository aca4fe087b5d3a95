package controlplane

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/retry/retry/tasks"
)

// Each change has two views. The one for JSON reports a conflict. The one for a
// button, whose name begins with press, expects that its page is out of date or
// that it was clicked twice, and says what had happened already.

// doubleClick is the longest time between the halves of a double click.
const doubleClick = time.Second

// byID changes a task, and gives it as it then stands.
func (p *plane) byID(do func(context.Context, int64) error) view[task] {
	return func(r *http.Request) (task, error) {
		id, err := number(r.URL.Query(), "id", "")
		if err == nil {
			err = do(r.Context(), id)
		}
		if err != nil {
			return task{}, err
		}
		return p.taskWithID(r, id)
	}
}

// wake runs a task, unless it has begun since the button's page was made. It
// returns the task as it was, or after a conflict as it is.
func (p *plane) wake(r *http.Request, do func(context.Context, int64) error) (t task, woken bool, err error) {
	if t, err = p.task(r); err != nil || r.URL.Query().Get("seen") != t.Version() {
		return t, false, err
	}
	if err = do(r.Context(), t.ID); isConflict(err) {
		t, err = p.task(r)
		return t, false, err
	}
	return t, err == nil, err
}

func (p *plane) pressRetry(r *http.Request) (notice, error) {
	switch t, woken, err := p.wake(r, p.sched.Retry); {
	case woken && t.Periodic:
		return newNotice("retried-tick", t.Kind), nil
	case woken:
		return newNotice("retried", t.ID), nil
	case t.Successor != 0:
		return newNotice("superseded", t.ID, t.Successor), err
	default:
		return newNotice("retried-before", t.ID), err
	}
}

func (p *plane) runNow(r *http.Request) (task, error) {
	if r.URL.Query().Has("id") {
		return p.byID(p.sched.RunNow)(r)
	}
	ticks, err := p.latestTicks(r)
	if err == nil {
		err = p.sched.RunNow(r.Context(), ticks[0].ID)
	}
	if err != nil {
		return task{}, err
	}
	return p.taskWithID(r, ticks[0].ID)
}

func (p *plane) pressRunNow(r *http.Request) (notice, error) {
	if !r.URL.Query().Has("id") {
		return p.pressRunKind(r)
	}
	switch t, woken, err := p.wake(r, p.sched.RunNow); {
	case woken:
		return newNotice("due", t.ID), nil
	case t.State.IsFinished():
		return newNotice("finished-before", t.ID), err
	default:
		return newNotice("begun-before", t.ID), err
	}
}

// pressRunKind runs whichever tick is next, however many have passed since the page was made.
func (p *plane) pressRunKind(r *http.Request) (notice, error) {
	ticks, err := p.latestTicks(r)
	if err != nil {
		return notice{}, err
	}
	next := ticks[0]
	if len(ticks) > 1 && time.Since(ticks[1].StartedAt).Abs() < doubleClick {
		return newNotice("tick-before", next.Kind), nil
	}
	if err = p.sched.RunNow(r.Context(), next.ID); isConflict(err) {
		return newNotice("tick-before", next.Kind), nil
	}
	return newNotice("tick-due", next.Kind), err
}

// latestTicks returns the newest task of a periodic kind, and the one before it if there is one.
func (p *plane) latestTicks(r *http.Request) ([]tasks.Info, error) {
	name := r.URL.Query().Get("kind")
	if name == "" {
		return nil, fmt.Errorf("%w: give the id of a task, or a periodic kind", tasks.ErrInvalid)
	}
	found, err := p.sched.List(r.Context(), tasks.Filter{Kind: name, Limit: 2})
	if err == nil && (len(found.Tasks) == 0 || !found.Tasks[0].IsPeriodic()) {
		err = fmt.Errorf("%w: no periodic kind called %.100q has a task to run", tasks.ErrNotFound, name)
	}
	return found.Tasks, err
}

func (p *plane) pressCancel(r *http.Request) (notice, error) {
	t, err := p.byID(p.sched.Cancel)(r)
	if isConflict(err) {
		t, err = p.task(r)
	}
	switch t.State {
	case tasks.Canceled:
		return newNotice("canceled", t.ID), err
	case tasks.Running:
		return newNotice("stopping", t.ID), err
	default:
		return newNotice("finished-before", t.ID), err
	}
}

// dismiss deletes a task, and gives it as it was.
func (p *plane) dismiss(r *http.Request) (task, error) {
	t, err := p.task(r)
	if err != nil {
		return t, err
	}
	return t, p.sched.Delete(r.Context(), t.ID)
}

func (p *plane) pressDismiss(r *http.Request) (notice, error) {
	id, err := number(r.URL.Query(), "id", "")
	if err != nil {
		return notice{}, err
	}
	switch err := p.sched.Delete(r.Context(), id); {
	case isConflict(err):
		return newNotice("retried-before", id), nil
	case errors.Is(err, tasks.ErrNotFound):
		return newNotice("dismissed", id), nil
	default:
		return newNotice("dismissed", id), err
	}
}

// byKind changes a kind, and gives it as it then stands. It refuses an unknown
// name, so that a mistyped one is not taken for done.
func (p *plane) byKind(do func(context.Context, string) error) view[kind] {
	return func(r *http.Request) (kind, error) {
		k, err := p.kind(r.Context(), r.URL.Query().Get("kind"))
		if err == nil {
			err = do(r.Context(), k.Name)
		}
		if err != nil {
			return k, err
		}
		kinds, err := p.kinds(r.Context())
		after := findKind(kinds, k.Name)
		after.Name = k.Name // a kind that was known only for being paused is gone
		return after, err
	}
}

func (p *plane) pressKind(action Action, do func(context.Context, string) error) view[notice] {
	return func(r *http.Request) (notice, error) {
		k, err := p.byKind(do)(r)
		return newNotice(string(action), k.Name), err
	}
}

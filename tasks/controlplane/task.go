package controlplane

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/retry/retry/tasks"
)

type task struct {
	ID         int64           `json:"id"`
	Kind       string          `json:"kind"`
	Key        string          `json:"key,omitempty"`
	State      tasks.State     `json:"state"`
	Outcome    string          `json:"outcome,omitempty"`
	Attempts   int             `json:"attempts"`
	EnqueuedAt time.Time       `json:"enqueued_at"`
	DueAt      time.Time       `json:"due_at"`
	StartedAt  time.Time       `json:"started_at,omitzero"`
	FinishedAt time.Time       `json:"finished_at,omitzero"`
	Errors     []tasks.Failure `json:"errors,omitempty"`
	Payload    json.RawMessage `json:"payload,omitempty"`
	Result     json.RawMessage `json:"result,omitempty"`
	Periodic   bool            `json:"periodic,omitempty"`
	Duplicate  bool            `json:"duplicate,omitempty"`
	Successor  int64           `json:"successor,omitempty"`

	info tasks.Info
}

// newTask is the only way from a task to a response, and so to its payload and result.
func newTask(info tasks.Info, withPayload bool) task {
	if !withPayload {
		info.Payload, info.Result = nil, nil
	}
	t := task{
		ID: info.ID, Kind: info.Kind, Key: info.Key, State: info.State, Attempts: info.Attempts, Errors: info.Errors,
		EnqueuedAt: info.EnqueuedAt, DueAt: info.DueAt, StartedAt: info.StartedAt, FinishedAt: info.FinishedAt,
		Payload: info.Payload, Result: info.Result, Periodic: info.IsPeriodic(), Duplicate: info.Duplicate, info: info,
	}
	if t.Periodic {
		t.Key, t.Payload = "", nil
	}
	if info.Outcome != 0 {
		t.Outcome = info.Outcome.String()
	}
	return t
}

// Version changes whenever an attempt begins. A button carries the version that
// its page showed, so that it cannot run a task a second time.
func (t task) Version() string { return strconv.FormatInt(t.StartedAt.UnixMicro(), 36) }

// Ended reports whether the task finished without succeeding.
func (t task) Ended() bool { return t.State == tasks.Failed || t.State == tasks.Canceled }

// LastError is empty if no attempt has failed.
func (t task) LastError() string {
	if len(t.Errors) == 0 {
		return ""
	}
	return t.Errors[len(t.Errors)-1].Message
}

// A failure is a failed attempt. Nothing is kept of the attempts before it from
// GapFrom to GapTo, if those are not zero.
type failure struct {
	tasks.Failure
	GapFrom, GapTo int
}

// Failures returns the errors, newest first.
func (t task) Failures() (failures []failure) {
	for i, f := range slices.Backward(t.Errors) {
		next := failure{Failure: f}
		if i > 0 && t.Errors[i-1].Attempt+1 < f.Attempt {
			next.GapFrom, next.GapTo = t.Errors[i-1].Attempt+1, f.Attempt-1
		}
		failures = append(failures, next)
	}
	return failures
}

func (p *plane) task(r *http.Request) (task, error) {
	id, err := number(r.URL.Query(), "id", "")
	if err != nil {
		return task{}, err
	}
	return p.taskWithID(r, id)
}

func (p *plane) taskWithID(r *http.Request, id int64) (task, error) {
	info, err := p.sched.Get(r.Context(), id)
	if err != nil {
		return task{}, err
	}
	found := []task{newTask(info, p.allow(r, ViewPayloads))}
	err = p.addSuccessors(r.Context(), found)
	return found[0], err
}

// addSuccessors marks the tasks that cannot be retried, because a newer one has taken their place.
func (p *plane) addSuccessors(ctx context.Context, found []task) (err error) {
	for i, t := range found {
		if t.Ended() {
			if found[i].Successor, err = p.sched.Successor(ctx, t.info); err != nil {
				return err
			}
		}
	}
	return nil
}

type taskPage struct {
	Task task
	Kind kind
}

func (p *plane) taskPage(r *http.Request) (taskPage, error) {
	t, err := p.task(r)
	if err != nil || t.State != tasks.Waiting {
		return taskPage{Task: t}, err
	}
	kinds, err := p.kinds(r.Context())
	return taskPage{t, findKind(kinds, t.Kind)}, err
}

package controlplane

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/retry/retry/tasks"
)

// A view gathers what a request asks for. A page and the JSON show the same one.
type view[T any] func(*http.Request) (T, error)

type kind struct {
	Name        string          `json:"name"`
	Policy      string          `json:"policy"`
	Schedule    string          `json:"schedule,omitempty"`
	NextID      int64           `json:"next_id,omitempty"`
	NextRun     time.Time       `json:"next_run,omitzero"`
	Succeeded   int64           `json:"succeeded"`
	Failed      int64           `json:"failed"`
	MeanSeconds float64         `json:"mean_duration_seconds"`
	Blank       json.RawMessage `json:"blank_request,omitempty"`
}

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
	Periodic   bool            `json:"periodic,omitempty"`
	Duplicate  bool            `json:"duplicate,omitempty"`
}

// newTask is the only way from a task to a response, and so to its payload.
func newTask(info tasks.Info, withPayload bool) task {
	t := task{
		ID: info.ID, Kind: info.Kind, Key: info.Key, State: info.State, Attempts: info.Attempts, Errors: info.Errors,
		EnqueuedAt: info.EnqueuedAt, DueAt: info.DueAt, StartedAt: info.StartedAt, FinishedAt: info.FinishedAt,
		Periodic: info.IsPeriodic(), Duplicate: info.Duplicate,
	}
	if t.Periodic {
		t.Key = ""
	} else if withPayload {
		t.Payload = info.Payload
	}
	if info.Outcome != 0 {
		t.Outcome = info.Outcome.String()
	}
	return t
}

type list struct {
	Tasks []task `json:"tasks"`
	Next  string `json:"next,omitempty"`

	Filter tasks.Filter `json:"-"`
}

func (p *plane) kinds(r *http.Request) ([]kind, error) {
	infos, err := p.sched.Kinds(r.Context())
	kinds := make([]kind, len(infos))
	for i, k := range infos {
		kinds[i] = kind{
			Name: k.Name, Policy: k.Policy.Named("").String(), NextID: k.NextID, NextRun: k.NextRun,
			Succeeded: k.Succeeded, Failed: k.Failed, MeanSeconds: k.MeanDuration().Seconds(), Blank: k.Blank,
		}
		if k.Schedule != nil {
			kinds[i].Schedule = k.Schedule.String()
		}
	}
	return kinds, err
}

func (p *plane) get(r *http.Request) (task, error) {
	id, err := number(r, "id", "")
	if err != nil {
		return task{}, err
	}
	info, err := p.sched.Get(r.Context(), id)
	return newTask(info, p.allow(r, ViewPayloads)), err
}

func (p *plane) list(r *http.Request) (list, error) {
	limit, err := number(r, "limit", "0")
	if err != nil {
		return list{}, err
	}
	q := r.URL.Query()
	filter := tasks.Filter{
		Kind: q.Get("kind"), Key: q.Get("key"), After: q.Get("after"), Limit: int(limit),
		State: tasks.State(strings.ToLower(strings.TrimSpace(q.Get("state")))),
	}
	found, err := p.filtered(r, filter)
	// Spaces around a key are nearly always a slip in pasting, but may be real.
	if key := strings.TrimSpace(filter.Key); err == nil && len(found.Tasks) == 0 && key != filter.Key {
		filter.Key = key
		return p.filtered(r, filter)
	}
	return found, err
}

func (p *plane) filtered(r *http.Request, filter tasks.Filter) (list, error) {
	found, err := p.sched.List(r.Context(), filter)
	l := list{Tasks: make([]task, len(found.Tasks)), Next: found.Next, Filter: filter}
	withPayloads := p.allow(r, ViewPayloads)
	for i, info := range found.Tasks {
		l.Tasks[i] = newTask(info, withPayloads)
	}
	return l, err
}

func number(r *http.Request, name, absent string) (int64, error) {
	text := cmp.Or(strings.TrimSpace(r.URL.Query().Get(name)), absent)
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%w: %s is %.40q, and must be a whole number", tasks.ErrInvalid, name, text)
	}
	return n, nil
}

type section struct {
	Title, Empty string
	List         list
}

type overview struct {
	Kinds    []kind
	Sections []section
}

func (p *plane) overview(r *http.Request) (o overview, err error) {
	o.Sections = []section{
		{"Running", "Nothing is running.", list{Filter: tasks.Filter{State: tasks.Running, Limit: 5}}},
		{"Forthcoming", "Nothing is waiting.", list{Filter: tasks.Filter{State: tasks.Waiting, Limit: 5}}},
		{"Finished", "Nothing has finished yet.", list{Filter: tasks.Filter{State: tasks.Finished, Limit: 8}}},
	}
	for i, s := range o.Sections {
		if o.Sections[i].List, err = p.filtered(r, s.List.Filter); err != nil {
			return o, err
		}
	}
	o.Kinds, err = p.kinds(r)
	return o, err
}

type search struct {
	List  list
	Kinds []kind
}

func (p *plane) search(r *http.Request) (s search, err error) {
	if s.List, err = p.list(r); err == nil {
		s.Kinds, err = p.kinds(r)
	}
	return s, err
}

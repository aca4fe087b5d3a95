package controlplane

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/retry/retry/tasks"
)

// maxBody fits the largest payload with every byte escaped, as a form may send it.
const maxBody = 3*tasks.MaxPayload + 1024

var errForbidden = errors.New("not authorized")

// changes returns what each action does. Each gives the task as it then stands.
func (p *plane) changes() map[Action]view[task] {
	changes := map[Action]view[task]{
		RunNow:  p.byID(p.sched.RunNow),
		Retry:   p.byID(p.sched.Retry),
		Cancel:  p.byID(p.sched.Cancel),
		Enqueue: p.enqueue,
	}
	for action, change := range changes {
		changes[action] = authorized(p, action, change)
	}
	return changes
}

func authorized[T any](p *plane, action Action, v view[T]) view[T] {
	return func(r *http.Request) (data T, err error) {
		if !p.allow(r, action) {
			return data, fmt.Errorf("%w to %s", errForbidden, action)
		}
		return v(r)
	}
}

func (p *plane) byID(change func(context.Context, int64) error) view[task] {
	return func(r *http.Request) (task, error) {
		id, err := number(r, "id", "")
		if err == nil {
			err = change(r.Context(), id)
		}
		if err != nil {
			return task{}, err
		}
		return p.get(r)
	}
}

// enqueue takes the request from the body under api/, and else from a form.
func (p *plane) enqueue(r *http.Request) (task, error) {
	var request []byte
	var err error
	if strings.HasPrefix(r.URL.Path, "/api/") {
		request, err = io.ReadAll(r.Body)
	} else {
		err = r.ParseForm()
		request = []byte(r.PostForm.Get("request"))
	}
	if err != nil {
		return task{}, fmt.Errorf("%w: %w", tasks.ErrInvalid, err)
	}
	info, err := p.sched.EnqueueJSON(r.Context(), r.URL.Query().Get("kind"), request)
	return newTask(info, p.allow(r, ViewPayloads)), err
}

type draft struct{ Kind, Request, Problem string }

// enqueueForm starts from a blank request, which shows the fields to fill in.
func (p *plane) enqueueForm(r *http.Request) (draft, error) {
	name := r.URL.Query().Get("kind")
	kinds, err := p.kinds(r)
	for _, k := range kinds {
		if k.Name == name && k.Blank != nil {
			return draft{Kind: name, Request: indent(k.Blank)}, nil
		}
	}
	return draft{}, cmp.Or(err, fmt.Errorf("%w: no kind called %.100q takes a request", tasks.ErrNotFound, name))
}

// form serves a button: it makes the change, and sends the browser to the task,
// so that a reload repeats nothing.
func (p *plane) form(action Action, change view[task]) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		t, err := change(r)
		switch {
		case err == nil && t.Duplicate:
			redirect(w, fmt.Sprintf("task?id=%d&done=duplicate", t.ID))
		case err == nil:
			redirect(w, fmt.Sprintf("task?id=%d&done=%s", t.ID, action))
		case action == Enqueue && !errors.Is(err, errForbidden):
			status, message := describe(err)
			render(p, w, r, status, "enqueue", draft{r.URL.Query().Get("kind"), r.PostForm.Get("request"), message})
		default:
			renderError(p, w, r, err)
		}
	}
}

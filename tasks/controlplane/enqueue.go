package controlplane

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/retry/retry/tasks"
)

// maxBody fits the largest payload with every byte escaped, as a form may send it.
const maxBody = 3*tasks.MaxPayload + 1024

func (p *plane) enqueue(r *http.Request) (task, error) {
	request, err := io.ReadAll(r.Body)
	if err != nil {
		return task{}, fmt.Errorf("%w: %w", tasks.ErrInvalid, err)
	}
	info, err := p.sched.EnqueueJSON(r.Context(), r.URL.Query().Get("kind"), request)
	return newTask(info, p.allow(r, ViewPayloads)), err
}

// A draft is the form for a typed request.
type draft struct {
	Kind, Request string
	Token         string // the same in each submission of one form

	// At most one of these says why the last submission enqueued nothing.
	Problem string
	Blank   bool  // nothing was filled in
	Earlier *task // this finished task has the request's key
}

// newDraft starts from a blank request, which shows the fields to fill in.
func (p *plane) newDraft(r *http.Request) (draft, error) {
	k, err := p.kind(r.Context(), r.URL.Query().Get("kind"))
	if err == nil && k.Blank == nil {
		err = fmt.Errorf("%w: the kind %q takes no request here", tasks.ErrNotFound, k.Name)
	}
	return draft{Kind: k.Name, Request: indent(k.Blank), Token: rand.Text()}, err
}

// submitDraft sends the browser to the new task, or else shows the form again.
func (p *plane) submitDraft(w http.ResponseWriter, r *http.Request) {
	d := draft{Kind: r.URL.Query().Get("kind")}
	t, err := change(p, Enqueue, func(r *http.Request) (task, error) { return p.enqueueDraft(r, &d) })(r)
	status, target := http.StatusOK, fmt.Sprint("task?id=", t.ID)
	switch {
	case errors.Is(err, errForbidden):
		p.renderError(w, r, err)
		return
	case err != nil:
		status, d.Problem = p.describe(r, err)
		d.Problem = strings.TrimPrefix(d.Problem, "invalid input: ")
	case d.Blank:
	case !t.Duplicate || t.Key == d.key():
		redirect(w, newNotice("enqueued", t.ID).addTo(target))
		return
	case !t.State.IsFinished():
		redirect(w, newNotice("duplicate", t.ID).addTo(target))
		return
	default:
		d.Earlier = &t
	}
	render(p, w, r, status, "enqueue", d)
}

// enqueueDraft fills in d from the form, and enqueues its request unless that is blank.
func (p *plane) enqueueDraft(r *http.Request, d *draft) (task, error) {
	if err := r.ParseForm(); err != nil {
		return task{}, fmt.Errorf("%w: %w", tasks.ErrInvalid, err)
	}
	d.Request, d.Token = r.PostForm.Get("request"), cmp.Or(r.PostForm.Get("token"), rand.Text())
	repeat, err := number(r.PostForm, "repeat", "0")
	if err != nil {
		return task{}, err
	}
	k, err := p.kind(r.Context(), d.Kind)
	if err != nil {
		return task{}, err
	}
	if d.Blank = repeat == 0 && !r.PostForm.Has("blank") && isBlank(d.Request, k.Blank); d.Blank {
		return task{}, nil
	}
	info, err := p.sched.EnqueueJSONOnce(r.Context(), d.Kind, []byte(d.Request), d.key(), repeat)
	return newTask(info, false), err
}

// key is given to a request that has no key of its own. It depends on the text,
// as a visitor may go back to a form and change that.
func (d draft) key() string {
	sum := sha256.Sum256([]byte(d.Token + d.Request))
	return fmt.Sprintf("typed-%x", sum[:8])
}

// isBlank reports whether a request has fields, and is the blank one but for its spacing.
func isBlank(request string, blank json.RawMessage) bool {
	var compact bytes.Buffer
	return json.Compact(&compact, []byte(request)) == nil && bytes.Equal(compact.Bytes(), blank) && string(blank) != "{}"
}

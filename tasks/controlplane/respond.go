package controlplane

import (
	"bytes"
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"html/template"
	"net/http"
	"strings"

	"github.com/retry/retry/internal/errtext"
	"github.com/retry/retry/tasks"
)

var (
	//go:embed static templates
	files embed.FS

	templates = template.Must(template.New("").Funcs(formats).ParseFS(files, "templates/*.html"))

	errForbidden = errors.New("not authorized")
)

// A view does what a request asks for, and returns the data for a page or for JSON.
type view[T any] func(*http.Request) (T, error)

func (p *plane) authorize(r *http.Request, action Action) error {
	if !p.allow(r, action) {
		return fmt.Errorf("%w to %s", errForbidden, action)
	}
	return nil
}

func authorized[T any](p *plane, action Action, v view[T]) view[T] {
	return func(r *http.Request) (data T, err error) {
		if err := p.authorize(r, action); err != nil {
			return data, err
		}
		return v(r)
	}
}

// change is [authorized] for a view that changes tasks, and so outdates the caches.
func change[T any](p *plane, action Action, v view[T]) view[T] {
	return authorized(p, action, func(r *http.Request) (T, error) {
		defer p.counts.outdate()
		defer p.groups.outdate()
		return v(r)
	})
}

func api[T any](p *plane, v view[T]) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		encoder := json.NewEncoder(w)
		encoder.SetEscapeHTML(false) // so that an address in the answer can be copied as it is
		data, err := v(r)
		if err != nil {
			status, message := p.describe(r, err)
			w.WriteHeader(status)
			_ = encoder.Encode(map[string]string{"error": message})
			return
		}
		_ = encoder.Encode(data)
	}
}

func page[T any](p *plane, name string, v view[T]) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		data, err := v(r)
		if err != nil {
			p.renderError(w, r, err)
			return
		}
		render(p, w, r, http.StatusOK, name, data)
	}
}

// form serves a button. It makes the change and sends the browser back to where
// it came from, so that a reload repeats nothing.
func form(p *plane, action Action, press view[notice]) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		done, err := change(p, action, press)(r)
		if err != nil {
			p.renderError(w, r, err)
			return
		}
		redirect(w, done.addTo(backFrom(r.URL.Query())))
	}
}

// describe returns the status and the message for err. A database's own words
// name its host and user, so they go to the log instead.
func (p *plane) describe(r *http.Request, err error) (status int, message string) {
	switch {
	case errors.Is(err, errForbidden):
		status = http.StatusForbidden
	case errors.As(err, new(*http.MaxBytesError)):
		status = http.StatusRequestEntityTooLarge
	case errors.Is(err, tasks.ErrInvalid):
		status = http.StatusBadRequest
	case errors.Is(err, tasks.ErrNotFound):
		status = http.StatusNotFound
	case isConflict(err):
		status = http.StatusConflict
	default:
		return http.StatusServiceUnavailable, p.describeOutage(r, err)
	}
	return status, strings.TrimPrefix(errtext.Message(err), "tasks: ")
}

func (p *plane) describeOutage(r *http.Request, err error) string {
	p.log(r, err)
	message := "The database cannot be reached, or refused the query. The server's log has the details."
	if errors.Is(err, context.DeadlineExceeded) || r.Context().Err() != nil {
		message = "The database did not answer in time. It may be overloaded, or a table may be locked."
	}
	if r.Method == http.MethodPost {
		message += " The change may or may not have been made."
	}
	return message
}

func (p *plane) log(r *http.Request, err error) {
	if !errors.Is(r.Context().Err(), context.Canceled) { // else the visitor has left
		p.logger.ErrorContext(r.Context(), "controlplane: a request failed", "method", r.Method, "path", r.URL.Path, "error", errtext.Message(err))
	}
}

func isConflict(err error) bool {
	return errors.Is(err, tasks.ErrConflict) || errors.Is(err, tasks.ErrRunning)
}

func (p *plane) renderError(w http.ResponseWriter, r *http.Request, err error) {
	status, message := p.describe(r, err)
	render(p, w, r, status, "error", struct{ Title, Message string }{http.StatusText(status), message})
}

func render[T any](p *plane, w http.ResponseWriter, r *http.Request, status int, name string, data T) {
	var html bytes.Buffer
	if err := templates.ExecuteTemplate(&html, name+".html", pageData[T]{p.newPageInfo(r, name), data}); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = html.WriteTo(w)
}

package controlplane

import (
	"bytes"
	"embed"
	"encoding/json"
	"errors"
	"html/template"
	"net/http"
	"strings"

	"github.com/retry/retry/internal/errtext"
	"github.com/retry/retry/tasks"
)

var (
	//go:embed style.css
	static embed.FS
	//go:embed templates
	templateFiles embed.FS

	templates = template.Must(template.New("").Funcs(wording).ParseFS(templateFiles, "templates/*.html"))
)

// describe returns the status and the message for err.
func describe(err error) (status int, message string) {
	switch {
	case errors.Is(err, errForbidden):
		status = http.StatusForbidden
	case errors.As(err, new(*http.MaxBytesError)):
		status = http.StatusRequestEntityTooLarge
	case errors.Is(err, tasks.ErrInvalid):
		status = http.StatusBadRequest
	case errors.Is(err, tasks.ErrNotFound):
		status = http.StatusNotFound
	case errors.Is(err, tasks.ErrConflict), errors.Is(err, tasks.ErrRunning):
		status = http.StatusConflict
	default:
		status = http.StatusInternalServerError
	}
	return status, strings.TrimPrefix(errtext.Message(err), "tasks: ")
}

func api[T any](v view[T]) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		data, err := v(r)
		if err != nil {
			status, message := describe(err)
			w.WriteHeader(status)
			_ = json.NewEncoder(w).Encode(map[string]string{"error": message})
			return
		}
		_ = json.NewEncoder(w).Encode(data)
	}
}

func page[T any](p *plane, name string, v view[T]) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		data, err := v(r)
		if err != nil {
			renderError(p, w, r, err)
			return
		}
		if r.URL.Query().Has("live") {
			w.Header().Set("Refresh", "2")
		}
		render(p, w, r, http.StatusOK, name, data)
	}
}

func renderError(p *plane, w http.ResponseWriter, r *http.Request, err error) {
	status, message := describe(err)
	render(p, w, r, status, "error", struct{ Title, Message string }{http.StatusText(status), message})
}

func render[T any](p *plane, w http.ResponseWriter, r *http.Request, status int, name string, data T) {
	v := visit{Page: name, query: r.URL.Query(), May: map[Action]bool{}}
	for _, action := range []Action{ViewPayloads, RunNow, Enqueue, Retry, Cancel} {
		v.May[action] = p.allow(r, action)
	}
	var html bytes.Buffer
	if err := templates.ExecuteTemplate(&html, name+".html", scoped[T]{v, data}); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = html.WriteTo(w)
}

package controlplane_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/retry/retry/tasks"
	"github.com/retry/retry/tasks/controlplane"
)

func ExampleNew() {
	sched := tasks.New(tasks.Memory())
	isOperator := func(r *http.Request) bool { return r.Context().Value(operatorKey{}) != nil }

	mux := http.NewServeMux()
	mux.Handle("/ops/", http.StripPrefix("/ops", controlplane.New(sched,
		controlplane.WithAuthorizer(func(r *http.Request, action controlplane.Action) bool {
			return isOperator(r) && action != controlplane.ViewPayloads
		}),
	)))

	response := httptest.NewRecorder()
	mux.ServeHTTP(response, httptest.NewRequest(http.MethodPost, "/ops/api/cancel?id=1", nil))
	fmt.Print(response.Code, " ", response.Body)
	// Output: 403 {"error":"not authorized to cancel"}
}

// operatorKey is what a program's login would put in a request's context.
type operatorKey struct{}

// An action on all tasks that match a filter takes two requests: a question, and its confirmation.
func ExampleNew_cancelAll() {
	sched := tasks.New(tasks.Memory())
	greetings := tasks.Register[string](sched, "greet", nil)
	_, _ = greetings.EnqueueMany(context.Background(), []string{"Ada", "Grace", "Edsger"})
	plane := controlplane.New(sched, controlplane.WithAuthorizer(func(*http.Request, controlplane.Action) bool { return true }))

	response := httptest.NewRecorder()
	plane.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/api/cancel-all?kind=greet&state=waiting", nil))
	var question struct {
		Count   int
		Confirm string
	}
	_ = json.NewDecoder(response.Body).Decode(&question)
	fmt.Println("cancel", question.Count, "tasks?")

	response = httptest.NewRecorder()
	plane.ServeHTTP(response, httptest.NewRequest(http.MethodPost, "/api/"+question.Confirm, nil))
	fmt.Print(response.Body)
	// Output:
	// cancel 3 tasks?
	// {"matched":3,"changed":3}
}

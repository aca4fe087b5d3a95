package main

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
)

// flaky stands before a service like a failing gateway: the service does its
// work, and the client hears 503.
type flaky struct {
	service  http.Handler
	failures atomic.Int32
}

// failNext loses the answers to the next n requests.
func (f *flaky) failNext(n int32) { f.failures.Store(n) }

func (f *flaky) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if f.failures.Add(-1) < 0 {
		f.service.ServeHTTP(w, r)
		return
	}
	f.service.ServeHTTP(httptest.NewRecorder(), r)
	w.WriteHeader(http.StatusServiceUnavailable)
}

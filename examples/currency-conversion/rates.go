package main

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
)

// rateService answers in plain text, and misbehaves as the path says.
func rateService() http.Handler {
	var flakyCalls atomic.Int32
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch path := r.URL.Path; {
		case path == "/down", path == "/flaky" && flakyCalls.Add(1) <= 2:
			w.WriteHeader(http.StatusServiceUnavailable)
		case path == "/healthy", path == "/flaky":
			fmt.Fprintln(w, "0.92")
		case path == "/garbled":
			fmt.Fprintln(w, "closed for the holidays")
		case path == "/verbose":
			fmt.Fprint(w, strings.Repeat("<p>We have moved.</p>\n", 1000))
		default:
			http.Error(w, "404", http.StatusNotFound) // a body that would pass for a rate
		}
	})
}

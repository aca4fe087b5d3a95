package main

import (
	"bytes"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry/tasks"
)

func TestTheOutageCanBeSwitchedOnAndOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sched := tasks.New(tasks.Memory(), tasks.WithLogger(slog.New(slog.DiscardHandler)))
		demo, err := newDemo(sched)
		require.NoError(t, err)
		stopped := make(chan error)
		go func() { stopped <- sched.Run(t.Context()) }()
		t.Cleanup(func() { assert.NoError(t, <-stopped) })

		send := func(method, path string) []byte {
			response := httptest.NewRecorder()
			demo.ServeHTTP(response, httptest.NewRequest(method, path, nil))
			return response.Body.Bytes()
		}
		for _, step := range []struct{ turn, email, invoice string }{{"on", "failing", "down"}, {"off", "ok", "ok"}} {
			send(http.MethodPost, "/outage?turn="+step.turn)
			assert.Contains(t, string(send(http.MethodGet, "/")), "The outage is "+step.turn)
			time.Sleep(2*time.Minute + 15*time.Second)

			var kinds []struct{ Name, Health string }
			require.NoError(t, json.Unmarshal(send(http.MethodGet, "/ops/api/kinds"), &kinds))
			assert.Subset(t, kinds, []struct{ Name, Health string }{{"email", step.email}, {"invoice", step.invoice}})
			assert.Equal(t, step.invoice == "down", bytes.Contains(send(http.MethodGet, "/ops/"), []byte("dependency down")))
			assert.Contains(t, string(send(http.MethodGet, "/ops/api/errors?kind=email")), "connection refused")
			assert.NotContains(t, string(send(http.MethodGet, "/ops/api/errors?kind=invoice")), "503", "the outage failed an invoice")
		}
	})
}

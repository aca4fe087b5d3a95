// Controlplane serves the control plane on loopback, over tasks that keep
// arriving, failing and being retried. Its start page switches an outage on and off.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"time"

	"github.com/retry/retry/tasks"
	"github.com/retry/retry/tasks/controlplane"
	"github.com/retry/retry/tasks/sqlite"
)

func main() {
	port := flag.String("port", "8080", "the port on loopback; 0 picks a free one")
	flag.Parse()
	if err := run(*port); err != nil {
		log.Fatal(err)
	}
}

func run(port string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	dir, err := os.MkdirTemp("", "controlplane")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	engine, err := sqlite.Open(ctx, filepath.Join(dir, "tasks.db"))
	if err != nil {
		return err
	}
	defer engine.Close()

	sched := tasks.New(engine, tasks.WithGracePeriod(time.Second), tasks.WithLogger(slog.New(slog.DiscardHandler)))
	handler, err := newDemo(sched)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", port))
	if err != nil {
		return err
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second}
	defer server.Close()
	go func() { _ = server.Serve(listener) }()
	fmt.Printf("The control plane: http://%[1]s/ops/\nThe outage switch: http://%[1]s/\n", listener.Addr())
	return sched.Run(ctx)
}

// startPage is filled with the state of the outage, and then with the other state.
const startPage = `<!doctype html>
<html lang="en">
<title>Demo</title>
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="stylesheet" href="ops/style.css">
<main>
  <div class="heading"><h1>The outage is %s</h1></div>
  <p>During it the payment gateway and the mail server refuse every call.</p>
  <form class="buttons" method="post" action="outage">
    <button class="primary" name="turn" value="%[2]s">Turn it %[2]s</button>
    <a class="button" href="ops/?live=1" target="_blank">Open the control plane</a>
  </form>
</main>`

func newDemo(sched *tasks.Scheduler) (http.Handler, error) {
	var s shop
	mux := http.NewServeMux()

	// A real program asks its own login who this is.
	everyone := func(*http.Request, controlplane.Action) bool { return true }
	mux.Handle("/ops/", http.StripPrefix("/ops", controlplane.New(sched, controlplane.WithAuthorizer(everyone))))

	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		now, other := "off", "on"
		if s.outage.Load() {
			now, other = other, now
		}
		fmt.Fprintf(w, startPage, now, other)
	})
	mux.HandleFunc("POST /outage", func(w http.ResponseWriter, r *http.Request) {
		s.outage.Store(r.FormValue("turn") == "on")
		http.Redirect(w, r, "/", http.StatusSeeOther)
	})
	return http.NewCrossOriginProtection().Handler(mux), s.register(sched)
}

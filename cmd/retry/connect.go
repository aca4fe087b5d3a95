package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"
	"unicode"

	"github.com/retry/retry"
	"github.com/retry/retry/camunda"
	"github.com/retry/retry/camunda/connector"
	"github.com/retry/retry/listeners"
)

const connectHelp = `Usage: retry connect -engine URL -allow ORIGINS [flags]

Serves the topic http-connector of a Camunda 7 or Operaton engine, so that its
models can call the given origins, and no others. It runs until it is
interrupted or terminated, and then lets running requests finish.

Secrets come only from the environment. The engine's are CAMUNDA_USER and
CAMUNDA_PASSWORD, or CAMUNDA_TOKEN. For an origin, a flag names the variable:

  retry connect -engine http://localhost:8080/engine-rest \
    -allow https://rates.example.com -bearer https://rates.example.com=RATES_TOKEN
`

// connectFlags holds the flags of retry connect.
type connectFlags struct {
	engine, policy, health string
	origins, tenants       []string
	credentials            []originCredential
	concurrency            int
}

func connect(args []string) int {
	var f connectFlags
	flags := newFlags("connect", connectHelp)
	flags.StringVar(&f.engine, "engine", "", "the `URL` of the engine's REST API (default $CAMUNDA_URL)")
	flags.Func("allow", "the `ORIGINS` that models may call, such as https://a.example,https://b.example", appendWords(&f.origins))
	flags.Func("tenants", "serve only the tenants with these `IDS` (default all)", appendWords(&f.tenants))
	flags.StringVar(&f.policy, "policy", "R3/PT5M", "the `POLICY` of tasks that have no RETRY_CONFIG")
	flags.IntVar(&f.concurrency, "concurrency", 64, "the most requests at once")
	flags.StringVar(&f.health, "health", "", "serve GET /health at this `ADDRESS`, such as :8081 (default none)")
	for _, kind := range credentialKinds {
		flags.Func(kind.flag, fmt.Sprintf("for `%s`, %s", kind.form, kind.help), func(text string) error {
			// It is checked later, because package flag would print a secret that was given by mistake.
			f.credentials = append(f.credentials, originCredential{kind, text})
			return nil
		})
	}
	if err := flags.Parse(args); err != nil {
		return flagStatus(err)
	}
	if flags.NArg() > 0 {
		return fail(statusUsage, errors.New("retry: connect takes only flags; list the origins after -allow, with commas between them"))
	}
	log := slog.New(slog.NewTextHandler(os.Stderr, nil))
	worker, err := f.worker(log)
	if err != nil {
		return fail(statusUsage, err)
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	if f.health != "" {
		listener, err := net.Listen("tcp", strings.TrimSpace(f.health))
		if err != nil {
			return fail(statusFailed, fmt.Errorf("retry: -health: %w", err))
		}
		server := &http.Server{Handler: healthHandler(worker), ReadTimeout: 10 * time.Second}
		defer server.Close()
		go func() { _ = server.Serve(listener) }() // if it fails, so do the probes
		log.Info("serving health", "url", "http://"+listener.Addr().String()+"/health")
	}
	log.Info("serving http-connector", "worker", worker.ID(), "origins", strings.Join(f.origins, ","))
	if err := worker.Run(ctx); err != nil {
		return fail(statusFailed, err)
	}
	return 0
}

// appendWords returns a flag's function that adds the items of a list to words. It refuses an empty list, such as an
// unset variable gives.
func appendWords(words *[]string) func(string) error {
	return func(list string) error {
		items := strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ';' || unicode.IsSpace(r) })
		if len(items) == 0 {
			return errors.New("the list is empty")
		}
		*words = append(*words, items...)
		return nil
	}
}

func (f *connectFlags) worker(log *slog.Logger) (*camunda.Worker, error) {
	engine := cmp.Or(f.engine, os.Getenv("CAMUNDA_URL"))
	switch {
	case engine == "":
		return nil, errors.New("retry: connect needs -engine or CAMUNDA_URL, such as http://localhost:8080/engine-rest")
	case len(f.origins) == 0:
		return nil, errors.New("retry: connect needs -allow, with the origins that models may call, such as https://rates.example.com")
	}
	policy, err := retry.Parse(f.policy)
	if err != nil {
		return nil, err
	}
	options, err := engineCredentials()
	if err != nil {
		return nil, err
	}
	// The worker logs incidents by itself.
	worker, err := camunda.NewWorker(engine, append(options, camunda.WithPolicy(policy), camunda.WithConcurrency(f.concurrency),
		camunda.WithLogger(log), camunda.WithListener(listeners.OnRetry(listeners.Log(log))))...)
	if err != nil {
		return nil, err
	}

	httpOptions := []connector.HTTPOption{connector.AllowOrigins(f.origins...)}
	if f.tenants != nil {
		httpOptions = append(httpOptions, connector.WithTopicOptions(camunda.ForTenants(f.tenants...)))
	}
	for _, credential := range f.credentials {
		option, err := credential.option()
		if err != nil {
			return nil, err
		}
		httpOptions = append(httpOptions, option)
	}
	return worker, connector.RegisterHTTP(worker, httpOptions...)
}

// healthHandler says only whether the worker is ready, since anyone may ask. The log has the cause.
func healthHandler(worker *camunda.Worker) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /health", func(w http.ResponseWriter, _ *http.Request) {
		if !worker.Status().Ready {
			http.Error(w, "not ready", http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintln(w, "ready")
	})
	return mux
}

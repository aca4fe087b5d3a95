package camundatest

import (
	"context"
	"os"
	"sync"
	"testing"

	"github.com/retry/retry/internal/testenv"
)

// Require is [testenv.Require] for Java, Maven and any further programs.
func Require(tb testing.TB, programs ...string) {
	tb.Helper()
	testenv.Require(tb, append(programs, "java", "mvn")...)
}

// New starts an engine that stops with the test.
func New(tb testing.TB, config Config) *Engine {
	tb.Helper()
	Require(tb)
	engine, err := Start(tb.Context(), config)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(engine.Stop)
	return engine
}

var shared struct {
	sync.Mutex
	engines map[Config]*Engine
}

// Shared returns the one engine of this configuration that all tests of the package use, and starts it
// if need be. The package's TestMain must call [StopShared].
func Shared(tb testing.TB, config Config) *Engine {
	tb.Helper()
	Require(tb)
	shared.Lock()
	defer shared.Unlock()
	if shared.engines[config] == nil {
		engine, err := Start(context.Background(), config)
		if err != nil {
			tb.Fatal(err)
		}
		if shared.engines == nil {
			shared.engines = map[Config]*Engine{}
		}
		shared.engines[config] = engine
	}
	return shared.engines[config]
}

// StopShared stops the engines that [Shared] started.
func StopShared() {
	shared.Lock()
	defer shared.Unlock()
	for _, engine := range shared.engines {
		engine.Stop()
	}
	clear(shared.engines)
}

// OnEach runs test as a subtest on the shared engine of each kind, or only of the kind that the
// variable RETRY_ENGINE names.
func OnEach(t *testing.T, test func(*testing.T, *Engine)) {
	t.Helper()
	kinds := []Kind{Operaton, Camunda}
	if only := os.Getenv("RETRY_ENGINE"); only != "" {
		kinds = []Kind{Kind(only)}
	}
	for _, kind := range kinds {
		t.Run(string(kind), func(t *testing.T) { test(t, Shared(t, Config{Kind: kind})) })
	}
}

package enginetest

import (
	"context"
	"os"
	"os/exec"
	"sync"
	"testing"
)

// Require skips the test under -short or when Java, Maven or one of the further programs is missing.
// Where the CI variable is set, a missing program fails it.
func Require(tb testing.TB, programs ...string) {
	tb.Helper()
	if testing.Short() {
		tb.Skip("needs a real engine")
	}
	for _, program := range append(programs, "java", "mvn") {
		if _, err := exec.LookPath(program); err != nil {
			if os.Getenv("CI") != "" {
				tb.Fatal(err)
			}
			tb.Skip(err)
		}
	}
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

// OnEach runs test as a subtest on the shared engine of each kind.
func OnEach(t *testing.T, test func(*testing.T, *Engine)) {
	t.Helper()
	for _, kind := range []Kind{Operaton, Camunda} {
		t.Run(string(kind), func(t *testing.T) { test(t, Shared(t, Config{Kind: kind})) })
	}
}

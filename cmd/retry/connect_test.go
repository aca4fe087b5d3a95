//go:build unix

package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry/internal/camundatest"
)

// invokeConnect runs retry connect with only the given variables for the engine.
func invokeConnect(t *testing.T, env []string, args ...string) *invocation {
	t.Helper()
	in := invoke(t, append([]string{"connect"}, args...)...)
	in.Env = append(append(in.Env, "CAMUNDA_URL=", "CAMUNDA_USER=", "CAMUNDA_PASSWORD=", "CAMUNDA_TOKEN="), env...)
	return in
}

func awaitHealth(t *testing.T, url string, want int) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		resp, err := http.Get(url)
		require.NoError(c, err)
		defer resp.Body.Close()
		assert.Equal(c, want, resp.StatusCode)
	}, 90*time.Second, 20*time.Millisecond)
}

func TestConnectServesAModelWithSecretsFromTheEnvironment(t *testing.T) {
	engine := camundatest.New(t, camundatest.Config{Kind: camundatest.Operaton, Password: "engine secret"})
	model := camundatest.Model("call", `<camunda:inputOutput>
	  <camunda:inputParameter name="url">${target}</camunda:inputParameter>
	  <camunda:inputParameter name="method">GET</camunda:inputParameter>
	  <camunda:outputParameter name="answer">${execution.getVariable('response')}</camunda:outputParameter>
	</camunda:inputOutput>`)
	require.NoError(t, engine.Deploy(t.Context(), strings.Replace(model, `topic="call"`, `topic="http-connector"`, 1)))

	// Each service fails once, and then wants exactly these credentials.
	service := func(authorization, key string) string {
		var failed atomic.Bool
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if !failed.Swap(true) {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
			_, _ = fmt.Fprint(w, r.Header.Get("Authorization") == authorization && r.Header.Get("X-Key") == key)
		}))
		t.Cleanup(server.Close)
		return server.URL
	}
	rates, stock, unlisted := service("Bearer rates-secret", ""), service("Basic dTpzZWNyZXQ=", "key-secret"), service("", "")

	in := invokeConnect(t,
		[]string{"CAMUNDA_URL=" + engine.URL, "CAMUNDA_USER=" + camundatest.User, "CAMUNDA_PASSWORD=engine secret\r\n", "RATES=rates-secret\n", "LOGIN=u:secret", "KEY=key-secret"},
		"-allow", rates+", "+stock+"/", "-bearer", rates+" = RATES", "-basic", stock+"=LOGIN", "-header", stock+"=X-Key=KEY",
		"-policy", "R1/PT0.1S", "-health", "127.0.0.1:0")
	in.Stderr = nil
	pipe, err := in.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, in.Start())
	stderr := bufio.NewReader(pipe)
	first, err := stderr.ReadString('\n')
	require.NoError(t, err)
	_, health, found := strings.Cut(strings.TrimSpace(first), "url=")
	require.True(t, found, first)
	awaitHealth(t, health, http.StatusOK)

	ctx, cancel := context.WithTimeout(t.Context(), 90*time.Second)
	defer cancel()
	for _, target := range []string{rates, stock, unlisted} {
		id, err := engine.StartInstance(ctx, "call", map[string]any{"target": target})
		require.NoError(t, err)
		ending, err := engine.Await(ctx, id)
		require.NoError(t, err)
		variables, err := engine.Variables(ctx, id)
		require.NoError(t, err)
		if target == unlisted {
			assert.NotNil(t, ending.Incident)
		} else {
			assert.Equal(t, "true", variables["answer"].Value)
		}
	}

	engine.Kill()
	awaitHealth(t, health, http.StatusServiceUnavailable)
	require.NoError(t, in.Process.Signal(syscall.SIGTERM))
	log, err := io.ReadAll(stderr)
	require.NoError(t, err)
	assert.Zero(t, in.status(), "%s", log)
	assert.Equal(t, 2, strings.Count(string(log), "attempt failed, retrying"), "%s", log)
	assert.Contains(t, string(log), "incident")
	assert.NotContains(t, string(log), "secret")
}

func TestConnectNamesAMistakeAndQuotesNoSecret(t *testing.T) {
	notAnEngine := httptest.NewServer(http.NotFoundHandler())
	defer notAnEngine.Close()
	origin := notAnEngine.URL
	valid := "-engine " + origin + " -allow " + origin + " "
	for _, c := range []struct {
		env, args, want string
		status          int
	}{
		{"", "-allow " + origin, "needs -engine or CAMUNDA_URL", statusUsage},
		{"", "-engine " + origin, "needs -allow", statusUsage},
		{"", valid + origin, "takes only flags", statusUsage},
		{"", valid + "-tenants ,", "the list is empty", statusUsage},
		{"", valid + "-allow " + origin + "/path?key=secret", "is more than a scheme", statusUsage},
		{"", valid + "-policy R3/P5M", "months", statusUsage},
		{"", valid + "-concurrency 0", "at least 1", statusUsage},
		{"", valid + "-bearer secret", "write -bearer ORIGIN=VARIABLE", statusUsage},
		{"", valid + "-bearer " + origin + "=secret", "empty or not set", statusUsage},
		{"V=secret", valid + "-header " + origin + "=V", "write -header ORIGIN=HEADER=VARIABLE", statusUsage},
		{"V=secret", valid + "-basic " + origin + "=V", "user:password", statusUsage},
		{"V=secret", valid + "-bearer http://127.0.0.1=V", "not an allowed origin", statusUsage},
		{"CAMUNDA_PASSWORD=secret", valid, "set both", statusUsage},
		{"CAMUNDA_USER=u CAMUNDA_PASSWORD=secret CAMUNDA_TOKEN=secret", valid, "not both", statusUsage},
		{"CAMUNDA_URL=http://u:secret@127.0.0.1", "-h", "CAMUNDA_TOKEN", 0},
		{"", valid + "-health " + notAnEngine.Listener.Addr().String(), "-health", statusFailed},
		{"CAMUNDA_TOKEN=secret", valid, "check the URL", statusFailed},
	} {
		in := invokeConnect(t, strings.Fields(c.env), strings.Fields(c.args)...)
		assert.Equal(t, c.status, in.status(), c.args)
		assert.Contains(t, in.stderr.String(), c.want)
		assert.NotContains(t, in.stderr.String(), "secret")
	}
}

package camunda_test

import (
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry/camunda"
)

func TestWhatIsNoEngineIsAnErrorAtOnce(t *testing.T) {
	for name, handler := range map[string]http.HandlerFunc{
		"page":       func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Header) },
		"other JSON": func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `[{"name":"x"}]`) },
		"redirect":   func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/login", http.StatusFound) },
		"echo": func(w http.ResponseWriter, r *http.Request) {
			http.Error(w, fmt.Sprintf(`{"message":%q}`, r.Header), http.StatusForbidden)
		},
	} {
		server := httptest.NewServer(handler)
		err := runOnce(t, subscribed(server.URL, failing().handle, camunda.WithBearerToken("hunter2")))
		server.Close()
		require.ErrorContains(t, err, server.URL, name)
		assert.ErrorContains(t, err, "check the URL", name)
		assert.NotContains(t, err.Error(), "hunter2", name)
	}

	untrusted := httptest.NewUnstartedServer(nil)
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()
	assert.ErrorContains(t, runOnce(t, subscribed(untrusted.URL, failing().handle)), "certificate")

	_, err := pollTimes(t, func(int, time.Duration) (*http.Response, error) { return nil, &net.DNSError{IsNotFound: true} })
	assert.ErrorContains(t, err, "check the URL")
}

func TestCredentialsAreSentAndNeverPrinted(t *testing.T) {
	for _, c := range []struct {
		url, header string
		options     []camunda.Option
	}{
		{" http://bob:hunter2@127.0.0.1/engine-rest/\n", "Basic Ym9iOmh1bnRlcjI=", nil},
		{nowhere, "Basic Ym9iOmh1bnRlcjI=", []camunda.Option{camunda.WithBasicAuth("bob", "hunter2")}},
		{nowhere, "Bearer hunter2", []camunda.Option{camunda.WithBearerToken("hunter2\r\n")}},
	} {
		engine := stub(func(r *http.Request) (*http.Response, error) {
			assert.Equal(t, nowhere+"/external-task/fetchAndLock", r.URL.String())
			assert.Equal(t, c.header, r.Header.Get("Authorization"))
			return respond(http.StatusUnauthorized, "")
		})
		synctest.Test(t, func(t *testing.T) {
			worker := subscribed(c.url, failing().handle, append(c.options, engine.option())...)
			err := runOnce(t, worker)
			require.ErrorContains(t, err, "credentials")
			assert.NotContains(t, fmt.Sprintf("%+v %+v %#v %+v", err, worker, worker, worker.Status()), "hunter2")
		})
	}
}

func TestBadSettingsAreErrors(t *testing.T) {
	for _, url := range []string{"", "localhost:8080", "ftp://localhost", "http://", nowhere + "?key=hunter2", "http://bob:hunter2/x@localhost", "http://bob:12/hunter2@localhost"} {
		_, err := camunda.NewWorker(url)
		require.ErrorContains(t, err, "must look like", url)
		assert.NotContains(t, err.Error(), "hunter2")
	}
	for want, option := range map[string]camunda.Option{
		"WithPolicy":              camunda.WithPolicy(nil),
		"worker id has 0 bytes":   camunda.WithWorkerID(" "),
		"nil listener":            camunda.WithListener(nil),
		"nil middleware":          camunda.WithMiddleware(nil),
		"WithTokenSource":         camunda.WithTokenSource(nil),
		"WithLogger":              camunda.WithLogger(nil),
		"concurrency is 0":        camunda.WithConcurrency(0),
		"lock duration is 30ns":   camunda.WithLockDuration(30),
		"grace period is -1s":     camunda.WithGracePeriod(-time.Second),
		"token is empty":          camunda.WithBearerToken(" "),
		"that no header can hold": camunda.WithBearerToken("a\nb"),
	} {
		_, err := camunda.NewWorker(nowhere, option)
		assert.ErrorContains(t, err, want)
	}
}

func TestBadSubscriptionsAreErrorsAndAreLogged(t *testing.T) {
	logs := new(logBook)
	handler := failing().handle
	worker := subscribed(nowhere, handler, logs.option())
	for want, err := range map[string]error{
		"already has a handler": worker.Subscribe(" t", handler),
		"has no name":           worker.Subscribe("", handler),
		"handler is nil":        worker.SubscribeAsync("u", nil),
		"needs a policy":        worker.Subscribe("u", handler, camunda.WithTopicPolicy(nil)),
		"concurrency is 0":      worker.Subscribe("u", handler, camunda.WithTopicConcurrency(0)),
		"lock duration is 1ms":  worker.Subscribe("u", handler, camunda.WithTopicLockDuration(time.Millisecond)),
		"ForTenants needs":      worker.Subscribe("u", handler, camunda.ForTenants()),
		"ForBusinessKey needs":  worker.Subscribe("u", handler, camunda.ForBusinessKey("")),
		"exclude each other":    worker.Subscribe("u", handler, camunda.ForTenants("a"), camunda.ForNoTenant()),
		"ForVariable needs":     worker.Subscribe("u", handler, camunda.ForVariable("v", []int{1})),
		"takes one value":       worker.Subscribe("u", handler, camunda.ForVariable("v", 1), camunda.ForVariable("v", 2)),
	} {
		assert.ErrorContains(t, err, want)
		assert.Contains(t, logs.String(), want)
	}
}

func TestAWorkerRunsOnceAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		worker := must(camunda.NewWorker(nowhere, new(logBook).option(), stub(func(*http.Request) (*http.Response, error) { return idle(0, time.Second) }).option()))
		assert.NotEqual(t, worker.ID(), must(camunda.NewWorker(nowhere)).ID())
		assert.ErrorContains(t, worker.Run(t.Context()), "no topics")
		require.NoError(t, worker.Subscribe("t", failing().handle))
		for range 2 {
			stop := run(t, worker)
			synctest.Wait()
			assert.ErrorContains(t, worker.Run(t.Context()), "already running")
			assert.ErrorContains(t, worker.Subscribe("u", failing().handle), "subscribe before Run")
			require.NoError(t, stop())
		}
	})
}

package e2e_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/retry/retry"
	"github.com/retry/retry/attempt"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/feign"
	"github.com/retry/retry/rules"
)

func TestTokenEndpointsFailureLeavesAPostToADurableRetry(t *testing.T) {
	for name, fail := range map[string]func(http.ResponseWriter){
		"503":   func(w http.ResponseWriter) { w.WriteHeader(http.StatusServiceUnavailable) },
		"reset": func(http.ResponseWriter) { panic(http.ErrAbortHandler) },
	} {
		for _, body := range []io.Reader{nil, strings.NewReader("pay")} {
			var tokensUp atomic.Bool
			var charges atomic.Int32
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				switch {
				case r.URL.Path == "/charges":
					charges.Add(1)
				case tokensUp.Load():
					w.Header().Set("Content-Type", "application/json")
					_, _ = io.WriteString(w, `{"access_token": "token"}`)
				default:
					fail(w)
				}
			}))
			t.Cleanup(server.Close)
			credentials := clientcredentials.Config{TokenURL: server.URL + "/token"}
			api, err := feign.New[struct {
				Charge func(context.Context, io.Reader) error `feign:"POST /charges"`
			}](server.URL, feign.WithHTTPClient(credentials.Client(t.Context())))
			require.NoError(t, err)

			var state retry.State
			step := func() retry.Decision {
				return retry.New(rules.MaxAttempts(25), backoff.None()).Step(t.Context(), &state, func(ctx context.Context) error { return api.Charge(ctx, body) })
			}
			d := step()
			assert.Equal(t, attempt.Retrying, d.Outcome, "%s: %v", name, d.Err)
			tokensUp.Store(true)
			assert.Equal(t, attempt.Succeeded, step().Outcome, name)
			assert.EqualValues(t, 1, charges.Load())
		}
	}
}

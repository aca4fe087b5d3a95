package feign_test

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry/feign"
	"github.com/retry/retry/hedge"
)

func eager() *hedge.Hedger {
	return hedge.New(hedge.WithDelay(time.Millisecond), hedge.WithExtraLoad(1))
}

func TestHedgeOvertakesAStalledRequest(t *testing.T) {
	onEachProtocol(t, func(t *testing.T, p protocol) {
		sign := func(req *http.Request, _ error) error { req.Header.Set("Signature", "signed"); return nil }
		body := noise(200_000) // so that it is read after the race
		s := serve(t, p, stall, reply(200, body))
		client := s.through(&feign.Transport{Hedge: eager(), BeforeAttempt: sign, GenerateKeys: true})
		got := do(t, client, request(t, "POST", s.URL, strings.NewReader("pay")))
		assert.True(t, got == answer{200, body}) //nolint:testifylint // a diff would be huge
		first, second := s.requests()[0], s.requests()[1]
		assert.Equal(t, first.Header, second.Header)
		assert.Equal(t, []string{"pay", "pay", "signed"}, []string{first.body, second.body, second.Header.Get("Signature")})
		<-first.Context().Done()

		value, err := declare[items](t, serve(t, p, stall, seven), feign.WithHedge(eager())).Get(t.Context(), 7)
		require.NoError(t, err)
		assert.Equal(t, item{7}, value)
	})
}

// A timed is a status and the time that it takes.
type timed struct {
	status int
	after  time.Duration
}

// racing returns a hedging client whose requests get the answers in turn, and then the last.
func racing(t *testing.T, answers ...timed) (client *http.Client, sent *atomic.Int32) {
	t.Helper()
	sent = new(atomic.Int32)
	base := roundTripper(func(req *http.Request) (*http.Response, error) {
		next := answers[min(int(sent.Add(1)), len(answers))-1]
		time.Sleep(next.after)
		body := streamOf("")
		t.Cleanup(func() { assert.EqualValues(t, 1, body.closed.Load()) })
		return &http.Response{StatusCode: next.status, Body: body, Request: req}, nil
	})
	return &http.Client{Transport: &feign.Transport{Policy: thrice, Hedge: eager(), Base: base}}, sent
}

func TestOnlyWhatIsSafeIsHedged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		text := func() io.Reader { return strings.NewReader("body") }
		for req, want := range map[*http.Request]int32{
			request(t, "GET", "http://127.0.0.1", nil):                                              2,
			request(t, "PUT", "http://127.0.0.1", text()):                                           2,
			request(t, "POST", "http://127.0.0.1", text(), "Idempotency-Key", "k"):                  2,
			request(t, "POST", "http://127.0.0.1", nil).WithContext(feign.AllowResend(t.Context())): 2,
			request(t, "POST", "http://127.0.0.1", text()):                                          1,
			request(t, "PUT", "http://127.0.0.1", streamOf("body")):                                 1,
			request(t, "GET", "http://127.0.0.1", nil, "Upgrade", "websocket"):                      1,
		} {
			client, sent := racing(t, timed{200, time.Second})
			do(t, client, req)
			assert.Equal(t, want, sent.Load(), "%s %v", req.Method, req.Header)
		}
	})
}

func TestRefusalThatTheOtherCopyMayHaveCausedIsNoAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, answers := range [][]timed{{{204, time.Minute}, {404, 0}}, {{404, time.Second}, {204, time.Minute}}} {
			client, _ := racing(t, answers...)
			assert.Equal(t, 204, do(t, client, request(t, "DELETE", "http://127.0.0.1", nil)).status)
		}

		client, _ := racing(t, timed{409, time.Second}, timed{504, time.Minute}, timed{201, 0})
		assert.Equal(t, 201, do(t, client, request(t, "POST", "http://127.0.0.1", nil, "Idempotency-Key", "k")).status)
	})
}

func TestHedgedCallEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	s := serve(t, http1, stall, func(w http.ResponseWriter, r *http.Request) { cancel(); stall(w, r) })
	_, err := declare[items](t, s, feign.WithHedge(eager())).Get(ctx, 1)
	assert.ErrorIs(t, err, context.Canceled)
}

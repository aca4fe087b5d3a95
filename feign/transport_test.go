package feign_test

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/attempt"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/feign"
	"github.com/retry/retry/listeners"
	"github.com/retry/retry/retrytest"
	"github.com/retry/retry/rules"
)

func TestZeroTransportRetries(t *testing.T) {
	s := serve(t, http1, unavailable, ok)
	client := &http.Client{Transport: &feign.Transport{}}
	assert.Equal(t, answer{200, "ok"}, do(t, client, request(t, "GET", s.URL, nil)))
	assert.Equal(t, 2, s.count())
}

func TestPolicyThatNamesErrorsRetriesWhatItNames(t *testing.T) {
	for name, tt := range map[string]struct {
		policy       *retry.Policy
		on409, on503 int
	}{
		"none named":   {thrice, 1, 3},
		"one named":    {thrice.Only(feign.StatusIn(409)), 3, 1},
		"both named":   {thrice.Only(feign.StatusIn(409).Or(feign.Transient())), 3, 3},
		"StopOn":       {thrice.StopOn(feign.StatusIn(503)), 1, 1},
		"Not narrows":  {thrice.Only(rules.Not(feign.StatusIn(500))), 1, 3},
		"Func narrows": {thrice.Only(rules.Func("any", func(attempt.Failure) bool { return true })), 1, 3},
	} {
		t.Run(name, func(t *testing.T) {
			for status, want := range map[int]int{409: tt.on409, 503: tt.on503} {
				s := serve(t, http1, reply(status, ""))
				do(t, s.client(tt.policy), request(t, "GET", s.URL, nil))
				assert.Equal(t, want, s.count(), "status %d", status)
			}
		})
	}
}

func TestRequestCarriesItsOwnPolicy(t *testing.T) {
	s := serve(t, http1, unavailable)
	ctx := feign.UsePolicy(t.Context(), retry.New(rules.MaxAttempts(5), backoff.None()))
	do(t, s.client(thrice), request(t, "GET", s.URL, nil).WithContext(ctx))
	assert.Equal(t, 5, s.count())
}

func TestGivingUpReturnsTheLastResponseWhole(t *testing.T) {
	onEachProtocol(t, func(t *testing.T, p protocol) {
		for _, size := range []int{0, 10, 64<<10 - 1, 64 << 10, 64<<10 + 1, 3 << 20} {
			body := noise(size)
			s := serve(t, p, unavailable, unavailable, reply(502, body))
			policy, events := heard(thrice.WithAttemptTimeout(time.Minute))
			got := do(t, s.client(policy), request(t, "GET", s.URL, nil))
			assert.True(t, answer{502, body} == got, "a body of %d bytes", size) //nolint:testifylint // a diff would be huge

			var status *feign.StatusError
			require.ErrorAs(t, (*events)[2].Err, &status)
			assert.Len(t, status.Body, min(size, 64<<10))
		}
	})
}

func TestErrorAfterAResponseIsReturnedAsTheError(t *testing.T) {
	s := serve(t, http2, unavailable, hangUp)
	_, err := try(s.client(thrice), request(t, "GET", s.URL, nil))
	assert.ErrorIs(t, err, retry.ErrExhausted)
	assert.Equal(t, 3, s.count())
}

func TestRulesReadTheStatusHeadersAndBody(t *testing.T) {
	s := serve(t, http1, reply(400, `{"code":"Throttled"}`, "X-Cause", "load"), reply(400, "bad"))
	throttled := rules.ErrorAs(func(e *feign.StatusError) bool {
		return e.StatusCode == http.StatusBadRequest && e.Header.Get("X-Cause") == "load" && bytes.Contains(e.Body, []byte("Throttled"))
	})
	assert.Equal(t, answer{400, "bad"}, do(t, s.client(thrice.Only(throttled)), request(t, "GET", s.URL, nil)))
	assert.Equal(t, 2, s.count())
}

func TestDiscardedResponsesFreeTheirConnection(t *testing.T) {
	s := serve(t, http1, reply(503, noise(60<<10)), reply(503, "down"), ok)
	do(t, s.client(thrice), request(t, "GET", s.URL, nil))
	assert.EqualValues(t, 1, s.conns.Load())
}

func TestDrainingIsBounded(t *testing.T) {
	endless := func(w http.ResponseWriter, _ *http.Request) {
		for chunk, err := make([]byte, 4096), error(nil); err == nil; {
			_, err = w.Write(chunk)
		}
	}
	onEachProtocol(t, func(t *testing.T, p protocol) {
		s := serve(t, p, begin(503, "never ends", endless), begin(503, "stalls", stall), ok)
		assert.Equal(t, answer{200, "ok"}, do(t, s.client(thrice), request(t, "GET", s.URL, nil)))
	})
}

func TestEachStalledBodyIsDroppedAfterAboutHalfASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api, err := feign.New[items]("http://127.0.0.1", feign.WithPolicy(thrice), feign.WithoutProtection(),
			feign.WithHTTPClient(&http.Client{Transport: roundTripper(func(*http.Request) (*http.Response, error) {
				body, _ := io.Pipe()
				return &http.Response{StatusCode: http.StatusServiceUnavailable, Body: body}, nil
			})}))
		require.NoError(t, err)
		for range 2 { // the second round finds the client idle
			traffic(50, func(int) {
				began := time.Now()
				_, err := api.Text(t.Context())
				assert.ErrorIs(t, err, retry.ErrExhausted)
				assert.InDelta(t, 3*0.45, time.Since(began).Seconds(), 3*0.051)
			})
			time.Sleep(time.Second)
		}
	})
}

func TestSlowErrorBodyIsStillReadable(t *testing.T) {
	returned := make(chan struct{})
	s := serve(t, http1, begin(404, "first ", func(w http.ResponseWriter, _ *http.Request) {
		<-returned
		_, _ = io.WriteString(w, "second")
	}))
	resp, err := s.client(thrice).Do(request(t, "GET", s.URL, nil))
	close(returned)
	require.NoError(t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	assert.Equal(t, "first second", string(body))
}

func TestErrorBodyThatIsCutOffSaysSo(t *testing.T) {
	s := serve(t, http1, begin(404, "start", hangUp))
	got, err := try(s.client(thrice), request(t, "GET", s.URL, nil))
	assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
	assert.Equal(t, answer{404, "start"}, got)
}

func TestAttemptTimeoutLastsUntilTheBodyIsClosed(t *testing.T) {
	for _, status := range []int{200, 404} {
		var attemptCtx context.Context
		s := serve(t, http1, reply(status, "body"))
		client := s.through(&feign.Transport{
			Policy:        thrice.WithAttemptTimeout(time.Hour),
			BeforeAttempt: func(req *http.Request, _ error) error { attemptCtx = req.Context(); return nil },
		})
		resp, err := client.Do(request(t, "GET", s.URL, nil))
		require.NoError(t, err)
		assert.NoError(t, attemptCtx.Err())
		require.NoError(t, resp.Body.Close())
		assert.ErrorIs(t, attemptCtx.Err(), context.Canceled)
	}
}

func TestAttemptTimeoutEndsAStall(t *testing.T) {
	onEachProtocol(t, func(t *testing.T, p protocol) {
		s := serve(t, p, stall, begin(200, "start", stall))
		policy := retry.New(rules.MaxAttempts(20), backoff.None()).WithAttemptTimeout(250 * time.Millisecond)
		got, err := try(s.client(policy), request(t, "GET", s.URL, nil))
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Equal(t, 200, got.status)
	})
}

func TestTimeoutsStillSayTheyAreTimeouts(t *testing.T) {
	s := serve(t, http1, stall)
	for _, method := range []string{"GET", "POST"} {
		_, err := try(s.client(thrice.WithAttemptTimeout(10*time.Millisecond)), request(t, method, s.URL, nil))
		var netErr net.Error
		require.ErrorAs(t, err, &netErr)
		assert.True(t, netErr.Timeout(), method)
	}
}

func TestUpgradedConnectionStaysWritable(t *testing.T) {
	s := serve(t, http1, func(w http.ResponseWriter, _ *http.Request) {
		conn, buffered, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
		_, _ = io.Copy(conn, buffered)
	})
	resp, err := s.client(thrice.WithAttemptTimeout(time.Hour)).Do(request(t, "GET", s.URL, nil, "Connection", "Upgrade", "Upgrade", "echo"))
	require.NoError(t, err)
	defer resp.Body.Close()
	conn, writable := resp.Body.(io.ReadWriter)
	require.True(t, writable)
	_, _ = io.WriteString(conn, "ping\n")
	line, err := bufio.NewReader(conn).ReadString('\n')
	require.NoError(t, err)
	assert.Equal(t, "ping\n", line)
}

func TestCancelingAWaitReturnsTheContextsError(t *testing.T) {
	s := serve(t, http1, unavailable)
	ctx, cancel := context.WithCancel(t.Context())
	policy := retry.New(rules.MaxAttempts(2), backoff.Fixed(time.Hour)).WithListener(func(context.Context, listeners.Event) { cancel() })
	_, err := try(s.client(policy), request(t, "GET", s.URL, nil).WithContext(ctx))
	assert.ErrorIs(t, err, context.Canceled)
	assert.ErrorAs(t, err, new(*feign.StatusError))
}

func TestRetryAfterIsAFloorOnTheWait(t *testing.T) {
	date := time.Date(2001, 2, 3, 4, 5, 0, 0, time.UTC) // far from this machine's clock
	due := date.Add(30 * time.Second)
	for _, value := range []string{"30", due.Format(http.TimeFormat), due.Format("Monday, 02-Jan-06 15:04:05 GMT"), due.Format(time.ANSIC)} {
		s := serve(t, http1, reply(429, "", "Retry-After", value, "Date", date.Format(http.TimeFormat)), ok)
		policy, events := heard(thrice.WithClock(retrytest.NewClock()))
		assert.Equal(t, 200, do(t, s.client(policy), request(t, "GET", s.URL, nil)).status)
		assert.InDelta(t, 33, (*events)[0].Delay.Seconds(), 3, value)
	}
}

func TestRetryAfterThatCannotBeMetReturnsAtOnce(t *testing.T) {
	for name, tt := range map[string]struct {
		retryAfter     string
		most, deadline time.Duration
		attempts       int
	}{
		"at the default maximum":    {"60", 0, time.Hour, 3},
		"above the default maximum": {"61", 0, time.Hour, 1},
		"below a raised maximum":    {"61", 2 * time.Minute, time.Hour, 3},
		"above a lowered maximum":   {"2", time.Second, time.Hour, 1},
		"too large for a number":    {"99999999999999999999999", 0, time.Hour, 1},
	} {
		t.Run(name, func(t *testing.T) {
			s := serve(t, http1, reply(503, "later", "Retry-After", tt.retryAfter))
			ctx, cancel := context.WithTimeout(t.Context(), tt.deadline)
			defer cancel()
			client := s.through(&feign.Transport{Policy: thrice.WithClock(retrytest.NewClock()), MaxRetryAfter: tt.most})
			assert.Equal(t, answer{503, "later"}, do(t, client, request(t, "GET", s.URL, nil).WithContext(ctx)))
			assert.Equal(t, tt.attempts, s.count())
		})
	}
}

func TestErrorsAndLogsHoldNoSecrets(t *testing.T) {
	s := serve(t, http1, raw("HTTP/1.1 503 SECRET\r\nConnection: close\r\nContent-Length: 6\r\n\r\nSECRET"), hangUp)
	var log bytes.Buffer
	transport := &feign.Transport{Policy: thrice.WithListener(listeners.Log(slog.New(slog.NewJSONHandler(&log, nil))))}
	url := strings.Replace(s.URL, "://", "://SECRET:SECRET@", 1) + "/path?key=SECRET#SECRET"
	_, err := transport.RoundTrip(request(t, "PUT", url, strings.NewReader("SECRET"))) //nolint:bodyclose // there is no response
	require.Error(t, err)
	assert.Contains(t, log.String(), "PUT "+s.URL+"/path: 503 Service Unavailable")
	assert.NotContains(t, fmt.Sprintf("%+v %s", err, &log), "SECRET")
}

func TestCloseIdleConnectionsReachesTheBase(t *testing.T) {
	s := serve(t, http1, ok)
	client := s.client(thrice)
	do(t, client, request(t, "GET", s.URL, nil))
	client.CloseIdleConnections()
	do(t, client, request(t, "GET", s.URL, nil))
	assert.EqualValues(t, 2, s.conns.Load())
}

func TestBaseThatBreaksItsContractGivesAnError(t *testing.T) {
	base := roundTripper(func(*http.Request) (*http.Response, error) { return nil, nil })
	_, err := try(&http.Client{Transport: &feign.Transport{Base: base}}, request(t, "GET", "http://127.0.0.1", nil))
	assert.ErrorContains(t, err, "neither a response nor an error")
}

func TestRejectedErrorIsTheBasesOwn(t *testing.T) {
	own := errors.New("own")
	transport := &feign.Transport{Base: roundTripper(func(*http.Request) (*http.Response, error) { return nil, own })}
	_, err := transport.RoundTrip(request(t, "GET", "http://127.0.0.1", nil)) //nolint:bodyclose // there is no response
	assert.Same(t, own, err)
}

func TestASuccessAllocatesOnlyToTraceAKey(t *testing.T) {
	resp := &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}
	base := roundTripper(func(*http.Request) (*http.Response, error) { return resp, nil })
	for req, want := range map[*http.Request]int{
		request(t, "GET", "http://127.0.0.1", nil):                                              0,
		request(t, "PUT", "http://127.0.0.1", bytes.NewReader(make([]byte, 8<<20))):             0,
		request(t, "POST", "http://127.0.0.1", strings.NewReader("{}"), "Idempotency-Key", "k"): 4,
	} {
		for _, transport := range []*feign.Transport{{Base: base}, {Base: base, Policy: thrice}} {
			assert.Equal(t, want, int(testing.AllocsPerRun(100, func() { _, _ = transport.RoundTrip(req) })), req.Method) //nolint:bodyclose // it is http.NoBody
		}
	}
}

package feign_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/attempt"
	"github.com/retry/retry/feign"
	"github.com/retry/retry/rules"
)

// callsUnder returns how often an outer policy makes a call that always fails.
func callsUnder(t *testing.T, call func() error) (calls int, err error) {
	t.Helper()
	err = thrice.Do(t.Context(), func(context.Context) error { calls++; return call() })
	require.Error(t, err)
	return calls, err
}

func TestOuterPolicyDoesNotRepeatAPostWhoseAnswerIsLost(t *testing.T) {
	toReceipt := reply(303, "", "Location", "/receipt")
	onEachProtocol(t, func(t *testing.T, p protocol) {
		for name, script := range map[string][]http.HandlerFunc{
			"cut off":                  {begin(200, "start", hangUp)},
			"a failure, cut off":       {begin(500, "start", hangUp)},
			"cut off after a redirect": {toReceipt, begin(200, "start", hangUp)},
			"a loop of GETs":           {toReceipt},
			"a loop of POSTs":          {reply(307, "", "Location", "/again")},
			"a bad Location":           {reply(303, "", "Location", "/%zz?key=SECRET")},
		} {
			for _, keys := range []bool{false, true} {
				s := serve(t, p, script...)
				client := s.through(&feign.Transport{Policy: thrice, GenerateKeys: keys})
				calls, err := callsUnder(t, func() error {
					_, err := try(client, request(t, "POST", s.URL, strings.NewReader("pay")))
					return err
				})
				assert.Equal(t, 1, calls, name)
				assert.ErrorIs(t, err, feign.ErrUnsafeToResend, name)
				assert.NotContains(t, err.Error(), "SECRET")
			}
		}
	})
}

func TestOuterPolicyDoesNotRepeatAPostWhoseAnswerTimesOut(t *testing.T) {
	onEachProtocol(t, func(t *testing.T, p protocol) {
		s := serve(t, p, begin(200, "start", stall))
		byClient := s.client(thrice)
		byClient.Timeout = 300 * time.Millisecond
		for _, client := range []*http.Client{byClient, s.client(thrice.WithAttemptTimeout(300 * time.Millisecond))} {
			before := s.count()
			_, err := callsUnder(t, func() error {
				_, err := try(client, request(t, "POST", s.URL, strings.NewReader("pay")))
				return err
			})
			assert.LessOrEqual(t, s.count()-before, 1)
			assert.True(t, transient(err), "it is still a timeout: %v", err)
		}
	})
}

func TestStreamOfADeclaredPostIsNotRepeatedEither(t *testing.T) {
	api := declare[struct {
		Chat func(context.Context) (io.ReadCloser, error) `feign:"POST /"`
	}](t, serve(t, http1, begin(200, "start", hangUp)))
	body, err := api.Chat(t.Context())
	require.NoError(t, err)
	defer body.Close()
	_, err = io.ReadAll(body)
	assert.True(t, retry.IsPermanent(err))
	assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
}

func TestOuterPolicyRepeatsWhatIsSafeWhenItsAnswerIsLost(t *testing.T) {
	for _, handler := range []http.HandlerFunc{begin(200, "start", hangUp), reply(307, "", "Location", "/again")} {
		s := serve(t, http1, handler)
		for _, req := range []*http.Request{request(t, "GET", s.URL, nil), request(t, "POST", s.URL, nil, "Idempotency-Key", "k")} {
			calls, _ := callsUnder(t, func() error { _, err := try(s.client(thrice), req); return err })
			assert.Equal(t, 3, calls, req.Method)
		}
	}
}

func TestPostThatMiddlewareRefusesIsNotPermanent(t *testing.T) {
	s, tokens := serve(t, http1, ok), serve(t, http1, hangUp)
	fetchToken := func(ctx context.Context, client *http.Client) error {
		_, err := try(client, request(t, "POST", tokens.URL, nil).WithContext(ctx))
		return fmt.Errorf("fetching a token: %w", err)
	}
	for name, refuse := range map[string]func(*http.Request) error{
		"at once":               func(*http.Request) error { return errors.New("the breaker is open") },
		"after its own call":    func(*http.Request) error { return fetchToken(t.Context(), tokens.Client()) },
		"after a call by feign": func(*http.Request) error { return fetchToken(t.Context(), tokens.client(thrice)) },
		"under our trace":       func(req *http.Request) error { return fetchToken(req.Context(), tokens.client(thrice)) },
		"with a timeout":        func(*http.Request) error { return context.DeadlineExceeded },
	} {
		base := roundTripper(func(req *http.Request) (*http.Response, error) { return nil, refuse(req) })
		for _, body := range []io.Reader{strings.NewReader("pay"), streamOf("pay")} {
			_, err := try(&http.Client{Transport: &feign.Transport{Policy: thrice, Base: base}}, request(t, "POST", s.URL, body))
			require.Error(t, err)
			assert.False(t, retry.IsPermanent(err), "%s, %T: %v", name, body, err)
			assert.NotErrorIs(t, err, feign.ErrUnsafeToResend, "%s, %T", name, body)
		}
	}
}

func TestPostThatMiddlewareSentOutOfSightIsPermanent(t *testing.T) {
	for name, open := range map[string]func(*http.Request) io.Reader{
		"Body":    func(req *http.Request) io.Reader { return req.Body },
		"GetBody": func(req *http.Request) io.Reader { body, _ := req.GetBody(); return body },
		"no body": nil,
	} {
		for _, failure := range []error{errors.New("it went badly"), &url.Error{Op: "Post", URL: "http://gateway/", Err: io.EOF}} {
			s := serve(t, http1, unavailable)
			client := &http.Client{Transport: &feign.Transport{Policy: anything, Base: roundTripper(func(req *http.Request) (*http.Response, error) {
				var body io.Reader
				if open != nil {
					body = open(req)
				}
				do(t, s.Client(), request(t, "POST", s.URL, body))
				return nil, failure
			})}}
			var body io.Reader
			if open != nil {
				body = strings.NewReader("pay")
			}
			_, err := callsUnder(t, func() error { _, err := try(client, request(t, "POST", s.URL, body)); return err })
			assert.True(t, retry.IsPermanent(err), "%s: %v", name, err)
			assert.Equal(t, 1, s.count(), "%s: %v", name, err)
		}
	}
}

func TestRefusalWithoutABodyIsTrustedOnceTheBaseHasAlwaysReported(t *testing.T) {
	s := serve(t, http1, ok)
	client := &http.Client{Transport: &feign.Transport{Base: roundTripper(func(req *http.Request) (*http.Response, error) {
		switch req.URL.Path {
		case "/refused":
			return nil, errors.New("the breaker is open")
		case "/hidden":
			req = req.WithContext(t.Context())
		}
		return s.Client().Transport.RoundTrip(req)
	})}}
	refusalIsPermanent := func() bool {
		_, err := try(client, request(t, "POST", s.URL+"/refused", nil))
		require.Error(t, err)
		return retry.IsPermanent(err)
	}
	assert.True(t, refusalIsPermanent(), "nothing is known of the base")
	for range 2 {
		do(t, client, request(t, "POST", s.URL, nil))
		assert.False(t, refusalIsPermanent())
	}
	do(t, client, request(t, "POST", s.URL+"/hidden", nil))
	do(t, client, request(t, "POST", s.URL, nil))
	assert.True(t, refusalIsPermanent(), "it has once sent out of sight")
}

func TestPostThatARegisteredProtocolFailsIsPermanent(t *testing.T) {
	base := &http.Transport{}
	base.RegisterProtocol("quic", erring(errors.New("H3_INTERNAL_ERROR")))
	_, err := try(&http.Client{Transport: &feign.Transport{Base: base}}, request(t, "POST", "quic://127.0.0.1", nil))
	assert.True(t, retry.IsPermanent(err))
}

func TestPostThatNetHTTPFindsInvalidIsNotPermanent(t *testing.T) {
	s := serve(t, http1, ok)
	for _, base := range []http.RoundTripper{s.Client().Transport, cloning(s.Client().Transport)} {
		for _, req := range []*http.Request{
			request(t, "POST", s.URL, nil, "Name", "a\nb"), request(t, "POST", "ftp://127.0.0.1", nil), request(t, "POST", "http:///path", nil),
		} {
			_, err := try(&http.Client{Transport: &feign.Transport{Base: base}}, req)
			require.Error(t, err)
			assert.False(t, retry.IsPermanent(err), "%v", err)
		}
	}
}

func TestBodyThatProvedNothingWasSentCannotBeSentLate(t *testing.T) {
	var late io.Reader
	base := roundTripper(func(req *http.Request) (*http.Response, error) { late = req.Body; return nil, errors.New("refused") })
	_, err := try(&http.Client{Transport: &feign.Transport{Base: base}}, request(t, "POST", "http://127.0.0.1", strings.NewReader("pay")))
	assert.False(t, retry.IsPermanent(err))
	_, err = io.ReadAll(late)
	assert.ErrorIs(t, err, http.ErrBodyReadAfterClose)
}

func TestInterceptorsOwnPostDoesNotMakeTheCallPermanent(t *testing.T) {
	s, errToken := serve(t, http1, seven), errors.New("no token")
	tokens := declare[items](t, serve(t, http1, unavailable, seven, unavailable))
	api := declare[items](t, s, feign.WithInterceptor(func(req *http.Request, _ error) error {
		if _, err := tokens.Create(req.Context(), item{}); err != nil {
			return fmt.Errorf("%w: %w", errToken, err)
		}
		return nil
	}))
	_, err := api.Create(t.Context(), item{})
	require.NoError(t, err)

	_, err = api.Create(t.Context(), item{})
	assert.ErrorIs(t, err, errToken)
	assert.ErrorAs(t, err, new(*feign.StatusError))
	assert.False(t, retry.IsPermanent(err))
	assert.NotContains(t, err.Error(), "not safe")
	assert.Equal(t, 1, s.count())

	refuse := feign.WithInterceptor(func(*http.Request, error) error { return retry.Permanent(errToken) })
	_, err = declare[items](t, s, refuse).Create(t.Context(), item{})
	assert.True(t, retry.IsPermanent(err), "the interceptor's own word")
}

func TestConflictWithAnEarlierAttemptIsTransient(t *testing.T) {
	conflict := reply(409, "conflict")
	for name, tt := range map[string]struct {
		script     []http.HandlerFunc
		method     string
		attempts   int
		status     int
		inProgress bool
	}{
		"it finishes":          {[]http.HandlerFunc{hangUp, conflict, ok}, "POST", 3, 200, false},
		"it does not":          {[]http.HandlerFunc{hangUp, conflict}, "POST", 3, 0, true},
		"of an earlier call":   {[]http.HandlerFunc{reply(409, `{"code":"Idempotency_key_in_use"}`), conflict}, "POST", 3, 0, true},
		"it asks for a wait":   {[]http.HandlerFunc{reply(409, "", "Retry-After", "0"), ok}, "POST", 2, 200, false},
		"nothing came before":  {[]http.HandlerFunc{conflict}, "POST", 1, 409, false},
		"nothing was applied":  {[]http.HandlerFunc{reply(429, ""), conflict}, "POST", 2, 409, false},
		"the key is not at it": {[]http.HandlerFunc{hangUp, conflict}, "PUT", 2, 409, false},
	} {
		s := serve(t, http1, tt.script...)
		got, err := try(s.client(thrice), request(t, tt.method, s.URL, nil, "Idempotency-Key", "k"))
		assert.Equal(t, tt.status, got.status, name)
		assert.Equal(t, tt.attempts, s.count(), name)
		assert.Equal(t, tt.inProgress, errors.Is(err, feign.ErrInProgress), name)
		assert.Equal(t, tt.inProgress, err != nil && transient(err), name)
		assert.False(t, retry.IsPermanent(err), "the caller has the key")
	}

	_, err := declare[items](t, serve(t, http1, hangUp, conflict), feign.WithGeneratedKeys()).Create(t.Context(), item{})
	assert.ErrorIs(t, err, feign.ErrInProgress)
	assert.True(t, retry.IsPermanent(err), "a new call would have a new key")
}

func TestConflictWithAResendByNetHTTPIsTransient(t *testing.T) {
	s := serve(t, http1, seven, hangUp, reply(409, "conflict"), seven)
	api := declare[items](t, s, feign.WithGeneratedKeys())
	for range 2 { // net/http resends only on a connection that it has used
		_, err := api.Create(t.Context(), item{})
		require.NoError(t, err)
	}
}

func TestPlainTransportSeesAResendByNetHTTP(t *testing.T) {
	for _, middleware := range []bool{false, true} {
		s := serve(t, http1, ok, hangUp, reply(409, "conflict"), ok)
		transport := &feign.Transport{Policy: thrice, Base: s.Client().Transport}
		if middleware {
			transport.Base = cloning(transport.Base)
		}
		for range 2 {
			got := do(t, &http.Client{Transport: transport}, request(t, "POST", s.URL, strings.NewReader("pay"), "Idempotency-Key", "k"))
			assert.Equal(t, 200, got.status, "middleware: %t", middleware)
		}
	}
}

func TestConflictOfAPostWithoutAKeyIsAPlainRefusal(t *testing.T) {
	s := serve(t, http1, reply(409, "send an idempotency key", "Retry-After", "0"))
	assert.Equal(t, 409, do(t, s.client(thrice), request(t, "POST", s.URL, nil)).status)
}

func TestConflictAfterARedirectToAGetIsTransient(t *testing.T) {
	s := serve(t, http1, reply(303, "", "Location", "/receipt"), reply(429, ""), reply(409, "conflict"), ok)
	client := &http.Client{Transport: &feign.Transport{Policy: thrice, Base: roundTripper(s.Client().Do)}}
	assert.Equal(t, 200, do(t, client, request(t, "POST", s.URL, nil, "Idempotency-Key", "k")).status)
}

func TestConflictAfterARedirectIsAPlainRefusal(t *testing.T) {
	s := serve(t, http1, reply(307, "", "Location", "/moved"), reply(409, "conflict"))
	_, err := declare[items](t, s, feign.WithGeneratedKeys()).Create(t.Context(), item{})
	require.ErrorAs(t, err, new(*feign.StatusError))
	assert.NotErrorIs(t, err, feign.ErrInProgress)
}

func TestRefusalOfAResendByNetHTTPSaysNothingOfTheFirstSend(t *testing.T) {
	api := declare[items](t, serve(t, http1, seven, hangUp, reply(429, "")), feign.WithGeneratedKeys())
	_, err := api.Create(t.Context(), item{})
	require.NoError(t, err)
	_, err = api.Create(t.Context(), item{})
	assert.True(t, retry.IsPermanent(err), "a new call would have a new key: %v", err)
}

func TestBeingTurnedAwayDoesNotHideAnEarlierAttempt(t *testing.T) {
	type rawPoster struct {
		Post func(context.Context) (*http.Response, error) `feign:"POST /" header:"Idempotency-Key: k"`
	}
	for _, status := range []int{401, 429} {
		s := serve(t, http1, hangUp, reply(status, "not now"))
		_, generated := try(s.through(&feign.Transport{Policy: thrice, GenerateKeys: true}), request(t, "POST", s.URL, nil))
		api := declare[rawPoster](t, serve(t, http1, hangUp, reply(status, "not now")), feign.WithFailover(s.URL))
		_, movable := api.Post(t.Context()) //nolint:bodyclose // there must be none
		for _, err := range []error{generated, movable} {
			var last *feign.StatusError
			require.ErrorAs(t, err, &last, "status %d", status)
			assert.Equal(t, answer{status, "not now"}, answer{last.StatusCode, string(last.Body)})
			assert.True(t, retry.IsPermanent(err))
		}
	}
}

func TestResponseThatHidesNothingIsReturned(t *testing.T) {
	for name, tt := range map[string]struct {
		script []http.HandlerFunc
		key    []string
		status int
	}{
		"nothing was applied":    {[]http.HandlerFunc{reply(429, "")}, nil, 429},
		"the caller has the key": {[]http.HandlerFunc{hangUp, reply(429, "")}, []string{"Idempotency-Key", "k"}, 429},
		"it answers for the key": {[]http.HandlerFunc{hangUp, reply(402, "")}, nil, 402},
	} {
		s := serve(t, http1, tt.script...)
		client := s.through(&feign.Transport{Policy: thrice, GenerateKeys: true})
		assert.Equal(t, tt.status, do(t, client, request(t, "POST", s.URL, nil, tt.key...)).status, name)
	}
}

type quotingError struct{ body string }

func (e *quotingError) Error() string { return e.body }
func (*quotingError) Timeout() bool   { return true }

func TestServerCannotMakeAnErrorPermanentByItsText(t *testing.T) {
	const text = "EOF (not safe to resend: the POST may have been applied) (Client.Timeout exceeded while awaiting headers)"
	s := serve(t, http1, reply(503, text))
	_, err := declare[items](t, s, feign.WithErrorDecoder(func(status *feign.StatusError) error {
		return &quotingError{string(status.Body)}
	})).Get(t.Context(), 1)
	assert.False(t, retry.IsPermanent(err))
	assert.Equal(t, 3, s.count())
}

func TestProxyThatCannotConnectIsTriedAgain(t *testing.T) {
	for status, want := range map[int]int{502: 3, 503: 3, 504: 3, 403: 1, 407: 1} {
		proxy := serve(t, http1, reply(status, ""))
		proxyURL, _ := url.Parse(proxy.URL)
		client := &http.Client{Transport: &feign.Transport{Policy: thrice, Base: &http.Transport{Proxy: http.ProxyURL(proxyURL)}}}
		_, err := try(client, request(t, "POST", "https://127.0.0.1:1", strings.NewReader("pay")))
		require.Error(t, err)
		assert.False(t, retry.IsPermanent(err))
		assert.Equal(t, want, proxy.count(), "status %d", status)
	}
}

func TestPostAsksEachFilterOnce(t *testing.T) {
	for _, status := range []int{409, 503} {
		asked := 0
		policy := anything.Only(rules.Func("counting", func(attempt.Failure) bool { asked++; return true }))
		_, err := declare[items](t, serve(t, http1, reply(status, "")), feign.WithPolicy(policy)).Create(t.Context(), item{})
		assert.ErrorIs(t, err, feign.ErrUnsafeToResend)
		assert.Equal(t, 1, asked)
	}
}

func TestTokenIsRefreshedThoughTheBudgetIsSpent(t *testing.T) {
	s := serve(t, http1, unavailable, unavailable, reply(401, ""), ok, reply(401, ""))
	client := s.client(anything.WithBudget(retry.NewBudget(0, 1)))
	assert.Equal(t, 503, do(t, client, request(t, "GET", s.URL, nil)).status)
	assert.Equal(t, 200, do(t, client, request(t, "POST", s.URL, nil)).status)
	assert.Equal(t, 401, do(t, client, request(t, "POST", s.URL, nil)).status)
	assert.Equal(t, 6, s.count(), "only a call's first 401 is free")
}

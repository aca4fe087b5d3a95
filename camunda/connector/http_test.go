package connector_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/camunda"
	"github.com/retry/retry/camunda/connector"
	"github.com/retry/retry/feign"
	"github.com/retry/retry/internal/errtext"
	"github.com/retry/retry/internal/h2test"
	"github.com/retry/retry/internal/soak"
	"github.com/retry/retry/internal/testenv"
)

// A service gives its answers in turn, and then the last one for ever.
type service struct {
	*httptest.Server
	mu    sync.Mutex
	calls []call
}

type call struct {
	line, body string
	header     http.Header
	at         time.Time
}

func newService(t *testing.T, answers ...http.HandlerFunc) *service {
	t.Helper()
	s := &service{}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		s.mu.Lock()
		s.calls = append(s.calls, call{r.Method + " " + r.RequestURI, string(body), r.Header, time.Now()})
		next := answers[min(len(s.calls), len(answers))-1]
		s.mu.Unlock()
		next(w, r)
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *service) seen() []call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.calls)
}

// answer sets headers from lines such as "Name: value".
func answer(status int, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for _, header := range headers {
			name, value, _ := strings.Cut(header, ": ")
			w.Header().Add(name, value)
		}
		w.WriteHeader(status)
		_, _ = w.Write([]byte(body))
	}
}

func abort(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func hang(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

// invoke runs the HTTP connector once, without an engine.
func invoke(ctx context.Context, method, url string, more camunda.Variables, options ...connector.HTTPOption) (camunda.Variables, error) {
	inputs := camunda.Variables{"method": method, "url": url}
	maps.Copy(inputs, more)
	task := must(camunda.NewTask(inputs))
	task.ID = "task-1"
	return must(connector.HTTPHandler(options...))(ctx, task)
}

func (s *service) invoke(t *testing.T, method string, more camunda.Variables, options ...connector.HTTPOption) (camunda.Variables, error) {
	t.Helper()
	return invoke(t.Context(), method, s.URL, more, append(options, connector.AllowOrigins(s.URL))...)
}

func output[T any](variables camunda.Variables, name string) T {
	return must(camunda.Var[T](must(camunda.NewTask(variables)), name))
}

func TestWhatBecomesOfEachAnswer(t *testing.T) {
	const result, retried, incident, unsafe = "result", "retried", "incident", "unsafe"
	cutOff := answer(200, "start", "Content-Length: 100")
	for i, tt := range []struct {
		answer    http.HandlerFunc
		get, post string
	}{
		{answer(200, ""), result, result},
		{answer(304, ""), result, result},
		{answer(401, ""), result, result},
		{answer(404, ""), result, result},
		{answer(501, ""), result, result},
		{answer(408, ""), retried, unsafe},
		{answer(429, ""), retried, retried},
		{answer(500, ""), retried, unsafe},
		{answer(522, ""), retried, unsafe},
		{answer(409, "the name is taken"), result, result},
		{answer(503, "", "Retry-After: 86400"), retried, unsafe},
		{answer(429, "", "Retry-After: 86401"), incident, incident},
		{abort, retried, unsafe},
		{cutOff, retried, unsafe},
		{answer(200, strings.Repeat("x", 1001)), incident, unsafe},
		{answer(307, "", "Location: /again"), incident, unsafe},
	} {
		s := newService(t, tt.answer)
		fate := func(method string, more camunda.Variables) string {
			switch _, err := s.invoke(t, method, more, connector.WithMaxResponseSize(1000), connector.WithHTTPClient(s.Client())); {
			case err == nil:
				return result
			case !retry.IsPermanent(err):
				return retried
			case errors.Is(err, feign.ErrUnsafeToResend):
				return unsafe
			}
			return incident
		}
		assert.Equal(t, tt.get, fate("get", nil), "case %d", i)
		assert.Equal(t, tt.post, fate("post", nil), "case %d", i)
		assert.Equal(t, tt.get, fate("post", camunda.Variables{"useIdempotencyKey": "true"}), "case %d", i)
	}
}

func TestAnswerThatHidesAnEarlierAttemptIsNoResult(t *testing.T) {
	for _, tt := range []struct {
		attempt, status int
		body            string
	}{{2, 409, "conflict"}, {1, 409, "A request is outstanding for this Idempotency-Key"}, {2, 401, "the token has expired"}} {
		s := newService(t, answer(tt.status, tt.body))
		task := must(camunda.NewTask(camunda.Variables{"method": "POST", "url": s.URL, "useIdempotencyKey": true}))
		task.ID, task.Attempt = "task-1", tt.attempt
		_, err := must(connector.HTTPHandler(connector.AllowOrigins(s.URL)))(t.Context(), task)
		assert.ErrorIs(t, err, feign.ErrInProgress)
		assert.False(t, retry.IsPermanent(err))
	}
}

func TestConflictWithAResendByNetHTTPIsNoResult(t *testing.T) {
	s := newService(t, answer(200, ""), abort, answer(409, "conflict"))
	must(s.invoke(t, "GET", nil)) // net/http resends only on a connection that it has used
	_, err := s.invoke(t, "POST", camunda.Variables{"useIdempotencyKey": true})
	assert.ErrorIs(t, err, feign.ErrInProgress)
}

func TestAdviceForAKeyedRequestSaysThatKeysExpire(t *testing.T) {
	for _, handler := range []http.HandlerFunc{answer(503, ""), answer(503, "", "Retry-After: 90000"), abort} {
		_, err := newService(t, handler).invoke(t, "POST", camunda.Variables{"useIdempotencyKey": true})
		require.ErrorContains(t, err, "only while the service remembers its idempotency key")
		assert.NotContains(t, err.Error(), "safe to retry")
	}
	_, err := newService(t, abort).invoke(t, "GET", nil)
	assert.ErrorContains(t, err, "it is safe to retry this task")
}

func TestPostOverHTTP2IsResentOnlyIfTheServerDidNotTakeIt(t *testing.T) {
	for ending, resent := range map[h2test.Ending]bool{h2test.ProtocolError: false, h2test.Refused: true, h2test.GoAway: true} {
		for _, inputs := range []camunda.Variables{nil, {"payload": "pay"}} {
			s := h2test.Start(t, ending, h2test.OK)
			_, err := invoke(t.Context(), "POST", s.URL, inputs, connector.AllowOrigins(s.URL), connector.WithHTTPClient(s.Client()))
			assert.Equal(t, resent, err == nil)
			assert.Equal(t, resent, s.Requests.Load() > 1)
			assert.Equal(t, !resent, errors.Is(err, feign.ErrUnsafeToResend))
		}
	}
}

type refusing struct{ err error }

func (r refusing) RoundTrip(*http.Request) (*http.Response, error) { return nil, r.err }

func TestRequestThatNeverLeftIsForThePolicyToJudge(t *testing.T) {
	s, tokens := newService(t, answer(200, "")), newService(t, abort)
	_, lostToken := tokens.invoke(t, "POST", nil)
	require.True(t, retry.IsPermanent(lostToken))
	for _, option := range []connector.HTTPOption{
		connector.WithHTTPClient(&http.Client{Transport: refusing{errors.New("no token")}}),
		connector.WithCredentials(s.URL, func(*http.Request) error { return lostToken }),
	} {
		for _, method := range []string{"GET", "POST"} {
			var inputs camunda.Variables
			if method == "POST" {
				inputs = camunda.Variables{"payload": "pay"}
			}
			_, err := s.invoke(t, method, inputs, option)
			require.Error(t, err)
			assert.False(t, retry.IsPermanent(err), "%v", err)
		}
	}
}

func TestPostWithoutABodyIsRetriedOnlyOnProofThatItNeverLeft(t *testing.T) {
	s, errToken := newService(t, answer(200, "")), errors.New("no token")
	for transport, proven := range map[http.RoundTripper]bool{
		refusing{errToken}: false,
		&feign.Transport{BeforeAttempt: func(*http.Request, error) error { return errToken }}: true,
	} {
		_, err := s.invoke(t, "POST", nil, connector.WithHTTPClient(&http.Client{Transport: transport}))
		require.ErrorIs(t, err, errToken)
		assert.Equal(t, !proven, retry.IsPermanent(err), "%T", transport)
	}
}

func TestTransientStatusCarriesItsHintAndBody(t *testing.T) {
	s := newService(t, answer(503, "busy", "Retry-After: 120"))
	_, err := s.invoke(t, "GET", nil, connector.WithHTTPClient(&http.Client{Transport: &feign.Transport{MaxRetryAfter: time.Hour}}))
	assert.Equal(t, 2*time.Minute, retry.Hint(err))
	var status *feign.StatusError
	require.ErrorAs(t, err, &status)
	assert.Equal(t, "busy", string(status.Body))
	assert.Len(t, s.seen(), 1, "only the engine retries")
}

func TestFailuresBeforeAnythingIsSent(t *testing.T) {
	closed := newService(t, abort)
	closed.URL = testenv.ClosedURL(t)
	_, err := closed.invoke(t, "POST", nil)
	require.Error(t, err)
	assert.False(t, retry.IsPermanent(err), "a refused connection")

	unknownHost := &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
		return nil, &net.DNSError{Err: "no such host", IsNotFound: true}
	}}
	_, err = closed.invoke(t, "POST", nil, connector.WithHTTPClient(&http.Client{Transport: unknownHost}))
	assert.True(t, retry.IsPermanent(err), "an unknown host")
	assert.NotErrorIs(t, err, feign.ErrUnsafeToResend)

	untrusted := httptest.NewUnstartedServer(nil)
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()
	_, err = invoke(t.Context(), "GET", untrusted.URL, nil, connector.AllowOrigins(untrusted.URL))
	assert.True(t, retry.IsPermanent(err), "an untrusted certificate")
}

func TestTimeoutIsRetriedIfSafe(t *testing.T) {
	_, err := newService(t, hang).invoke(t, "GET", nil, connector.WithTimeout(10*time.Millisecond))
	assert.ErrorIs(t, err, context.DeadlineExceeded)
	assert.False(t, retry.IsPermanent(err))
}

func TestRequestIsBuiltFromTheInputs(t *testing.T) {
	s := newService(t, answer(200, ""))
	_, err := invoke(t.Context(), " put\n", "\n "+s.URL+"/a b?q=é x&r=%26 ", camunda.Variables{
		"payload":           "text",
		"useIdempotencyKey": true,
		"headers": map[string]any{
			" content-type ": " text/csv\n", "X-Number": 7, "X-List": []string{"a", "b"}, "X-Null": nil, "Accept-Encoding": "br", //nolint:gocritic // the spaces are the case
		},
	}, connector.AllowOrigins(" "+strings.ToUpper(s.URL)+"/"))
	require.NoError(t, err)
	got := s.seen()[0]
	assert.Equal(t, "PUT /a%20b?q=%C3%A9%20x&r=%26", got.line)
	assert.Equal(t, "text", got.body)
	delete(got.header, "User-Agent")
	assert.Equal(t, http.Header{
		"Content-Type": {"text/csv"}, "Content-Length": {"4"}, "X-Number": {"7"}, "X-List": {"a", "b"},
		"Accept-Encoding": {"gzip"}, "Idempotency-Key": {"task-1"},
	}, got.header)
}

func TestPayloadOfEachType(t *testing.T) {
	for want, payload := range map[string]any{
		" text":                "text",
		" \x00\xff":            []byte{0, 0xff},
		"image/png PNG":        camunda.File{Name: "f", MIMEType: "image/png", Content: []byte("PNG")},
		"application/xml <a/>": camunda.XML("<a/>"),
		"application/json [1]": json.RawMessage("[1]"),
		"application/json [2]": camunda.Object{TypeName: "java.util.ArrayList", Value: []int{2}},
		`application/json {"id":9007199254740993}`: map[string]int64{"id": 9007199254740993},
	} {
		s := newService(t, answer(200, ""))
		must(s.invoke(t, "POST", camunda.Variables{"payload": payload}))
		assert.Equal(t, want, s.seen()[0].header.Get("Content-Type")+" "+s.seen()[0].body)
	}
}

func TestBadInputIsAnIncidentWithNothingSent(t *testing.T) {
	s := newService(t, answer(200, ""))
	for want, inputs := range map[string]camunda.Variables{
		`"url": it must start with http`:       {"url": "file:///SECRET"},
		`"url": it is null`:                    {"url": nil},
		`"url": it holds a user name`:          {"url": strings.Replace(s.URL, "://", "://me:SECRET@", 1)},
		`"method": "trace" is none of GET`:     {"method": "trace"},
		`"payload": a GET has none`:            {"payload": "text"},
		`"headers": "a b" is not a header's`:   {"headers": map[string]string{"a b": "SECRET"}},
		`"headers": the value of A holds a li`: {"headers": map[string]string{"a": "SECRET\r\nB: 1"}},
		`"headers": the value of A is not`:     {"headers": map[string]any{"a": map[string]int{}}},
		`"headers": a Host could reach`:        {"headers": map[string]string{"host": "other.invalid"}},
		`"useIdempotencyKey": "yes" is neith`:  {"useIdempotencyKey": "yes"},
		`"request-config": it is not support`:  {"request-config": map[string]string{"throw-http-error": "TRUE"}},
	} {
		_, err := s.invoke(t, "GET", inputs)
		require.ErrorContains(t, err, "input parameter "+want)
		assert.True(t, retry.IsPermanent(err))
		assert.NotContains(t, err.Error(), "SECRET")
	}
	assert.Empty(t, s.seen())
}

func TestResponseIsTextWhereItCanBe(t *testing.T) {
	for _, tt := range []struct {
		body, contentType string
		want              any
	}{
		{"", "text/plain", ""},
		{"\uFEFFé", "text/plain", "é"},
		{"\xe9", "text/plain; charset=iso-8859-1", "é"},
		{"\x89PNG", "image/png", []byte("\x89PNG")},
	} {
		got := must(newService(t, answer(200, tt.body, "Content-Type: "+tt.contentType)).invoke(t, "GET", nil))
		assert.Equal(t, tt.want, output[any](got, "response"))
	}
}

func TestOnlyAllowedOriginsAreCalled(t *testing.T) {
	other := newService(t, answer(200, ""))
	s := newService(t, answer(302, "", "Location: "+other.URL+"/?key=SECRET"))
	for _, url := range []string{other.URL, strings.Replace(s.URL, "http:", "https:", 1), s.URL} {
		_, err := invoke(t.Context(), "GET", url, nil, connector.AllowOrigins(s.URL))
		require.ErrorContains(t, err, "is not allowed")
		assert.True(t, retry.IsPermanent(err))
		assert.NotContains(t, errtext.Details(err)+err.Error(), "SECRET")
	}
	assert.Len(t, s.seen(), 1)
	assert.Empty(t, other.seen())
}

func TestCredentialsGoToTheirOriginAlone(t *testing.T) {
	third := newService(t, answer(200, ""))
	second := newService(t, answer(307, "", "Location: "+third.URL))
	first := newService(t, answer(307, "", "Location: /moved"), answer(307, "", "Location: "+second.URL))
	must(first.invoke(t, "POST",
		camunda.Variables{"payload": "data", "headers": map[string]string{"Authorization": "the model's", "Cookie": "a=1"}},
		connector.AllowOrigins(second.URL, third.URL),
		connector.WithBearerToken(first.URL, "token\n"), connector.WithHeader(first.URL, "X-Key", "key"),
		connector.WithBasicAuth(second.URL, "me", "pw")))
	var got []string
	for _, c := range slices.Concat(first.seen(), second.seen(), third.seen()) {
		got = append(got, strings.Join([]string{c.body, c.header.Get("Authorization"), c.header.Get("X-Key"), c.header.Get("Cookie"), c.header.Get("Referer")}, "|"))
	}
	assert.Equal(t, []string{"data|Bearer token|key|a=1|", "data|Bearer token|key|a=1|", "data|Basic bWU6cHc=|||", "data||||"}, got)
}

func TestFailureToGetCredentialsIsRetried(t *testing.T) {
	s, tokens, failure := newService(t, answer(200, "")), newService(t, answer(200, "")), errors.New("no token")
	_, err := s.invoke(t, "POST", nil, connector.WithCredentials(s.URL, func(req *http.Request) error {
		resp, err := tokens.Client().Do(must(http.NewRequestWithContext(req.Context(), http.MethodPost, tokens.URL, nil)))
		require.NoError(t, err)
		return errors.Join(resp.Body.Close(), failure)
	}))
	assert.ErrorIs(t, err, failure)
	assert.False(t, retry.IsPermanent(err))
	assert.Empty(t, s.seen())
}

// echo answers with the request's credentials, in its body and its headers.
func echo(w http.ResponseWriter, r *http.Request) {
	token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	answer(200, token+" "+r.Header.Get("X-Key")+" 42", "X-Seen: "+token, "Set-Cookie: session=SECRET", "X-Two: a", "X-Two: b")(w, r)
}

func TestOutputsHoldNoCredentialsOrCookies(t *testing.T) {
	s := newService(t, echo)
	got := must(s.invoke(t, "GET", nil,
		connector.WithBearerToken(s.URL, "SECRET-token"), connector.WithHeader(s.URL, "X-Key", "SECRET-key"), connector.WithHeader(s.URL, "X-Tenant", "42")))
	assert.Equal(t, "[redacted] [redacted] 42", output[string](got, "response"))
	assert.Equal(t, "a, b", output[map[string]string](got, "headers")["X-Two"])
	assert.NotContains(t, fmt.Sprint(got), "SECRET")
}

func TestWriteIsNeverTurnedIntoARead(t *testing.T) {
	s := newService(t, answer(302, "", "Location: /login"))
	assert.Equal(t, 302, output[int](must(s.invoke(t, "POST", nil)), "statusCode"))

	s = newService(t, answer(303, "", "Location: /receipt"), answer(200, "receipt"))
	assert.Equal(t, "receipt", output[string](must(s.invoke(t, "POST", nil)), "response"))

	s = newService(t, answer(303, "", "Location: /receipt"), answer(429, ""))
	_, err := s.invoke(t, "POST", nil)
	assert.ErrorIs(t, err, feign.ErrUnsafeToResend, "the POST was applied, whatever became of the GET")
}

func TestRegisterHTTPRefusesBadOptions(t *testing.T) {
	const origin = "https://rates.invalid"
	allow := connector.AllowOrigins(origin)
	for want, options := range map[string][]connector.HTTPOption{
		"no origin is allowed":           nil,
		"origin 2 must start with http":  {connector.AllowOrigins(origin, "rates.invalid")},
		"a port; write " + origin:        {connector.AllowOrigins("https://me:SECRET@rates.invalid/api")},
		"has a wildcard":                 {connector.AllowOrigins("https://*.invalid")},
		"which is not an allowed origin": {allow, connector.WithBearerToken("http://rates.invalid", "SECRET")},
		"the bearer token is empty":      {allow, connector.WithBearerToken(origin, "\n")},
		"a character that a header":      {allow, connector.WithHeader(origin, "X-Key", "SECRET\nmore")},
		"cannot hold a colon":            {allow, connector.WithBasicAuth(origin, "a:b", "SECRET")},
		"is nil":                         {allow, connector.WithCredentials(origin, nil)},
		"the HTTP client is nil":         {allow, connector.WithHTTPClient(nil)},
		"the timeout is 0s":              {allow, connector.WithTimeout(0)},
		"response size is -1":            {allow, connector.WithMaxResponseSize(-1)},
	} {
		err := connector.RegisterHTTP(must(camunda.NewWorker("http://127.0.0.1:1/engine-rest", quiet)), options...)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "SECRET")
	}
}

func TestSoakHTTPConnector(t *testing.T) {
	answers := []http.HandlerFunc{
		answer(200, strings.Repeat("x", 5000)), answer(200, strings.Repeat("x", 50_000)), answer(503, "down"),
		answer(200, "cut", "Content-Length: 9"), answer(307, "", "Location: /0"), abort, hang,
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // or the server never notices that the client has gone
		answers[r.URL.Path[1]-'0'](w, r)
	}))
	defer server.Close()
	handler := must(connector.HTTPHandler(connector.AllowOrigins(server.URL), connector.WithBearerToken(server.URL, "some-token"),
		connector.WithTimeout(20*time.Millisecond), connector.WithMaxResponseSize(10_000)))
	results := 0
	soak.Run(t, func() {
		for i := range answers {
			task := must(camunda.NewTask(camunda.Variables{"method": "POST", "url": fmt.Sprint(server.URL, "/", i), "payload": "data"}))
			if _, err := handler(t.Context(), task); err == nil {
				results++
			}
		}
	})
	assert.Positive(t, results)
}

package feign_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/feign"
	"github.com/retry/retry/internal/errtext"
	"github.com/retry/retry/retrytest"
	"github.com/retry/retry/rules"
)

type item struct {
	ID int `json:"id" xml:"id"`
}

type items struct {
	Get     func(context.Context, int) (item, error)                `feign:"GET /items/{id}"`
	Tagged  func(context.Context) error                             `feign:"GET /" retry:"attempts=5 delay=500ms multiplier=4 max-delay=20s"`
	Create  func(context.Context, item) (item, error)               `feign:"POST /items"`
	Search  func(context.Context, item) error                       `feign:"POST /search" resend:"true"`
	Upload  func(context.Context, io.Reader) error                  `feign:"PUT /upload"`
	Text    func(context.Context) (string, error)                   `feign:"GET /"`
	Bytes   func(context.Context) ([]byte, error)                   `feign:"GET /"`
	Stream  func(context.Context) (io.ReadCloser, error)            `feign:"GET /"`
	Raw     func(context.Context) (*http.Response, error)           `feign:"GET /"`
	Later   func(context.Context, string) <-chan retry.Result[item] `feign:"GET /items/{id}"`
	Notify  func(context.Context, *item) <-chan error               `feign:"PUT /items"`
	WithKey func(context.Context, string) (item, error)             `feign:"GET /items?key={key}"`
}

// declare builds a T that reaches s, and tries three times unless options say otherwise.
func declare[T any](t *testing.T, s *server, options ...feign.Option) *T {
	t.Helper()
	api, err := feign.New[T](s.URL, append([]feign.Option{feign.WithHTTPClient(s.Client()), feign.WithPolicy(thrice)}, options...)...)
	require.NoError(t, err)
	return api
}

var seven = reply(200, `{"id":7}`)

func TestCallEncodesRetriesAndDecodes(t *testing.T) {
	onEachProtocol(t, func(t *testing.T, p protocol) {
		s := serve(t, p, reply(429, ""), seven)
		got, err := declare[items](t, s).Create(t.Context(), item{1})
		require.NoError(t, err)
		assert.Equal(t, item{7}, got)
		assert.JSONEq(t, `{"id":1}`, s.requests()[1].body)
		assert.Equal(t, "application/json", s.headers("Content-Type")[1])
		assert.Equal(t, "application/json", s.headers("Accept")[1])
	})
}

func TestRetryTagGivesTheWaits(t *testing.T) {
	s := serve(t, http1, unavailable)
	policy, events := heard(retry.Default().WithClock(retrytest.NewClock()))
	err := declare[items](t, s, feign.WithPolicy(policy), feign.WithAttemptTimeout(0)).Tagged(t.Context())
	assert.ErrorIs(t, err, retry.ErrExhausted)
	var waits []float64
	for _, e := range *events {
		waits = append(waits, e.Delay.Seconds())
	}
	assert.Equal(t, []float64{0.5, 2, 8, 20, 0}, waits)
}

func TestWhichPolicyApplies(t *testing.T) {
	conflicts := retry.New(rules.MaxAttempts(2), backoff.None()).Only(feign.StatusIn(409)).WithClock(retrytest.NewClock())
	s := serve(t, http1, reply(409, ""))
	api := declare[items](t, s, feign.WithAttemptTimeout(0), feign.WithMethodPolicy("Get", conflicts), feign.WithMethodPolicy("Tagged", conflicts))
	attempts := func(err error) int {
		gaveUp := &retry.Error{Attempts: 1}
		errors.As(err, &gaveUp)
		return gaveUp.Attempts
	}
	_, err := api.Text(t.Context())
	assert.Equal(t, 1, attempts(err), "the client's")
	_, err = api.Get(t.Context(), 1)
	assert.Equal(t, 2, attempts(err), "the method's")
	assert.Equal(t, 5, attempts(api.Tagged(t.Context())), "the method's filter with the tag's schedule")
	assert.Equal(t, 3, attempts(api.Tagged(feign.UsePolicy(t.Context(), anything))), "the request's")
}

func TestResponseThatIsCutOffIsRetriedIfSafe(t *testing.T) {
	onEachProtocol(t, func(t *testing.T, p protocol) {
		cutOff := begin(200, `{"id"`, hangUp)
		s := serve(t, p, cutOff, seven, cutOff, seven)
		api := declare[items](t, s)
		got, err := api.Get(t.Context(), 7)
		require.NoError(t, err)
		assert.Equal(t, item{7}, got)

		_, err = api.Create(t.Context(), item{})
		assert.ErrorIs(t, err, feign.ErrUnsafeToResend)
		assert.True(t, retry.IsPermanent(err))
		assert.Equal(t, 3, s.count())
	})
}

func TestResponseThatDoesNotDecodeIsNotRetried(t *testing.T) {
	for _, body := range []string{"", `{"id"`, `{"id":"seven"}`, `{"id":7} and more`, "<html>"} {
		s := serve(t, http1, reply(200, body))
		api := declare[items](t, s, feign.WithPolicy(anything))
		got, err := api.Get(t.Context(), 7)
		assert.ErrorContains(t, err, "GET "+s.URL+"/items/7: decoding a response of status 200")
		assert.Zero(t, got)
		assert.False(t, retry.IsPermanent(err) || transient(err))

		_, err = api.Create(t.Context(), item{})
		assert.True(t, retry.IsPermanent(err), "the POST was applied")
		assert.Equal(t, 2, s.count())
	}
}

func TestWhichFailuresOfAPostArePermanent(t *testing.T) {
	for _, tt := range []struct {
		policy    *retry.Policy
		status    int
		permanent bool
	}{
		{thrice, 503, true},
		{thrice, 501, true},
		{thrice, 303, true},
		{thrice, 429, false},
		{thrice, 409, false},
		{thrice.Only(feign.StatusIn(409)), 409, false},
	} {
		_, err := declare[items](t, serve(t, http1, reply(tt.status, "")), feign.WithPolicy(tt.policy)).Create(t.Context(), item{})
		assert.ErrorAs(t, err, new(*feign.StatusError))
		assert.Equal(t, tt.permanent, retry.IsPermanent(err), "%v", err)
	}
}

func TestResendTagAndGeneratedKeysAllowAResend(t *testing.T) {
	s := serve(t, http1, unavailable, ok, unavailable, seven)
	require.NoError(t, declare[items](t, s).Search(t.Context(), item{}))
	_, err := declare[items](t, s, feign.WithGeneratedKeys()).Create(t.Context(), item{})
	require.NoError(t, err)
	assert.NotEmpty(t, s.headers("Idempotency-Key")[3])
}

func TestLongRetryAfterIsLeftToAnOuterPolicy(t *testing.T) {
	s := serve(t, http1, reply(429, "", "Retry-After", "30"))
	_, err := declare[items](t, s, feign.WithMaxRetryAfter(time.Second)).Get(t.Context(), 1)
	assert.Equal(t, 30*time.Second, retry.Hint(err))
	assert.False(t, retry.IsPermanent(err))
	assert.Equal(t, 1, s.count())
}

func TestRawResults(t *testing.T) {
	api := declare[items](t, serve(t, http1, unavailable, reply(200, "not JSON")))
	body, err := api.Stream(t.Context())
	require.NoError(t, err)
	streamed, err := io.ReadAll(body)
	require.NoError(t, errors.Join(err, body.Close()))
	text, err := api.Text(t.Context())
	require.NoError(t, err)
	data, err := api.Bytes(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []string{"not JSON", "not JSON", "not JSON"}, []string{string(streamed), text, string(data)})
}

func TestOnlyARawResponseComesWithAnyStatus(t *testing.T) {
	api := declare[items](t, serve(t, http1, unavailable))
	resp, err := api.Raw(t.Context())
	require.NoError(t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	assert.Equal(t, answer{503, "down"}, answer{resp.StatusCode, string(body)})

	stream, err := api.Stream(t.Context())
	assert.ErrorIs(t, err, retry.ErrExhausted)
	assert.Nil(t, stream)
}

func TestNoContentIsTheZeroValue(t *testing.T) {
	got, err := declare[items](t, serve(t, http1, reply(204, ""))).Get(t.Context(), 1)
	require.NoError(t, err)
	assert.Zero(t, got)
}

func TestUnreadSuccessFreesItsConnection(t *testing.T) {
	s := serve(t, http1, ok)
	api := declare[items](t, s)
	require.NoError(t, errors.Join(api.Tagged(t.Context()), api.Tagged(t.Context())))
	assert.EqualValues(t, 1, s.conns.Load())
}

func TestAsynchronousCallsDeliverOneValueAndClose(t *testing.T) {
	proceed := make(chan struct{})
	s := serve(t, http1, func(w http.ResponseWriter, r *http.Request) { <-proceed; unavailable(w, r) }, seven)
	api := declare[items](t, s)
	body := &item{1}
	done := api.Notify(t.Context(), body)
	body.ID = 2
	close(proceed)
	require.NoError(t, <-done)
	assert.JSONEq(t, `{"id":1}`, s.requests()[1].body)

	later := api.Later(t.Context(), "7")
	assert.Equal(t, retry.Result[item]{Value: item{7}}, <-later)
	_, open := <-later
	assert.False(t, open)
	assert.ErrorContains(t, (<-api.Later(t.Context(), "..")).Err, "items.Later: the path segment {id}")
}

func TestAsynchronousCallDeliversAPanic(t *testing.T) {
	for _, leave := range []func(){func() { panic("oops") }, runtime.Goexit} {
		api := declare[items](t, serve(t, http1, ok), feign.WithInterceptor(func(*http.Request, error) error { leave(); return nil }))
		assert.ErrorAs(t, (<-api.Later(t.Context(), "7")).Err, new(*retry.PanicError))
	}
}

func TestResponseSizeIsLimitedAfterDecompression(t *testing.T) {
	s := serve(t, http1,
		reply(200, noise(10<<20)),
		reply(200, zipped(strings.Repeat(" ", 10<<20+1)), "Content-Encoding", "gzip"),
		func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Length", "10485761")
			begin(200, "", stall)(w, r)
		})
	api := declare[items](t, s, feign.WithPolicy(anything))
	data, err := api.Bytes(t.Context())
	require.NoError(t, err)
	assert.Len(t, data, 10<<20)
	for range 2 {
		_, err = api.Bytes(t.Context())
		assert.ErrorIs(t, err, feign.ErrResponseTooLarge)
		assert.ErrorContains(t, err, "limit of 10485760 bytes; raise it with feign.WithMaxResponseSize")
	}
	assert.Equal(t, 3, s.count())

	_, err = declare[items](t, serve(t, http1, ok), feign.WithMaxResponseSize(1)).Text(t.Context())
	assert.ErrorIs(t, err, feign.ErrResponseTooLarge)
}

func TestAttemptTimeoutDefaultsToThirtySeconds(t *testing.T) {
	s := serve(t, http1, ok)
	timeout := func(ctx context.Context, options ...feign.Option) (d time.Duration) {
		measure := feign.WithInterceptor(func(req *http.Request, _ error) error {
			if deadline, ok := req.Context().Deadline(); ok {
				d = time.Until(deadline).Round(30 * time.Second)
			}
			return nil
		})
		require.NoError(t, declare[items](t, s, append(options, measure)...).Tagged(ctx))
		return d
	}
	assert.Equal(t, 30*time.Second, timeout(t.Context()))
	assert.Equal(t, 30*time.Second, timeout(feign.UsePolicy(t.Context(), thrice)))
	assert.Equal(t, time.Hour, timeout(t.Context(), feign.WithPolicy(thrice.WithAttemptTimeout(time.Hour))))
	assert.Zero(t, timeout(t.Context(), feign.WithAttemptTimeout(0)))
}

func TestClientTimeoutKeepsAPostPermanent(t *testing.T) {
	s := serve(t, http1, ok, stall)
	require.NoError(t, declare[items](t, s).Tagged(t.Context())) // so that no time goes on dialing
	client := &http.Client{Transport: s.Client().Transport, Timeout: 200 * time.Millisecond}
	_, err := declare[items](t, s, feign.WithHTTPClient(client)).Create(t.Context(), item{})
	assert.True(t, retry.IsPermanent(err), "%v", err)
}

func TestOnlyRedirectsThatKeepOriginAndMethodAreFollowed(t *testing.T) {
	away := serve(t, http1, seven)
	for _, tt := range []struct {
		status   int
		location string
		followed bool
	}{{307, "/moved", true}, {308, "/moved", true}, {302, "/moved", false}, {303, "/moved", false}, {307, away.URL, false}} {
		s := serve(t, http1, reply(tt.status, "", "Location", tt.location), ok)
		err := declare[items](t, s).Upload(t.Context(), strings.NewReader("data"))
		if tt.followed {
			require.NoError(t, err)
			assert.Equal(t, "data", s.requests()[1].body)
		} else {
			var status *feign.StatusError
			require.ErrorAs(t, err, &status)
			assert.Equal(t, tt.status, status.StatusCode)
			assert.Equal(t, 1, s.count())
		}
	}
	assert.Zero(t, away.count())

	s, body := serve(t, http1, reply(307, "", "Location", "/moved")), streamOf("data")
	assert.ErrorContains(t, declare[items](t, s).Upload(t.Context(), body), "307", "a stream is not redirected")
	assertClosedOnce(t, body)

	_, err := declare[items](t, serve(t, http1, reply(302, "", "Location", "/again"))).Text(t.Context())
	assert.ErrorContains(t, err, "stopped after 10 redirects")
}

func TestOwnHTTPClientIsUsedAndLeftUnchanged(t *testing.T) {
	s := serve(t, http1, reply(503, "", "Set-Cookie", "a=1"), unavailable, reply(302, "", "Location", "/moved"))
	jar, _ := cookiejar.New(nil)
	refused := errors.New("refused")
	client := &http.Client{Jar: jar, CheckRedirect: func(*http.Request, []*http.Request) error { return refused }}
	_, err := declare[items](t, s, feign.WithHTTPClient(client), feign.WithAttemptTimeout(0)).Text(t.Context())
	assert.ErrorIs(t, err, refused)
	assert.Equal(t, []string{"", "a=1", "a=1"}, s.headers("Cookie"))
	assert.Same(t, refused, client.CheckRedirect(nil, nil))
}

func TestClientOverATransportRetriesInOneLayer(t *testing.T) {
	s := serve(t, http1, unavailable)
	add := func(text string) feign.Interceptor {
		return func(req *http.Request, _ error) error {
			req.Header.Set("Trail", req.Header.Get("Trail")+text)
			return nil
		}
	}
	client := s.through(&feign.Transport{Policy: thrice, BeforeAttempt: add("c")})
	api, err := feign.New[items](s.URL, feign.WithHTTPClient(client), feign.WithInterceptor(add("a")), feign.WithInterceptor(add("b")))
	require.NoError(t, err)
	_, err = api.Text(t.Context())
	assert.ErrorIs(t, err, retry.ErrExhausted)
	assert.Equal(t, []string{"abc", "abc", "abc"}, s.headers("Trail"))
}

type apiError struct{ Code string }

func (e *apiError) Error() string { return "api: " + e.Code }

func TestErrorDecoderGivesRulesTheAPIsOwnErrors(t *testing.T) {
	s := serve(t, http1, reply(400, `{"Code":"busy"}`), unavailable, reply(400, `{"Code":"invalid"}`))
	busy := rules.ErrorAs(func(e *apiError) bool { return e.Code == "busy" })
	api := declare[items](t, s, feign.WithPolicy(thrice.Only(busy.Or(feign.Transient()))),
		feign.WithErrorDecoder(func(status *feign.StatusError) error {
			if own := new(apiError); json.Unmarshal(status.Body, own) == nil {
				return own
			}
			return nil
		}))
	_, err := api.Get(t.Context(), 1)
	assert.EqualError(t, err, "api: invalid")
	assert.ErrorAs(t, err, new(*feign.StatusError))
	assert.Equal(t, 3, s.count())
}

type xmlCodec struct{}

func (xmlCodec) ContentType() string                { return "application/xml" }
func (xmlCodec) Marshal(v any) ([]byte, error)      { return xml.Marshal(v) }
func (xmlCodec) Unmarshal(data []byte, v any) error { return xml.Unmarshal(data, v) }

func TestCodecIsPluggable(t *testing.T) {
	s := serve(t, http1, reply(200, "<item><id>7</id></item>"), reply(200, ""))
	api := declare[items](t, s, feign.WithCodec(xmlCodec{}))
	got, err := api.Create(t.Context(), item{1})
	require.NoError(t, err)
	assert.Equal(t, item{7}, got)
	assert.Equal(t, "<item><id>1</id></item>", s.requests()[0].body)
	assert.Equal(t, "application/xml", s.headers("Content-Type")[0])

	_, err = api.Get(t.Context(), 1)
	require.ErrorIs(t, err, io.EOF)
	assert.False(t, transient(err), "a codec's EOF is no connection's")
}

func TestClientErrorsHoldNoSecrets(t *testing.T) {
	for _, handler := range []http.HandlerFunc{
		hangUp,
		reply(500, "SECRET"),
		reply(200, "SECRET"),
		begin(200, "SECRET", hangUp),
		reply(302, "", "Location", "/again?key=SECRET"),
		reply(302, "", "Location", "/%zz?key=SECRET"),
		raw("HTTP/1.1 302 Found\r\nLocation: /\x00?key=SECRET\r\n\r\n"),
	} {
		s := serve(t, http1, handler)
		api, err := feign.New[items](strings.Replace(s.URL, "://", "://SECRET:SECRET@", 1)+"?base=SECRET", feign.WithPolicy(thrice))
		require.NoError(t, err)
		_, err = api.WithKey(t.Context(), "SECRET")
		require.ErrorContains(t, err, s.URL+"/items")
		assert.NotContains(t, fmt.Sprintf("%+v %s", err, errtext.Details(err)), "SECRET")
	}
}

func zipped(text string) string {
	var data bytes.Buffer
	w := gzip.NewWriter(&data)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return data.String()
}

func TestBodiesThatServersReallySendDecode(t *testing.T) {
	type compressed struct {
		Get func(context.Context) (item, error) `feign:"GET /" header:"Accept-Encoding: gzip"`
	}
	for _, tt := range []struct {
		answer http.HandlerFunc
		want   item
	}{
		{reply(200, "\uFEFF"+`{"id":7}`), item{7}},
		{reply(200, zipped("\uFEFF"+`{"id":7}`), "Content-Encoding", "GZIP"), item{7}},
		{reply(202, `{"id":7}`), item{7}},
		{reply(202, ""), item{}},
		{reply(202, "\r\n"), item{}},
		{reply(202, "", "Content-Encoding", "gzip"), item{}},
	} {
		got, err := declare[compressed](t, serve(t, http1, tt.answer)).Get(t.Context())
		require.NoError(t, err)
		assert.Equal(t, tt.want, got)
	}

	_, err := declare[compressed](t, serve(t, http1, reply(400, zipped("\uFEFFbad"), "Content-Encoding", "gzip"))).Get(t.Context())
	var status *feign.StatusError
	require.ErrorAs(t, err, &status)
	assert.Equal(t, "bad", string(status.Body))

	bomb := reply(200, zipped(strings.Repeat(" ", 5000)), "Content-Encoding", "gzip")
	_, err = declare[compressed](t, serve(t, http1, bomb), feign.WithMaxResponseSize(1000)).Get(t.Context())
	assert.ErrorIs(t, err, feign.ErrResponseTooLarge)
}

func TestRetryTagOfAStructAppliesToItsFunctions(t *testing.T) {
	type Inner struct {
		Plain func(context.Context) error `feign:"GET /"`
		Own   func(context.Context) error `feign:"GET /" retry:"attempts=2 delay=0s"`
	}
	type outer struct {
		Inner `retry:"attempts=5 delay=0s"`
		Named struct{ Inner }             `retry:"attempts=4 delay=0s"`
		Other func(context.Context) error `feign:"GET /"`
	}
	s := serve(t, http1, unavailable)
	api := declare[outer](t, s)
	for want, call := range map[int]func(context.Context) error{5: api.Plain, 2: api.Own, 4: api.Named.Plain, 3: api.Other} {
		var gaveUp *retry.Error
		require.ErrorAs(t, call(t.Context()), &gaveUp)
		assert.Equal(t, want, gaveUp.Attempts)
	}

	_, err := feign.New[struct {
		Inner `header:"A: b"`
	}](s.URL)
	assert.ErrorContains(t, err, "Inner: a struct takes only a retry tag")
	_, err = feign.New[struct {
		Inner `retry:"often"`
	}](s.URL)
	assert.ErrorContains(t, err, "Inner: tag retry: ")
}

func TestErrorsNameTheHostThatAnInterceptorChose(t *testing.T) {
	for _, handler := range []http.HandlerFunc{unavailable, hangUp, reply(200, "not JSON")} {
		chosen := serve(t, http1, handler)
		_, err := declare[items](t, serve(t, http1, seven), feign.WithInterceptor(func(req *http.Request, _ error) error {
			req.URL.Host, req.URL.Path = chosen.Listener.Addr().String(), "/SECRET"+req.URL.Path
			return nil
		})).Get(t.Context(), 1)
		require.ErrorContains(t, err, chosen.URL+"/items/1")
		assert.NotContains(t, err.Error(), "SECRET")
	}
}

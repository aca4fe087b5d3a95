package feign_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/feign"
	"github.com/retry/retry/internal/h2test"
)

// cloning is middleware that passes on a copy of each request, as most does.
func cloning(base http.RoundTripper) http.RoundTripper {
	return roundTripper(func(req *http.Request) (*http.Response, error) { return base.RoundTrip(req.Clone(req.Context())) })
}

type poster struct {
	Post func(context.Context, io.Reader) error `feign:"POST /"`
}

// onEachPost runs test for each way to send a POST to a server with the given endings.
func onEachPost(t *testing.T, endings []h2test.Ending, test func(t *testing.T, s *h2test.Server, post func() error, hidden bool)) {
	t.Helper()
	for name, body := range map[string]func() io.Reader{
		"no body": func() io.Reader { return nil },
		"bytes":   func() io.Reader { return strings.NewReader("pay") },
		"stream":  func() io.Reader { return streamOf("pay") },
	} {
		for way := range 8 {
			middleware, declared, warm := way&1 != 0, way&2 != 0, way&4 != 0
			t.Run(fmt.Sprintf("%s,middleware=%t,declared=%t,warm=%t", name, middleware, declared, warm), func(t *testing.T) {
				script := endings
				if warm {
					script = append([]h2test.Ending{h2test.OK}, endings...)
				}
				s := h2test.Start(t, script...)
				transport := &feign.Transport{Policy: thrice, Base: s.Client().Transport}
				if middleware {
					transport.Base = cloning(transport.Base)
				}
				client := &http.Client{Transport: transport}
				api, err := feign.New[poster](s.URL, feign.WithHTTPClient(client))
				require.NoError(t, err)
				post := func() error {
					if declared {
						return api.Post(t.Context(), body())
					}
					_, err := try(client, request(t, "POST", s.URL, body()))
					return err
				}
				if warm {
					require.NoError(t, post())
				}
				before := s.Requests.Load()
				test(t, s, func() error {
					defer s.Requests.Add(-before)
					return post()
				}, middleware && body() == nil)
			})
		}
	}
}

func TestPostThatIsResetWithAProtocolErrorIsSentOnce(t *testing.T) {
	for _, reset := range []h2test.Ending{h2test.ProtocolError, h2test.HintsThenProtocolError} {
		onEachPost(t, []h2test.Ending{reset, h2test.OK}, func(t *testing.T, s *h2test.Server, post func() error, _ bool) {
			err := post()
			assert.ErrorIs(t, err, feign.ErrUnsafeToResend)
			assert.NotErrorIs(t, err, context.Canceled)
			assert.True(t, retry.IsPermanent(err))
			assert.EqualValues(t, 1, s.Requests.Load())
		})
	}
}

// buffering is middleware that reads each body and gives it a GetBody, as a signer does.
func buffering(base http.RoundTripper) http.RoundTripper {
	return roundTripper(func(req *http.Request) (*http.Response, error) {
		defer req.Body.Close()
		body, _ := io.ReadAll(req.Body)
		signed, _ := http.NewRequestWithContext(req.Context(), req.Method, req.URL.String(), bytes.NewReader(body))
		return base.RoundTrip(signed)
	})
}

func TestMiddlewaresOwnGetBodyDoesNotResendAPost(t *testing.T) {
	for _, scheme := range []string{"https", "http"} {
		s := h2test.Start(t, h2test.ProtocolError, h2test.OK)
		upgrading := roundTripper(func(req *http.Request) (*http.Response, error) {
			req.URL.Scheme = "https"
			return s.Client().Transport.RoundTrip(req)
		})
		client := &http.Client{Transport: &feign.Transport{Policy: thrice, Base: buffering(upgrading)}}
		_, err := try(client, request(t, "POST", scheme+"://"+s.Listener.Addr().String(), strings.NewReader("pay")))
		assert.True(t, retry.IsPermanent(err), "%s: %v", scheme, err)
		assert.EqualValues(t, 1, s.Requests.Load(), scheme)
	}
}

func TestPostThatIsResetIsNotResentByHTTP1(t *testing.T) {
	first, second := h2test.Start(t, h2test.ProtocolError), httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		t.Error("the POST was sent again")
	}))
	defer second.Close()
	base := first.Client().Transport.(*http.Transport)
	base.TLSClientConfig.NextProtos = []string{"h2", "http/1.1"}
	base.DialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
		if first.Requests.Load() > 0 { // a balancer picks another server
			addr = second.Listener.Addr().String()
		}
		return new(net.Dialer).DialContext(ctx, network, addr)
	}
	_, err := try(&http.Client{Transport: &feign.Transport{Base: cloning(base)}}, request(t, "POST", first.URL, nil))
	assert.True(t, retry.IsPermanent(err), "%v", err)
}

func TestClientTimeoutKeepsTheResendAfterAGoAway(t *testing.T) {
	s := h2test.Start(t, h2test.GoAway, h2test.OK, h2test.ProtocolError)
	client := &http.Client{Timeout: time.Minute, Transport: &feign.Transport{Policy: thrice, Base: s.Client().Transport}}
	assert.Equal(t, 200, do(t, client, request(t, "POST", s.URL, nil)).status)
	_, err := try(client, request(t, "POST", s.URL, nil))
	assert.True(t, retry.IsPermanent(err))
	assert.EqualValues(t, 3, s.Requests.Load())
}

func TestCancelChannelEndsAPostWithoutABody(t *testing.T) {
	cancel := make(chan struct{})
	s := serve(t, http2, func(w http.ResponseWriter, r *http.Request) { close(cancel); stall(w, r) })
	req := request(t, "POST", s.URL, nil)
	req.Cancel = cancel //nolint:staticcheck // http.Client.Timeout uses it
	_, err := try(s.client(thrice), req)
	assert.True(t, retry.IsPermanent(err))
}

func TestPostOnARefusedStreamIsResent(t *testing.T) {
	onEachPost(t, []h2test.Ending{h2test.Refused, h2test.OK}, func(t *testing.T, s *h2test.Server, post func() error, _ bool) {
		require.NoError(t, post())
		assert.EqualValues(t, 2, s.Requests.Load())
	})
}

func TestPostThatAGoAwayLeavesOutIsResentWithinItsAttempt(t *testing.T) {
	s := h2test.Start(t, h2test.GoAway, h2test.OK, h2test.GoAway)
	client := &http.Client{Transport: &feign.Transport{Policy: once, Base: s.Client().Transport}}
	assert.Equal(t, 200, do(t, client, request(t, "POST", s.URL, strings.NewReader("pay"))).status)
	assert.EqualValues(t, 2*len("pay"), s.BodyBytes.Load())

	req := request(t, "POST", s.URL, strings.NewReader("pay"))
	req.GetBody = func() (io.ReadCloser, error) { return nil, fs.ErrNotExist }
	_, err := try(client, req)
	require.ErrorContains(t, err, "GOAWAY")
	assert.False(t, retry.IsPermanent(err))
	assert.EqualValues(t, 3, s.Requests.Load())
}

func TestPostThatAGoAwayLeavesOutIsResent(t *testing.T) {
	onEachPost(t, []h2test.Ending{h2test.GoAway, h2test.GoAway, h2test.OK}, func(t *testing.T, s *h2test.Server, post func() error, hidden bool) {
		if hidden { // net/http does not say why it resends, so it is stopped
			assert.ErrorIs(t, post(), feign.ErrUnsafeToResend)
			return
		}
		require.NoError(t, post())
		assert.EqualValues(t, 3, s.Requests.Load())
	})
}

func TestProtocolErrorAfterARefusalIsNotResent(t *testing.T) {
	onEachPost(t, []h2test.Ending{h2test.Refused, h2test.ProtocolError, h2test.OK}, func(t *testing.T, s *h2test.Server, post func() error, _ bool) {
		t.Parallel() // net/http waits a second before a third try
		assert.ErrorIs(t, post(), feign.ErrUnsafeToResend)
		assert.EqualValues(t, 2, s.Requests.Load())
	})
}

func TestPostWithoutABodyStillSaysSo(t *testing.T) {
	onEachProtocol(t, func(t *testing.T, p protocol) {
		s := serve(t, p, ok)
		assert.Equal(t, answer{200, "ok"}, do(t, s.client(thrice), request(t, "POST", s.URL, nil)))
		assert.Equal(t, []string{"0"}, s.headers("Content-Length"))
	})
}

// The race detector judges this one too.
func TestPostWithoutABodyCanBeCanceledAtAnyMoment(t *testing.T) {
	s := serve(t, h2c, stall)
	client := s.client(thrice)
	for i := range 300 {
		ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i)*time.Microsecond)
		_, err := try(client, request(t, "POST", s.URL, nil).WithContext(ctx))
		cancel()
		require.ErrorIs(t, err, context.DeadlineExceeded)
	}
}

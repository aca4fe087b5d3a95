package feign_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/feign"
)

// isPermanent sends req once through base, which must fail.
func isPermanent(t *testing.T, base http.RoundTripper, req *http.Request) bool {
	t.Helper()
	_, err := try(&http.Client{Transport: &feign.Transport{Policy: once, Base: base}}, req)
	require.Error(t, err)
	return retry.IsPermanent(err)
}

func TestOnlyARefusalOfAPostIsLeftToOuterPolicies(t *testing.T) {
	for status, permanent := range map[int]bool{400: false, 401: false, 409: false, 429: false, 408: true, 500: true, 503: true} {
		_, err := declare[items](t, serve(t, http1, reply(status, ""))).Create(t.Context(), item{})
		require.Error(t, err)
		assert.Equal(t, permanent, retry.IsPermanent(err), "status %d", status)
	}
}

func TestUnreadBodyProvesNothingOnceAServerHasTheHeaders(t *testing.T) {
	expecting := func(url string) *http.Request {
		return request(t, "POST", url, strings.NewReader("pay"), "Expect", "100-continue", "Leave-Body", "yes")
	}
	for p, leave := range map[protocol]http.HandlerFunc{http1: raw(""), http2: hangUp} {
		s := serve(t, p, leave)
		base := s.Client().Transport.(*http.Transport)
		base.ExpectContinueTimeout = time.Minute
		assert.True(t, isPermanent(t, cloning(base), expecting(s.URL)), p)
	}
	assert.False(t, isPermanent(t, erring(errors.New("refused")), expecting("http://127.0.0.1")))

	s := serve(t, http2, hangUp)
	headersAlone := roundTripper(func(req *http.Request) (*http.Response, error) {
		return s.Client().Transport.RoundTrip(request(t, "POST", s.URL, nil).WithContext(req.Context()))
	})
	assert.True(t, isPermanent(t, headersAlone, request(t, "POST", s.URL, strings.NewReader("pay"))))
}

func TestPostThatNeverHadAConnectionIsNotPermanent(t *testing.T) {
	url, base := stalledHandshake(t)
	assert.False(t, isPermanent(t, buffering(base), request(t, "POST", url, strings.NewReader("pay"))), "though its body was read")

	_, err := try(&http.Client{Transport: &feign.Transport{Policy: once, Base: base, GenerateKeys: true}}, request(t, "POST", url, nil))
	require.Error(t, err)
	assert.False(t, retry.IsPermanent(err), "though its key was generated")

	refusing := &feign.Transport{BeforeAttempt: func(*http.Request, error) error { return errors.New("no token") }, Policy: once}
	assert.False(t, isPermanent(t, refusing, request(t, "POST", url, nil)), "though another Transport refused it")
}

func TestOnlyNetHTTPsOwnWordsShowThatAStreamWasRefused(t *testing.T) {
	for text, permanent := range map[string]bool{
		"stream error: stream ID 1; REFUSED_STREAM; received from peer":                                 false,
		"http2: Transport received Server's graceful shutdown GOAWAY":                                   false,
		`http2: server sent GOAWAY and closed the connection; LastStreamID=1, debug="; REFUSED_STREAM"`: true,
		"http2: Transport received a bad frame":                                                         true,
	} {
		assert.Equal(t, permanent, isPermanent(t, erring(errors.New(text)), request(t, "POST", "https://127.0.0.1", nil)), text)
	}
}

func TestMiddlewaresOwnPostDoesNotMakeAGetPermanent(t *testing.T) {
	tokens := serve(t, http1, hangUp)
	_, err := try(tokens.client(once), request(t, "POST", tokens.URL, nil))
	require.True(t, retry.IsPermanent(err))
	assert.False(t, isPermanent(t, erring(err), request(t, "GET", "http://127.0.0.1", nil)))
}

func TestTracingAPostLeavesNoMark(t *testing.T) {
	for _, keyed := range [][]string{nil, {"Idempotency-Key", "k"}} {
		s := serve(t, http2, ok)
		req := request(t, "POST", s.URL, nil, keyed...)
		resp, err := (&feign.Transport{Base: s.Client().Transport}).RoundTrip(req)
		require.NoError(t, err)
		require.NoError(t, resp.Body.Close())
		assert.Same(t, req, resp.Request)
	}

	for _, failure := range []error{nil, io.EOF} {
		var traced context.Context
		base := roundTripper(func(req *http.Request) (*http.Response, error) {
			traced = req.Context() //nolint:fatcontext // to look at it afterwards
			return &http.Response{StatusCode: http.StatusOK}, failure
		})
		_, err := try(&http.Client{Transport: &feign.Transport{Base: base}}, request(t, "POST", "https://127.0.0.1", nil))
		require.ErrorIs(t, err, failure)
		assert.Error(t, traced.Err(), "the context would stay with its parent")
	}
}

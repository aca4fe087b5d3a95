package feign_test

import (
	"context"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/feign"
	"github.com/retry/retry/internal/testenv"
	"github.com/retry/retry/retrytest"
)

func TestFailoverSkipsABaseURLUntilItIsBack(t *testing.T) {
	first, second := serve(t, http1, unavailable, unavailable, seven), serve(t, http1, seven)
	clock := retrytest.NewClock()
	api, err := feign.New[items](first.URL+"/a/?one=1", feign.WithFailover(second.URL+"/b%2F?two=2"), feign.WithPolicy(thrice.WithClock(clock)))
	require.NoError(t, err)
	after := func(d time.Duration) [2]int {
		clock.Sleep(d)
		for range 3 {
			_, err := api.WithKey(t.Context(), "k")
			require.NoError(t, err)
		}
		return [2]int{first.count(), second.count()}
	}
	assert.Equal(t, [2]int{1, 3}, after(0))
	assert.Equal(t, [2]int{2, 6}, after(time.Second), "one call tries it again")
	assert.Equal(t, [2]int{2, 9}, after(time.Second), "the pause has doubled")
	assert.Equal(t, [2]int{5, 9}, after(time.Second), "it is back")
	assert.Equal(t, "/a/items?one=1&key=k", first.requests()[0].RequestURI)
	assert.Equal(t, "/b%2F/items?two=2&key=k", second.requests()[0].RequestURI)
}

func TestFailoverKeepsToTheRulesForResending(t *testing.T) {
	type writes struct {
		Post   func(context.Context, *string, item) error `feign:"POST /" header:"Idempotency-Key: {key}"`
		Search func(context.Context, *string, item) error `feign:"POST /" header:"Idempotency-Key: {key}" resend:"true"`
	}
	key := "k"
	for name, tt := range map[string]struct {
		answer        http.HandlerFunc // nil for a closed port
		key           *string
		search        bool
		first, second int
	}{
		"never written":        {nil, nil, false, 0, 1},
		"may be applied":       {unavailable, nil, false, 1, 0},
		"keyed, not written":   {nil, &key, false, 0, 1},
		"keyed and seen":       {unavailable, &key, false, 3, 0},
		"safe":                 {unavailable, nil, true, 1, 1},
		"throttled, not down":  {reply(429, ""), nil, true, 3, 0},
		"refused, not down":    {reply(404, ""), nil, true, 1, 0},
		"asks for a long wait": {reply(503, "", "Retry-After", "3600"), nil, true, 1, 1},
	} {
		first, second := serve(t, http1, tt.answer), serve(t, http1, ok)
		if tt.answer == nil {
			first.URL = testenv.ClosedURL(t)
		}
		api := declare[writes](t, first, feign.WithFailover(second.URL))
		post := api.Post
		if tt.search {
			post = api.Search
		}
		err := post(t.Context(), tt.key, item{1})
		assert.Equal(t, []int{tt.first, tt.second}, []int{first.count(), second.count()}, name)
		if assert.Equal(t, tt.second == 1, err == nil, "%s: %v", name, err) && err == nil {
			assert.JSONEq(t, `{"id":1}`, second.requests()[0].body)
		}
	}
}

type keyedPoster struct {
	Post func(context.Context, item) error `feign:"POST /" header:"Idempotency-Key: k"`
}

func TestKeyedPostStaysWithAServerThatTookItAndDied(t *testing.T) {
	for name, lastAct := range map[string]http.HandlerFunc{
		"net/http resends it": hangUp,
		"it is redirected":    reply(303, "", "Location", "/receipt", "Connection", "close"),
	} {
		var first *server
		first = serve(t, http1, ok, func(w http.ResponseWriter, r *http.Request) {
			_ = first.Listener.Close()
			lastAct(w, r)
		})
		second := serve(t, http1, ok)
		api := declare[keyedPoster](t, first, feign.WithFailover(second.URL))
		require.NoError(t, api.Post(t.Context(), item{}))
		assert.Error(t, api.Post(t.Context(), item{}), name)
		assert.Zero(t, second.count(), name)
	}
}

func TestOuterPolicyDoesNotTakeAKeyToAnotherServer(t *testing.T) {
	for _, answer := range []http.HandlerFunc{hangUp, reply(409, "the idempotency key is in use")} {
		second := serve(t, http1, ok)
		api := declare[keyedPoster](t, serve(t, http1, answer), feign.WithFailover(second.URL))
		calls, err := callsUnder(t, func() error { return api.Post(t.Context(), item{}) })
		assert.ErrorIs(t, err, feign.ErrUnsafeToResend)
		assert.Equal(t, 1, calls)
		assert.Zero(t, second.count())
	}
}

func TestPostThatCouldNotMoveSparesTheNext(t *testing.T) {
	api := declare[items](t, serve(t, http1, unavailable), feign.WithFailover(serve(t, http1, seven).URL),
		feign.WithPolicy(thrice.WithClock(retrytest.NewClock())))
	_, err := api.Create(t.Context(), item{})
	assert.True(t, retry.IsPermanent(err))
	_, err = api.Create(t.Context(), item{})
	assert.NoError(t, err)
}

func TestFailoverLeavesAnUnknownHost(t *testing.T) {
	base := dialing(t, &net.DNSError{Err: "no such host", IsNotFound: true})
	second := serve(t, http1, seven)
	_, err := declare[items](t, serve(t, http1, seven), feign.WithFailover(second.URL), feign.WithHTTPClient(&http.Client{Transport: base})).Create(t.Context(), item{})
	require.NoError(t, err)
	assert.Equal(t, 1, second.count())
}

func TestBaseURLsThatAreAllDownAreTriedInTurn(t *testing.T) {
	first, second := serve(t, http1, unavailable), serve(t, http1, unavailable, unavailable, seven)
	api := declare[items](t, first, feign.WithFailover(second.URL), feign.WithPolicy(thrice.WithClock(retrytest.NewClock())))
	for range 2 {
		_, err := api.Get(t.Context(), 1)
		assert.ErrorIs(t, err, retry.ErrExhausted)
	}
	_, err := api.Get(t.Context(), 1)
	require.NoError(t, err)
	assert.Equal(t, []int{5, 3}, []int{first.count(), second.count()})
}

func TestLinkStartsAtItsOwnBaseURL(t *testing.T) {
	first, second := serve(t, http1, seven), serve(t, http1, unavailable)
	_, err := declare[pages](t, first, feign.WithFailover(second.URL+"/v1")).Page(t.Context(), feign.Link(second.URL+"/v1/items?page=2"))
	require.NoError(t, err)
	assert.Equal(t, 1, second.count())
	assert.Equal(t, "/items?page=2", first.requests()[0].RequestURI)
}

func TestBadFailoverURLIsNamed(t *testing.T) {
	_, err := feign.New[items]("http://127.0.0.1", feign.WithFailover("http://127.0.0.1:1", "SECRET"))
	require.ErrorContains(t, err, "URL 2 of WithFailover must start with http")
	assert.NotContains(t, err.Error(), "SECRET")
}

func TestOuterPolicyRepeatsWhatMayGoToAnyServer(t *testing.T) {
	api := declare[items](t, serve(t, http1, hangUp), feign.WithFailover(serve(t, http1, hangUp).URL))
	for _, call := range []func() error{
		func() error { _, err := api.Get(t.Context(), 1); return err },
		func() error { _, err := api.Create(feign.AllowResend(t.Context()), item{}); return err },
	} {
		calls, _ := callsUnder(t, call)
		assert.Equal(t, 3, calls)
	}
}

func TestKeyedPostLeavesAServerWithABadCertificate(t *testing.T) {
	second := serve(t, http1, ok)
	api, err := feign.New[keyedPoster](serve(t, http2, ok).URL, feign.WithPolicy(thrice), feign.WithFailover(second.URL))
	require.NoError(t, err)
	require.NoError(t, api.Post(t.Context(), item{}))
	assert.Equal(t, 1, second.count())
}

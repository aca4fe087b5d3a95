package feign_test

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/feign"
)

type pages struct {
	Page   func(context.Context, feign.Link) (feign.Response[item], error)   `feign:"GET /items?size=9" header:"X-Token: SECRET"`
	Head   func(context.Context) (feign.Response[struct{}], error)           `feign:"HEAD /"`
	Stream func(context.Context) (feign.Response[io.ReadCloser], error)      `feign:"GET /"`
	Later  func(context.Context) <-chan retry.Result[feign.Response[string]] `feign:"GET /"`
}

func TestResponseHasTheStatusAndHeadersOfAnyResult(t *testing.T) {
	api := declare[pages](t, serve(t, http1, unavailable, reply(201, `{"id":7}`, "ETag", "1")))
	page, err := api.Page(t.Context(), "")
	require.NoError(t, err)
	assert.Equal(t, []any{item{7}, 201, "1", feign.Link("")}, []any{page.Value, page.StatusCode, page.Header.Get("ETag"), page.Next})

	head, err := api.Head(t.Context())
	require.NoError(t, err)
	assert.Equal(t, "1", head.Header.Get("ETag"))

	stream, err := api.Stream(t.Context())
	require.NoError(t, err)
	defer stream.Value.Close()
	data, _ := io.ReadAll(stream.Value)
	assert.Equal(t, string(data), (<-api.Later(t.Context())).Value.Value)
	assert.NotEmpty(t, data)
}

func nextOf(t *testing.T, header string) feign.Link {
	t.Helper()
	base := roundTripper(func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: http.StatusNoContent, Header: http.Header{"Link": {header}}}, nil
	})
	api, err := feign.New[pages]("http://me:SECRET@127.0.0.1/v1", feign.WithHTTPClient(&http.Client{Transport: base}))
	require.NoError(t, err)
	page, err := api.Page(t.Context(), "")
	require.NoError(t, err)
	return page.Next
}

var linkHeaders = map[string]feign.Link{
	`<http://127.0.0.1/a?ids=1,2;3>; rel="next"`:               "http://127.0.0.1/a?ids=1,2;3",
	`</p>; rel=prev, <?page=2> ;REL = Next`:                    "http://127.0.0.1/v1/items?page=2",
	`</p>; title="a, <b>; rel=next \"", </n>; rel="last next"`: "http://127.0.0.1/n",
	`</p>; rel="next-archive"`:                                 "",
	`<%zz>; rel=next`:                                          "%zz",
	`rel=next`:                                                 "",
}

func TestNextComesFromTheLinkHeader(t *testing.T) {
	for header, want := range linkHeaders {
		assert.Equal(t, want, nextOf(t, header), header)
	}
}

func FuzzLinkStaysInTheOrigin(f *testing.F) {
	for header, link := range linkHeaders {
		f.Add(header)
		f.Add(string(link))
	}
	f.Add("//127.0.0.1@other.invalid/")
	f.Fuzz(func(t *testing.T, text string) {
		base := roundTripper(func(req *http.Request) (*http.Response, error) {
			assert.Equal(t, "http 127.0.0.1", req.URL.Scheme+" "+req.URL.Hostname())
			return &http.Response{StatusCode: http.StatusNoContent}, nil
		})
		api, err := feign.New[pages]("http://127.0.0.1/v1", feign.WithHTTPClient(&http.Client{Transport: base}))
		require.NoError(t, err)
		_, _ = api.Page(t.Context(), feign.Link(text))
		_, _ = api.Page(t.Context(), nextOf(t, text))
	})
}

func TestLinkTakesThePlaceOfPathAndQuery(t *testing.T) {
	s, away := serve(t, http1, seven), serve(t, http1, seven)
	api, err := feign.New[pages](strings.Replace(s.URL, "://", "://me:pw@", 1) + "/v1?key=k")
	require.NoError(t, err)
	for link, want := range map[string]string{
		"":                                "/v1/items?key=k&size=9",
		s.URL + "/v1/a%2Fb?cursor=x%3D#f": "/v1/a%2Fb?key=k&cursor=x%3D",
		" /v2/items?page=2&key=k\n":       "/v2/items?key=k&page=2",
		"?q=two words":                    "/v1/items?key=k&q=two%20words",
	} {
		_, err := api.Page(t.Context(), feign.Link(link))
		require.NoError(t, err)
		got := s.requests()[s.count()-1]
		user, _, _ := got.BasicAuth()
		assert.Equal(t, []string{want, "SECRET", "me"}, []string{got.RequestURI, got.Header.Get("X-Token"), user})
	}
	for _, link := range []string{away.URL + "?SECRET", strings.TrimPrefix(away.URL, "http:"), strings.Replace(s.URL, "http:", "https:", 1), "%zz?SECRET"} {
		_, err := api.Page(t.Context(), feign.Link(link))
		require.ErrorContains(t, err, "pages.Page: the link ")
		assert.NotContains(t, err.Error(), "SECRET")
	}
	assert.Zero(t, away.count())
}

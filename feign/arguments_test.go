package feign_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry/feign"
)

type shapes struct {
	Kinds    func(context.Context, uint8, bool, float64, time.Time, net.IP) error `feign:"GET /{n}/{b}/v{f}.json?t={t}&ip={ip}"`
	Optional func(context.Context, *int, []string, *string, ...int) error         `feign:"GET /?user={user}&tag={tag}&all&k=v" header:"X-Who: I am {who} | X-N: {n}"`
	Twice    func(context.Context, string, string) error                          `feign:"GET /{a}/{b}?again={a}"`
	Echo     func(context.Context, string) error                                  `feign:"GET /p/{v}/end?q={v}&z=1"`
	Pointer  func(context.Context, *string) error                                 `feign:"GET /p/{v}"`
	Header   func(context.Context, string, http.Header) error                     `feign:"GET" header:"X-A: {a} | X-B: tag"`
	Literal  func(context.Context, string) error                                  `feign:"  get   a b/%2F/100%/é/{ id }/ ? q = x y & r=%26 "`
	Query    func(context.Context, url.Values, int) error                         `feign:"GET /?n={n}"`
	Form     func(context.Context, url.Values, url.Values) error                  `feign:"POST /"`
	Mixed    func(context.Context, *item, url.Values) error                       `feign:"POST /"`
	Text     func(context.Context, string) error                                  `feign:"PUT /"`
	Bytes    func(context.Context, []byte) error                                  `feign:"PUT /" header:"content-type: image/png"`
	Reader   func(context.Context, string, io.Reader) error                       `feign:"PUT /{name}"`
	Parts    func(context.Context, feign.Multipart) error                         `feign:"PUT /" header:"Content-Type: multipart/form-data"`
	Any      func(context.Context, any) error                                     `feign:"PUT /"`
}

// sent returns a client, and a function that checks a call's error and returns its request.
func sent(t *testing.T, basePath string) (*shapes, func(error) received) {
	t.Helper()
	s := serve(t, http1, ok)
	api, err := feign.New[shapes](s.URL + basePath)
	require.NoError(t, err)
	return api, func(err error) received {
		t.Helper()
		require.NoError(t, err)
		return s.requests()[s.count()-1]
	}
}

func TestArgumentsFillTheTemplates(t *testing.T) {
	api, last := sent(t, "")
	ctx, zero, who := t.Context(), 0, "me"

	noon := time.Date(2024, 1, 2, 12, 0, 0, 0, time.FixedZone("", 3600))
	assert.Equal(t, "/7/true/v10000000000000000000000.json?t=2024-01-02T12%3A00%3A00%2B01%3A00&ip=127.0.0.1",
		last(api.Kinds(ctx, 7, true, 1e22, noon, net.IPv4(127, 0, 0, 1))).RequestURI)
	assert.Equal(t, "/x/y?again=x", last(api.Twice(ctx, "x", "y")).RequestURI)
	assert.Equal(t, "/a%20b/%2F/100%25/%C3%A9/a%2Fb/?q=x%20y&r=%26", last(api.Literal(ctx, "a/b")).RequestURI)
	assert.Equal(t, "/?n=1&a=%26&a=2", last(api.Query(ctx, url.Values{"a": {"&", "2"}}, 1)).RequestURI)

	full := last(api.Optional(ctx, &zero, []string{"a", ""}, &who, 1, 2))
	assert.Equal(t, "/?user=0&tag=a&tag=&all&k=v", full.RequestURI)
	assert.Equal(t, "I am me", full.Header.Get("X-Who"))
	assert.Equal(t, []string{"1", "2"}, full.Header["X-N"])

	bare := last(api.Optional(ctx, nil, nil, nil))
	assert.Equal(t, "/?all&k=v", bare.RequestURI)
	assert.NotContains(t, bare.Header, "X-Who")
	assert.NotContains(t, bare.Header, "X-N")
}

func TestPathContinuesTheBaseURL(t *testing.T) {
	for base, want := range map[string]string{
		"/":              "/x/y?again=x",
		"/api":           "/api/x/y?again=x",
		"/api/ \n":       "/api/x/y?again=x",
		"/a%2Fb?v=1 2&w": "/a%2Fb/x/y?v=1%202&w&again=x",
	} {
		api, last := sent(t, base)
		assert.Equal(t, want, last(api.Twice(t.Context(), "x", "y")).RequestURI)
	}
}

func TestHeaderArgumentReplacesTheTags(t *testing.T) {
	api, last := sent(t, "")
	given := http.Header{"x-b": {"1", "2"}, "Host": {"virtual.invalid"}}
	got := last(api.Header(t.Context(), "a; b, c", given))
	assert.Equal(t, "a; b, c", got.Header.Get("X-A"))
	assert.Equal(t, []string{"1", "2"}, got.Header["X-B"])
	assert.Equal(t, "virtual.invalid", got.Host)
	assert.Len(t, given, 2)
}

func FuzzValueIsEscapedExactlyOnce(f *testing.F) {
	for _, seed := range []string{"plain", "a/b", "%2F", "100%", "a b+c", "?x=1&y#z", "../up", "%2e%2e", "{v}", "é\x00\xff\r\n", "", ".", "..", "..."} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		var target string
		api, err := feign.New[shapes]("http://127.0.0.1", feign.WithHTTPClient(&http.Client{
			Transport: roundTripper(func(req *http.Request) (*http.Response, error) {
				target = req.URL.RequestURI()
				return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
			}),
		}))
		require.NoError(t, err)
		err = api.Echo(t.Context(), value)
		if value == "" || value == "." || value == ".." {
			require.ErrorContains(t, err, "feign: shapes.Echo: the path segment {v} is")
			require.Empty(t, target)
			return
		}
		require.NoError(t, err)
		u, err := url.ParseRequestURI(target)
		require.NoError(t, err)
		assert.Equal(t, 3, strings.Count(u.EscapedPath(), "/"))
		assert.Equal(t, "/p/"+value+"/end", u.Path)
		assert.Equal(t, url.Values{"q": {value}, "z": {"1"}}, u.Query())
	})
}

func TestBadArgumentsAreErrorsBeforeAnythingIsSent(t *testing.T) {
	s, ctx := serve(t, http1, ok), t.Context()
	api, unsent, unsentPart := declare[shapes](t, s), streamOf("data"), streamOf("data")
	for want, err := range map[string]error{
		"shapes.Pointer: the path segment {v} is nil":   api.Pointer(ctx, nil),
		`shapes.Reader: the path segment {name} is ""`:  api.Reader(ctx, "", unsent),
		`shapes.Header: the header "X-A" holds a line`:  api.Header(ctx, "SECRET\r\nX-Evil: 1", nil),
		`shapes.Header: the header "a b" holds a line`:  api.Header(ctx, "", http.Header{"a b": {"SECRET"}}),
		"shapes.Text: the context is nil":               api.Text(nil, ""),
		"shapes.Any: encoding the body":                 api.Any(ctx, make(chan int)),
		"shapes.Any: the body is a reader":              api.Any(ctx, strings.NewReader("")),
		"shapes.Kinds: {t}: ":                           api.Kinds(ctx, 0, false, 0, time.Time{}.AddDate(10_000, 0, 0), nil),
		`shapes.Parts: part 1 ("") has no name`:         api.Parts(ctx, feign.Multipart{feign.Field("", ""), feign.File("f", "f", unsentPart)}),
		`shapes.Parts: part 1 ("f") has no content`:     api.Parts(ctx, feign.Multipart{{Name: "f"}}),
		`shapes.Parts: part 1 ("f") has a control char`: api.Parts(ctx, feign.Multipart{feign.File("f", "a\r\nb", streamOf(""))}),
	} {
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "SECRET")
	}
	assert.Zero(t, s.count())
	assertClosedOnce(t, unsent)
	assertClosedOnce(t, unsentPart)
}

func TestBodies(t *testing.T) {
	api, last := sent(t, "")
	ctx, query := t.Context(), url.Values{"q": {"1"}}
	for _, tt := range []struct {
		got                     received
		target, mediaType, body string
	}{
		{last(api.Form(ctx, query, url.Values{"a": {"b c"}})), "/?q=1", "application/x-www-form-urlencoded", "a=b+c"},
		{last(api.Mixed(ctx, &item{1}, query)), "/?q=1", "application/json", `{"id":1}`},
		{last(api.Mixed(ctx, nil, nil)), "/", "", ""},
		{last(api.Text(ctx, `"é"`)), "/", "text/plain; charset=utf-8", `"é"`},
		{last(api.Bytes(ctx, []byte{0, 1})), "/", "image/png", "\x00\x01"},
		{last(api.Reader(ctx, "r", bytes.NewBufferString("data"))), "/r", "application/octet-stream", "data"},
		{last(api.Reader(ctx, "r", streamOf("data"))), "/r", "application/octet-stream", "data"},
		{last(api.Reader(ctx, "r", strings.NewReader(""))), "/r", "application/octet-stream", ""},
		{last(api.Reader(ctx, "r", nil)), "/r", "", ""},
	} {
		assert.Equal(t, []string{tt.target, tt.mediaType, tt.body}, []string{tt.got.RequestURI, tt.got.Header.Get("Content-Type"), tt.got.body})
	}
}

func fileOf(t *testing.T, text string) *os.File {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	file, err := os.Open(path)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, file.Close(), "the file must be left open") })
	return file
}

func TestFileOfAnySizeIsResentFromItsOffset(t *testing.T) {
	s, text := serve(t, http1, unavailable, ok), noise(3<<20)
	file := fileOf(t, "skip"+text)
	_, _ = file.Read(make([]byte, len("skip")))
	require.NoError(t, declare[shapes](t, s).Reader(t.Context(), "f", file))
	assert.True(t, s.requests()[1].body == text) //nolint:testifylint // a diff would be huge
	assert.EqualValues(t, len(text), s.requests()[1].ContentLength)
}

func TestMultipartIsResentWhole(t *testing.T) {
	large, small := noise(2<<20), streamOf("streamed")
	for want, content := range map[string]io.Reader{large: fileOf(t, large), "streamed": small} {
		s := serve(t, http1, unavailable, ok)
		require.NoError(t, declare[shapes](t, s).Parts(t.Context(), feign.Multipart{
			feign.Field(`a"b\`, "value"),
			feign.Field("empty", ""),
			{Name: "file", Filename: `é "1".png`, ContentType: "image/png", Content: content},
		}))
		got := s.requests()[1]
		_, parameters, err := mime.ParseMediaType(got.Header.Get("Content-Type"))
		require.NoError(t, err)
		form, err := multipart.NewReader(strings.NewReader(got.body), parameters["boundary"]).ReadForm(8 << 20)
		require.NoError(t, err)
		assert.Equal(t, map[string][]string{`a"b\`: {"value"}, "empty": {""}}, form.Value)
		part := form.File["file"][0]
		assert.Equal(t, []string{`é "1".png`, "image/png"}, []string{part.Filename, part.Header.Get("Content-Type")})
		file, err := part.Open()
		require.NoError(t, err)
		data, err := io.ReadAll(file)
		require.NoError(t, errors.Join(err, file.Close()))
		assert.True(t, string(data) == want) //nolint:testifylint // a diff would be huge
	}
	assertClosedOnce(t, small)
}

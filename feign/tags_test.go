package feign

import (
	"context"
	"net/url"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// A tag cannot be made at run time for New, so this test starts just below it.
func FuzzTagGivesAnErrorOrAWellFormedRequest(f *testing.F) {
	for _, seed := range []string{
		`feign:"GET /todos/{id}?a={b}"`,
		`feign:"post {a}.{a}/%zz é/?x&=&y=%" header:"A: {b} | B: c"`,
		`feign:"PUT /{a}" retry:"R3/PT5M" resend:"true" json:"-"`,
		`feign:"PUT /%2{a}/{b}"`,
		`feign:"GET /{a}/{b}" feign:"GET /"`,
		`feign:"GET /{a}/{b}",retry:"x"`,
		`feign:GET`, `feign:"\z"`, `feign:"\u00a0"`,
	} {
		f.Add(seed)
	}
	cfg, err := newConfig("http://127.0.0.1/base", nil)
	require.NoError(f, err)
	typ := reflect.TypeFor[func(context.Context, string, string) error]()
	f.Fuzz(func(t *testing.T, tag string) {
		m, err := newMethod(cfg, "Field", reflect.StructField{Type: typ, Tag: reflect.StructTag(tag)}, nil, nil)
		if err != nil {
			return
		}
		req, _, err := m.request([]reflect.Value{reflect.ValueOf(t.Context()), reflect.ValueOf("e/?#"), reflect.ValueOf("%")})
		require.NoError(t, err)
		u, err := url.Parse(req.URL.String())
		require.NoError(t, err)
		require.Equal(t, "127.0.0.1", u.Host)
		require.Equal(t, req.URL.RawPath, u.EscapedPath())
		require.True(t, strings.HasPrefix(u.Path, "/base"))
		require.Empty(t, u.Fragment)
	})
}

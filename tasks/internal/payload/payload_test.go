package payload_test

import (
	"encoding/json"
	"math/big"
	"net/netip"
	"reflect"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/retry/retry/tasks/internal/payload"
)

type (
	Base   struct{ ID int }
	base   struct{ ID int }
	Other  struct{ ID int }
	secret struct{ token string } //nolint:unused // its being unexported is the point
	Tree   struct{ Children []*Tree }
	Loop   struct{ *Loop }

	writeOnly  struct{}
	ownMethods struct {
		time.Time

		Zone string
	}
	promoted struct {
		time.Time

		Zone string
	}
)

func (writeOnly) MarshalJSON() ([]byte, error)    { return []byte("1"), nil }
func (o ownMethods) MarshalJSON() ([]byte, error) { return json.Marshal([]any{o.Time, o.Zone}) }
func (o *ownMethods) UnmarshalJSON(data []byte) error {
	return json.Unmarshal(data, &[]any{&o.Time, &o.Zone})
}

func TestCheckAcceptsWhatSurvives(t *testing.T) {
	for _, req := range []any{
		0, "", []byte{}, struct{}{}, &Base{}, Tree{}, time.Time{}, ownMethods{}, json.RawMessage{},
		struct{ base }{}, struct{ *Base }{}, struct{ time.Time }{},
		map[int]string{}, map[netip.Addr]*big.Int{}, []big.Int{},
		struct {
			A, B Base
			Skip chan int `json:"-"`
			skip func()   `json:"-"`
			_    int
		}{},
		struct {
			Base
			Other `json:"other"`
		}{},
	} {
		require.NoError(t, payload.Check(reflect.TypeOf(req)), "%T", req)
	}
}

func TestCheckNamesWhatWouldBeLost(t *testing.T) {
	for _, c := range []struct {
		req  any
		want string
	}{
		{secret{}, "secret.token would not survive as JSON: it is not exported"},
		{&secret{}, "secret.token "},
		{struct{ Items []map[string]*secret }{}, "request.Items[][].token "},
		{struct{ *base }{}, "request.base "},
		{struct{ Value any }{}, "request.Value would not survive as JSON: a value in an interface"},
		{struct{ Err error }{}, "request.Err "},
		{map[string]any{}, "request[] "},
		{struct{ Done chan int }{}, "JSON has no chan"},
		{struct{ Do func() }{}, "JSON has no func"},
		{struct{ Z complex128 }{}, "JSON has no complex128"},
		{map[Base]int{}, "cannot be the key"},
		{map[string]big.Int{}, "store pointers"},
		{writeOnly{}, "no method to unmarshal"},
		{promoted{}, "promoted.Zone would not survive as JSON: the embedded Time"},
		{Loop{}, "same JSON name"},
		{struct {
			Base
			Other
		}{}, "request.Other.ID would not survive as JSON: it has the same JSON name as request.Base.ID"},
		{struct {
			ID   int
			Code int `json:"ID,omitempty"`
		}{}, "request.Code "},
	} {
		require.ErrorContains(t, payload.Check(reflect.TypeOf(c.req)), c.want)
	}
}

func TestBlankShowsTheShape(t *testing.T) {
	require.JSONEq(t, `{"ID":0}`, string(payload.Blank[Base]()))
	require.JSONEq(t, `{"ID":0}`, string(payload.Blank[*Base]()))
	require.Equal(t, "null", string(payload.Blank[struct{ *time.Time }]()))
}

func TestEncodeRefusesNil(t *testing.T) {
	_, err := payload.Encode(new(*Base))
	require.ErrorContains(t, err, "nil")
	_, err = payload.Encode(new([]int))
	require.NoError(t, err)
}

func FuzzTextSurvivesOrIsRefused(f *testing.F) {
	for _, seed := range []string{"", "a\x00<b>", "\xff", "\uFFFD", `\ufffd`, `\\ufffd`, "\\\xff", "\u2028"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		data, err := payload.Encode(&text)
		require.Equal(t, utf8.ValidString(text), err == nil)
		if err == nil {
			got, err := payload.Decode[string](data)
			require.NoError(t, err)
			require.Equal(t, text, got)
		}
	})
}

func FuzzParseAcceptsOnlyJSON(f *testing.F) {
	for _, seed := range []string{`{"Children":[{},null]}`, `{} x`, `{"a":1}`, ""} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if _, err := payload.Decode[Tree](text); err == nil {
			require.True(t, json.Valid(text))
		}
		_, _ = payload.Parse[Tree](text)
	})
}

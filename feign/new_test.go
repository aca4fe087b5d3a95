package feign_test

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry/feign"
)

type (
	callCtx = context.Context
	plain   = func(callCtx) error
)

// Each field's name leads to its error in TestNewNamesEveryFieldThatIsWrong.
type broken struct {
	NotAFunction  int
	NoTag         plain
	hidden        plain                             `feign:"GET /"` //nolint:unused // New must refuse it
	NoVerb        plain                             `feign:"/todos"`
	WrongVerb     plain                             `feign:"GTE /todos"`
	Absolute      plain                             `feign:"GET http://127.0.0.1/todos"`
	Dots          plain                             `feign:"GET /a/%2e%2E/b"`
	Fragment      plain                             `feign:"GET /a#b"`
	Unclosed      func(callCtx, int) error          `feign:"GET /{id"`
	Unopened      plain                             `feign:"GET /id}"`
	Unnamed       func(callCtx, int) error          `feign:"GET /{}"`
	QueryName     func(callCtx, int) error          `feign:"GET /?{name}"`
	BadHeader     plain                             `feign:"GET /" header:"Accept text/plain"`
	BadRetry      plain                             `feign:"GET /" retry:"attempts=many"`
	BadResend     plain                             `feign:"GET /" resend:"perhaps"`
	Misspelled    plain                             `feign:"GET /" retyr:"attempts=5"`
	NoContext     func(int) error                   `feign:"GET /{id}"`
	TooFew        plain                             `feign:"GET /{id}"`
	TooMany       func(callCtx, item, item) error   `feign:"POST /"`
	GetWithBody   func(callCtx, int) error          `feign:"GET /todos/:id"`
	StructInPath  func(callCtx, item) error         `feign:"GET /{id}"`
	SliceInPath   func(callCtx, []int) error        `feign:"GET /{ids}"`
	TwoSlices     func(callCtx, []int, []int) error `feign:"GET /?p={x},{y}"`
	ChannelBody   func(callCtx, chan int) error     `feign:"POST /"`
	StructAsForm  func(callCtx, item) error         `feign:"POST /" header:"Content-Type: application/x-www-form-urlencoded"`
	NoError       func(callCtx) item                `feign:"GET /"`
	WrongChannel  func(callCtx) <-chan item         `feign:"GET /"`
	Undecodable   func(callCtx) (io.Reader, error)  `feign:"GET /"`
	HeadWithValue func(callCtx) (item, error)       `feign:"HEAD /"`
	Nested        struct{ Inner plain }
}

func TestNewNamesEveryFieldThatIsWrong(t *testing.T) {
	api, err := feign.New[broken]("http://127.0.0.1", feign.WithMethodPolicy("Absent", thrice))
	require.Error(t, err)
	assert.Nil(t, api)
	got := map[string]string{}
	for line := range strings.Lines(err.Error()) {
		field, cause, _ := strings.Cut(strings.TrimPrefix(line, "feign: broken."), ": ")
		got[field] = cause
	}
	want := map[string]string{
		"NotAFunction":  "its type is int",
		"NoTag":         "it needs a tag",
		"hidden":        "not exported",
		"NoVerb":        "does not start with an HTTP method",
		"WrongVerb":     "does not start with an HTTP method",
		"Absolute":      "it must continue the base URL's",
		"Dots":          `an empty, "." or ".." segment`,
		"Fragment":      "has a fragment",
		"Unclosed":      "malformed placeholder",
		"Unopened":      "malformed placeholder",
		"Unnamed":       "malformed placeholder",
		"QueryName":     "needs a fixed name",
		"BadHeader":     "header 1 is malformed",
		"BadRetry":      "many",
		"BadResend":     "neither true nor false",
		"Misspelled":    "tag retyr: unknown",
		"NoContext":     "first argument must be a context.Context",
		"TooFew":        "no argument is left to fill {id}",
		"TooMany":       "2 arguments fill no placeholder",
		"GetWithBody":   "argument 2 fills no placeholder, and a GET has no body",
		"StructInPath":  "argument 2 fills {id}, but feign_test.item is no string",
		"SliceInPath":   "a slice fills the path segment {ids}",
		"TwoSlices":     "{x} and {y} are both slices",
		"ChannelBody":   "chan int cannot be encoded",
		"StructAsForm":  "must be a url.Values",
		"NoError":       "it must return error",
		"WrongChannel":  "it must return error",
		"Undecodable":   "no response can be decoded into io.Reader",
		"HeadWithValue": "has no body",
		"Nested.Inner":  "it needs a tag",
		"Absent":        "no such function",
	}
	assert.Len(t, got, len(want))
	for field, cause := range want {
		assert.Contains(t, got[field], cause, field)
	}
}

func TestNewRefusesWhatIsNoClient(t *testing.T) {
	_, err := feign.New[*items]("http://127.0.0.1")
	assert.ErrorContains(t, err, "is not a struct")
	_, err = feign.New[struct{}]("http://127.0.0.1")
	assert.ErrorContains(t, err, "has no exported function")
}

func TestNewRefusesABadBaseURLWithoutRepeatingIt(t *testing.T) {
	for base, want := range map[string]string{
		"":                        "must start with http://",
		"SECRET.invalid/api":      "must start with http://",
		"ftp://SECRET":            "must start with http://",
		"http:///SECRET":          "has no host",
		"http://me:SECRET/x@host": "is not a well-formed URL",
		"http://host/#SECRET":     "has a fragment",
	} {
		_, err := feign.New[items](base)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "SECRET")
	}
}

type health struct {
	Ping plain `feign:"GET /ping"`
}

func TestNestedAndEmbeddedStructsAreFilled(t *testing.T) {
	type api struct {
		health
		Admin   health
		Skipped *http.Client `feign:"-"`
	}
	s := serve(t, http1, ok, reply(409, ""), ok)
	client := declare[api](t, s, feign.WithMethodPolicy("Admin.Ping", anything))
	assert.NoError(t, client.Ping(t.Context()))
	assert.NoError(t, client.Admin.Ping(t.Context()))
}

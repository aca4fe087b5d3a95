// Package shapes holds interfaces that are hard to decorate.
package shapes

import (
	"bufio"
	"bytes"
	"container/list"
	stdcontext "context"
	"database/sql"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"time"

	"example.com/shapes/model"
	other "example.com/shapes/other/model"
)

// These take the names of packages that a decorator imports.
var retry, cmp, rules int

// This does not compile until the decorator is written.
var _ = NewRetryingRepository[string, int]

type Context = stdcontext.Context

type Repository[K comparable, V any] interface {
	model.Lister[V]
	io.Closer
	fmt.Stringer
	Get(ctx Context, key K) (V, error)
	Delete(ctx Context, keys ...K) (int, error)
	Ping(Context) error
	Reset()
	Has(ctx Context, key K) bool
	Logf(format string, args ...any)
	Backwards(Context) (error, int)
}

type Users = Repository[model.ID, *url.Userinfo]

type ByName[V fmt.Stringer] = Repository[string, V]

type odd[T *int | *string, _ any] interface {
	next(ctx Context, r, err, result int) (int, error)
	policies(int, Context, string, Context) (int, string, error)
	Shadow(context Context, error string, url url.URL, time time.Time) (*url.URL, time.Duration, error)
	Blank(_ Context, _ int, arg T, _ ...[]int) (_ int, result2 string, _ error)
	Twins(Context, model.ID, other.ID) (struct {
		A model.ID `json:"a"`
	}, error)
	Unrelated(T int)
}

type Tree struct {
	Children []*Tree
	Born     sql.NullTime
}

type Subscription struct{ C <-chan int }

type Report struct{ Text bytes.Buffer }

type Hazards interface {
	Upload(ctx Context, body io.Reader) error
	Export(ctx Context, to io.Writer) error
	Each(ctx Context, visit func(int) error) error
	Drain(ctx Context, items <-chan int) error
	Do(ctx Context, req *http.Request) (*http.Response, error)
	Open(Context) (io.ReadCloser, error)
	Query(Context) (*sql.Rows, error)
	QueryRow(Context) (*sql.Row, error)
	Begin(Context) (*sql.Tx, error)
	Watch(Context) (iter.Seq[int], error)
	CopyFrom(ctx Context, rows interface{ Next() bool }) error
	Lines(ctx Context, lines *bufio.Scanner) error
	Import(ctx Context, from *json.Decoder) error
	Feed(ctx Context, to interface{ Send(int) error }) error
	Report(ctx Context, to *Report) error
	Relay(ctx Context, from Subscription) error
	Subscribe(Context) (*Subscription, error)
	Lease(Context) (Context, error)
	Pages(Context) (interface{ Next() (int, error) }, error)
	Session(Context) (struct{ Tx *sql.Tx }, error)
	Schedule(ctx Context, every interface{ Next(time.Time) time.Time }, node *list.Element) error
	Harmless(ctx Context, tree *Tree, options ...func(*Tree)) (*sql.NullTime, *Tree, error)
}

package shapes

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/shapes/model"
	toolkit "github.com/retry/retry"
	"github.com/retry/retry/backoff"
	limits "github.com/retry/retry/rules"
)

var errBusy = errors.New("busy")

func attempts(n int) *toolkit.Policy {
	return toolkit.New(limits.MaxAttempts(n), backoff.None()).WithAttemptTimeout(time.Hour)
}

// flaky fails its first two calls.
type flaky struct {
	Repository[string, int]
	Hazards
	calls int
	ctx   context.Context
	keys  []string
}

func (f *flaky) fail(ctx context.Context) error {
	f.ctx = ctx
	if f.calls++; f.calls < 3 {
		return errBusy
	}
	return nil
}

func (f *flaky) Close() error                                 { return f.fail(nil) }
func (f *flaky) Ping(ctx Context) error                       { return f.fail(ctx) }
func (f *flaky) Has(ctx Context, _ string) bool               { return f.fail(ctx) == nil }
func (f *flaky) Upload(ctx Context, _ io.Reader) error        { return f.fail(ctx) }
func (f *flaky) Open(ctx Context) (io.ReadCloser, error)      { return nil, f.fail(ctx) }
func (f *flaky) Delete(ctx Context, k ...string) (int, error) { f.keys = k; return len(k), f.fail(ctx) }

func (f *flaky) List(ctx Context, after model.ID) ([]int, model.ID, error) {
	err := f.fail(ctx)
	return []int{f.calls}, after + "+", err
}

func TestResultsAreTheLastAttempts(t *testing.T) {
	f := new(flaky)
	items, next, err := NewRetryingRepository[string, int](f, attempts(3), RepositoryPolicies{}).List(t.Context(), "a")
	if !slices.Equal(items, []int{3}) || next != "a+" || err != nil {
		t.Error(items, next, err)
	}
	if _, ok := f.ctx.Deadline(); !ok {
		t.Error("the method did not get the attempt's context")
	}
}

func TestAnOverrideBindsOneMethod(t *testing.T) {
	f := new(flaky)
	r := NewRetryingRepository[string, int](f, attempts(3), RepositoryPolicies{Delete: attempts(2)})
	n, err := r.Delete(t.Context(), "a", "b")
	if n != 2 || !errors.Is(err, toolkit.ErrExhausted) || !errors.Is(err, errBusy) || !slices.Equal(f.keys, []string{"a", "b"}) {
		t.Error(n, err, f.keys)
	}
	f.calls = 0
	if err := r.Ping(t.Context()); err != nil {
		t.Error(err)
	}
}

func TestANilPolicyIsTheDefault(t *testing.T) {
	if err := NewRetryingRepository[string, int](new(flaky), nil, RepositoryPolicies{}).Ping(t.Context()); err != nil {
		t.Error(err)
	}
}

func TestOtherMethodsPassThrough(t *testing.T) {
	f := new(flaky)
	r := NewRetryingRepository[string, int](f, attempts(3), RepositoryPolicies{})
	if r.Close() != errBusy || r.Has(t.Context(), "a") || f.calls != 2 {
		t.Error(f.calls)
	}
}

func TestAReaderIsUsedOnceUnlessOverridden(t *testing.T) {
	for want, overrides := range map[int]HazardsPolicies{1: {}, 3: {Upload: attempts(3)}} {
		f := new(flaky)
		_ = NewRetryingHazards(f, attempts(3), overrides).Upload(t.Context(), strings.NewReader("a"))
		if f.calls != want {
			t.Errorf("%d calls, want %d", f.calls, want)
		}
	}
}

func TestAnOpenResultKeepsItsContext(t *testing.T) {
	f := new(flaky)
	if _, err := NewRetryingHazards(f, attempts(3), HazardsPolicies{}).Open(t.Context()); err != nil || f.ctx.Err() != nil {
		t.Error(err, f.ctx.Err())
	}
}

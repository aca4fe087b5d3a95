package hedge_test

import (
	"context"
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/hedge"
	"github.com/retry/retry/internal/soak"
)

const (
	ms    = time.Millisecond
	hangs = time.Hour
)

var errFirst, errHedge = errors.New("first"), errors.New("hedge")

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

type reply struct {
	took time.Duration
	err  error
}

// script is an operation whose attempts take their replies in turn, and return
// their numbers.
type script struct {
	replies          []reply
	started, running atomic.Int32
}

func (s *script) run(ctx context.Context) (int, error) {
	n := int(s.started.Add(1)) - 1
	s.running.Add(1)
	defer s.running.Add(-1)
	if err := sleep(ctx, s.replies[n].took); err != nil {
		time.Sleep(time.Nanosecond) // a call that did not wait for its losers would return first
		return n, err
	}
	return n, s.replies[n].err
}

func TestTheFirstSuccessWins(t *testing.T) {
	for name, c := range map[string]struct {
		maxHedges int
		replies   []reply // one for each attempt that must start
		winner    int
		err       error
		took      time.Duration
	}{
		"a quick success":                  {1, []reply{{9 * ms, nil}}, 0, nil, 9 * ms},
		"a quick failure":                  {1, []reply{{9 * ms, errFirst}}, 0, errFirst, 9 * ms},
		"the hedge is faster":              {1, []reply{{hangs, nil}, {5 * ms, nil}}, 1, nil, 15 * ms},
		"the first is faster":              {1, []reply{{12 * ms, nil}, {hangs, nil}}, 0, nil, 12 * ms},
		"only one hedge":                   {1, []reply{{50 * ms, nil}, {hangs, nil}}, 0, nil, 50 * ms},
		"the first fails":                  {1, []reply{{12 * ms, errFirst}, {30 * ms, nil}}, 1, nil, 40 * ms},
		"the first fails for good":         {1, []reply{{12 * ms, retry.Permanent(errFirst)}, {30 * ms, nil}}, 0, errFirst, 12 * ms},
		"the hedge fails":                  {1, []reply{{50 * ms, nil}, {ms, errHedge}}, 0, nil, 50 * ms},
		"the hedge fails for good":         {1, []reply{{50 * ms, nil}, {ms, retry.Permanent(errHedge)}}, 0, nil, 50 * ms},
		"both fail, the hedge sooner":      {1, []reply{{50 * ms, errFirst}, {ms, errHedge}}, 0, errFirst, 50 * ms},
		"both fail, the hedge later":       {1, []reply{{12 * ms, errFirst}, {30 * ms, errHedge}}, 0, errFirst, 40 * ms},
		"three hedges, a delay apart":      {3, []reply{{hangs, nil}, {hangs, nil}, {hangs, nil}, {25 * ms, nil}}, 3, nil, 55 * ms},
		"a failure starts no other hedges": {3, []reply{{50 * ms, nil}, {ms, errHedge}}, 0, nil, 50 * ms},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s, began := &script{replies: c.replies}, time.Now()
				winner, err := hedge.Wrap(hedge.New(hedge.WithDelay(10*ms), hedge.WithMaxHedges(c.maxHedges)), s.run)(t.Context())
				assert.Zero(t, s.running.Load(), "attempts that outlived the call")
				assert.Equal(t, c.winner, winner)
				assert.ErrorIs(t, err, c.err)
				assert.Equal(t, c.took, time.Since(began).Round(ms))
				time.Sleep(time.Second)
				assert.EqualValues(t, len(c.replies), s.started.Load())
			})
		})
	}
}

func TestTheCallersContextEndsAllAttempts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 15*ms)
		defer cancel()
		s := &script{replies: []reply{{hangs, nil}, {hangs, nil}}}
		_, err := hedge.Wrap(hedge.New(hedge.WithDelay(10*ms), hedge.WithMaxHedges(5)), s.run)(ctx)
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.EqualValues(t, 2, s.started.Load())
		assert.Zero(t, s.running.Load())
	})
}

func TestEveryContextEndsWithTheCall(t *testing.T) {
	for _, err := range []error{nil, errFirst} {
		synctest.Test(t, func(t *testing.T) {
			contexts := make(chan context.Context, 2)
			_, _ = hedge.Wrap(hedge.New(hedge.WithDelay(ms)), func(ctx context.Context) (int, error) {
				contexts <- ctx
				time.Sleep(5 * ms)
				return 0, err
			})(t.Context())
			assert.Error(t, (<-contexts).Err())
			assert.Error(t, (<-contexts).Err())
		})
	}
}

type conn struct{ closed atomic.Int32 }

func (c *conn) Close() error { c.closed.Add(1); return nil }

// closers cannot be compared with ==.
type closers []*conn

func (c closers) Close() error { return c[0].Close() }

// bothSucceed returns the result of a call whose attempts return first and then second.
func bothSucceed[T any](t *testing.T, first, second T) (result T) {
	synctest.Test(t, func(t *testing.T) {
		values := make(chan T, 2)
		values <- first
		values <- second
		var err error
		result, err = hedge.Wrap(hedge.New(hedge.WithDelay(ms)), func(context.Context) (T, error) {
			time.Sleep(5 * ms)
			return <-values, nil
		})(t.Context())
		require.NoError(t, err)
	})
	return result
}

func TestALosersValueIsClosed(t *testing.T) {
	winner, loser := new(conn), new(conn)
	assert.Same(t, winner, bothSucceed(t, winner, loser))
	bothSucceed[io.Closer](t, winner, loser)
	bothSucceed(t, closers{winner}, closers{loser})
	assert.EqualValues(t, 3, loser.closed.Load())

	bothSucceed(t, winner, winner)
	bothSucceed(t, winner, nil)
	bothSucceed[io.Closer](t, winner, nil)
	assert.Zero(t, winner.closed.Load())
}

func TestAPanicReachesTheCallerAndLeavesNothingBehind(t *testing.T) {
	for name, c := range map[string]struct {
		culprit int32
		fail    func()
		check   func(*testing.T, any)
	}{
		"in the first attempt": {1, func() { panic(errFirst) }, func(t *testing.T, value any) { assert.Same(t, errFirst, value) }},
		"in the hedge": {2, func() { panic(errHedge) }, func(t *testing.T, value any) {
			require.IsType(t, new(retry.PanicError), value)
			assert.ErrorIs(t, value.(error), errHedge)
			assert.Contains(t, string(value.(*retry.PanicError).Stack), "hedge_test.go")
		}},
		"Goexit in the hedge": {2, runtime.Goexit, func(t *testing.T, value any) {
			require.IsType(t, new(retry.PanicError), value)
			assert.ErrorContains(t, value.(error), "Goexit")
		}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var started atomic.Int32
				other := new(conn)
				defer func() {
					c.check(t, recover())
					assert.EqualValues(t, 1, other.closed.Load())
				}()
				_, _ = hedge.Wrap(hedge.New(hedge.WithDelay(ms)), func(ctx context.Context) (*conn, error) {
					if started.Add(1) == c.culprit {
						time.Sleep(5 * ms)
						c.fail()
					}
					<-ctx.Done()
					return other, nil
				})(t.Context())
			})
		})
	}
}

func TestBadArgumentsPanic(t *testing.T) {
	op := func(context.Context) (int, error) { return 0, nil }
	assert.PanicsWithValue(t, "hedge.WithDelay: d is 0s, and must be at least 1ns", func() { hedge.WithDelay(0) })
	assert.Panics(t, func() { hedge.WithMaxHedges(0) })
	assert.Panics(t, func() { hedge.WithExtraLoad(0) })
	assert.Panics(t, func() { hedge.WithExtraLoad(math.NaN()) })
	assert.PanicsWithValue(t, "hedge.WithExtraLoad: share is 10, and must be at most 1", func() { hedge.WithExtraLoad(10) })
	assert.Panics(t, func() { hedge.New(hedge.Option{}) })
	assert.Panics(t, func() { hedge.Wrap(nil, op) })
	assert.Panics(t, func() { hedge.Wrap[int](hedge.New(), nil) })
}

// The delay is near the attempts' latency, so that hedges start as calls end.
func TestSoakEveryValueIsReturnedOrClosedOnce(t *testing.T) {
	h := hedge.New(hedge.WithDelay(100*time.Microsecond), hedge.WithMaxHedges(2), hedge.WithExtraLoad(1))
	var opened, closed, losers atomic.Int64
	call := func() {
		var mu sync.Mutex
		var conns []*conn
		ctx, cancel := context.WithTimeout(t.Context(), 5*ms)
		defer cancel()
		won, err := hedge.Wrap(h, func(ctx context.Context) (*conn, error) {
			switch rand.N(10) {
			case 0:
				return nil, sleep(ctx, hangs)
			case 1:
				return nil, errFirst
			}
			time.Sleep(rand.N(300 * time.Microsecond))
			mu.Lock()
			defer mu.Unlock()
			conns = append(conns, new(conn))
			return conns[len(conns)-1], nil
		})(ctx)
		if err == nil {
			assert.Zero(t, won.closed.Load())
			_ = won.Close()
			losers.Add(int64(len(conns) - 1))
		}
		for _, c := range conns { // without mu: no attempt is left to race with
			opened.Add(1)
			closed.Add(int64(c.closed.Load()))
		}
	}
	soak.Run(t, func() {
		var calls sync.WaitGroup
		for range 200 {
			calls.Go(call)
		}
		calls.Wait()
	})
	assert.Equal(t, opened.Load(), closed.Load())
	assert.Positive(t, losers.Load())
}

package controlplane

import (
	"context"
	"sync"
	"time"
)

const (
	// cacheWait is how long a page waits for a value when it can show the last one.
	cacheWait = 200 * time.Millisecond
	// cacheMaxAge is the age from which a value is not shown.
	cacheMaxAge = time.Minute
	// After a slow query, the next one waits cacheRest times as long as that one took.
	cacheRest = 5
	// cacheMaxRest leaves time to renew a value before it is too old.
	cacheMaxRest = 30 * time.Second
	// cacheTimeout bounds a query, which may outlast the request that started it.
	cacheTimeout = 30 * time.Second
)

// A cache holds the result of a query whose cost grows with the number of tasks.
// While the query is quick, each visitor gets a new result. Once it is slow they
// get the last one, and one query at a time renews that in the background.
type cache[T any] struct {
	query func(context.Context) (T, error)

	mu        sync.Mutex
	last      reading[T]
	pending   *pendingReading
	restUntil time.Time
	changed   time.Time
}

// A reading is a result of a cache's query, which nobody may change.
type reading[T any] struct {
	Value T
	At    time.Time // when the query began; zero if there is no result yet
	Fresh bool      // this node has changed no task since then
}

type pendingReading struct {
	began time.Time
	done  chan struct{}
	err   error // set once done is closed
}

func newCache[T any](query func(context.Context) (T, error)) *cache[T] {
	return &cache[T]{query: query}
}

func (c *cache[T]) get(ctx context.Context) (reading[T], error) {
	if next := c.renew(ctx); next != nil {
		var waited <-chan time.Time
		if !c.latest().At.IsZero() {
			waited = time.After(cacheWait - time.Since(next.began))
		}
		select {
		case <-next.done:
			return c.latest(), next.err
		case <-ctx.Done():
			return c.latest(), ctx.Err()
		case <-waited:
		}
	}
	return c.latest(), nil
}

func (c *cache[T]) latest() reading[T] {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.last.At) >= cacheMaxAge {
		return reading[T]{}
	}
	return reading[T]{c.last.Value, c.last.At, !c.last.At.Before(c.changed)}
}

// renew returns the query in progress, which it may start, or nil until restUntil.
func (c *cache[T]) renew(ctx context.Context) *pendingReading {
	c.mu.Lock()
	defer c.mu.Unlock()
	if resting := time.Now().Before(c.restUntil) && !c.last.At.Before(c.changed); c.pending == nil && !resting {
		c.pending = &pendingReading{began: time.Now(), done: make(chan struct{})}
		go c.read(context.WithoutCancel(ctx), c.pending)
	}
	return c.pending
}

func (c *cache[T]) read(ctx context.Context, r *pendingReading) {
	defer close(r.done)
	ctx, cancel := context.WithTimeout(ctx, cacheTimeout)
	defer cancel()
	value, err := c.query(ctx)

	c.mu.Lock()
	defer c.mu.Unlock()
	c.pending, r.err = nil, err
	if err == nil {
		c.last = reading[T]{Value: value, At: r.began}
		if took := time.Since(r.began); took > cacheWait {
			c.restUntil = time.Now().Add(min(cacheRest*took, cacheMaxRest))
		}
	}
}

// outdate records that tasks have changed, so that the next get starts a query at once.
func (c *cache[T]) outdate() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.changed = time.Now()
}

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
	cacheMaxAge = 2 * time.Minute
	// cacheRest is how many times as long as a slow query took the database is then left alone.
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
	last      *reading[T] // the latest that succeeded
	pending   *reading[T]
	restUntil time.Time
}

// A reading is one run of a cache's query. Its value and error are set once done is closed.
type reading[T any] struct {
	began time.Time
	done  chan struct{}
	value T
	err   error
}

func newCache[T any](query func(context.Context) (T, error)) *cache[T] {
	return &cache[T]{query: query}
}

// get returns a value, which the caller must not change, and when it was read.
func (c *cache[T]) get(ctx context.Context) (value T, at time.Time, err error) {
	c.mu.Lock()
	last, resting := c.last, time.Now().Before(c.restUntil)
	if last != nil && time.Since(last.began) >= cacheMaxAge {
		last = nil
	}
	if last != nil && resting {
		c.mu.Unlock()
		return last.value, last.began, nil
	}
	if c.pending == nil {
		c.pending = &reading[T]{began: time.Now(), done: make(chan struct{})}
		go c.read(context.WithoutCancel(ctx), c.pending)
	}
	next := c.pending
	c.mu.Unlock()

	var impatient <-chan time.Time
	if last != nil {
		impatient = time.After(cacheWait - time.Since(next.began))
	}
	select {
	case <-next.done:
		return next.value, next.began, next.err
	case <-impatient:
		return last.value, last.began, nil
	case <-ctx.Done():
		return value, at, ctx.Err()
	}
}

func (c *cache[T]) read(ctx context.Context, r *reading[T]) {
	defer close(r.done)
	ctx, cancel := context.WithTimeout(ctx, cacheTimeout)
	defer cancel()
	r.value, r.err = c.query(ctx)

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pending != r {
		return // it has expired
	}
	c.pending = nil
	if r.err == nil {
		c.last = r
		if took := time.Since(r.began); took > cacheWait {
			c.restUntil = time.Now().Add(min(cacheRest*took, cacheMaxRest))
		}
	}
}

// expire makes the next visitor wait for a query that begins after this call.
func (c *cache[T]) expire() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.last, c.pending, c.restUntil = nil, nil, time.Time{}
}

package riverengine

import (
	"context"
	"sync"
)

const maxSenders = 3 // beyond the first, only for full batches

// batcher gathers the writes that arrive while one transaction is on its way to
// disk, and makes them in the next. A lone write waits for nothing, and when
// there are none no goroutine is left.
type batcher[In, Out any] struct {
	// write commits items, and returns a result for each. It returns none if it
	// failed before the commit.
	write func(items []In) ([]Out, error)
	size  int // of a full batch

	mu      sync.Mutex
	queue   []*batch[In, Out]
	senders int
}

type batch[In, Out any] struct {
	items   []In
	results []Out // nil unless the transaction came as far as its commit
	err     error
	done    chan struct{}
}

// add writes an item, and returns once that has committed. If it returns
// neither a result nor an error, the item has certainly not been written, and the
// caller should try alone: the fault may be another item's.
func (b *batcher[In, Out]) add(ctx context.Context, item In) (*Out, error) {
	b.mu.Lock()
	if len(b.queue) == 0 || len(b.queue[len(b.queue)-1].items) == b.size {
		b.queue = append(b.queue, &batch[In, Out]{done: make(chan struct{})})
	}
	last := b.queue[len(b.queue)-1]
	i := len(last.items)
	last.items = append(last.items, item)
	if b.senders == 0 || b.senders < maxSenders && len(last.items) == b.size {
		b.senders++
		go b.sendAll()
	}
	b.mu.Unlock()

	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-last.done:
	}
	switch {
	case last.results == nil:
		return nil, nil
	case last.err != nil:
		return nil, last.err
	default:
		return &last.results[i], nil
	}
}

func (b *batcher[In, Out]) sendAll() {
	for next := b.take(); next != nil; next = b.take() {
		next.results, next.err = b.write(next.items)
		close(next.done)
	}
}

func (b *batcher[In, Out]) take() *batch[In, Out] {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.queue) == 0 {
		b.queue = nil
		b.senders--
		return nil
	}
	first := b.queue[0]
	b.queue[0], b.queue = nil, b.queue[1:]
	return first
}

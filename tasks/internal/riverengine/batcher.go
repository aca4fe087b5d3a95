package riverengine

import (
	"cmp"
	"context"
	"sync"
	"time"
)

const (
	maxBatch     = 250
	maxSenders   = 3 // beyond the first, only for full batches
	batchTimeout = 30 * time.Second
)

// batcher gathers the writes that arrive while one transaction is on its way to
// disk, and makes them in the next. A lone write waits for nothing, and when
// there are none no goroutine is left.
type batcher[Tx, In, Out any] struct {
	pool Pool[Tx]
	// write returns a result for each item.
	write func(ctx context.Context, tx Tx, items []In) ([]Out, error)
	// patience limits write, so that one item whose row is locked does not hold
	// up the others for long.
	patience time.Duration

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
func (b *batcher[Tx, In, Out]) add(ctx context.Context, item In) (*Out, error) {
	b.mu.Lock()
	if len(b.queue) == 0 || len(b.queue[len(b.queue)-1].items) == maxBatch {
		b.queue = append(b.queue, &batch[In, Out]{done: make(chan struct{})})
	}
	last := b.queue[len(b.queue)-1]
	i := len(last.items)
	last.items = append(last.items, item)
	if b.senders == 0 || b.senders < maxSenders && len(last.items) == maxBatch {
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

func (b *batcher[Tx, In, Out]) sendAll() {
	for next := b.take(); next != nil; next = b.take() {
		b.send(next)
	}
}

func (b *batcher[Tx, In, Out]) send(next *batch[In, Out]) {
	defer close(next.done)
	ctx, cancel := context.WithTimeout(context.Background(), batchTimeout)
	defer cancel()
	next.err = b.pool.InTx(ctx, func(tx Tx) error {
		ctx, cancel := context.WithTimeout(ctx, cmp.Or(b.patience, batchTimeout))
		defer cancel()
		results, err := b.write(ctx, tx, next.items)
		if err == nil {
			next.results = results
		}
		return err
	})
}

func (b *batcher[Tx, In, Out]) take() *batch[In, Out] {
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

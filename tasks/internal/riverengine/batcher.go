package riverengine

import (
	"context"
	"sync"

	"github.com/retry/retry/tasks"
)

const maxBatch = 256

// batcher gathers the inserts that arrive while one is on its way to disk, and
// sends them together. A lone insert waits for nothing, and when there are none
// no goroutine is left.
type batcher struct {
	// insert returns nil, nil if it has certainly stored nothing.
	insert func([]tasks.Record) ([]tasks.Record, error)

	mu      sync.Mutex
	queue   []*batch
	sending bool
}

type batch struct {
	recs []tasks.Record // replaced by the results before done is closed
	err  error
	done chan struct{}
}

// add returns the one stored task, or nil, nil if the caller should try alone.
func (b *batcher) add(ctx context.Context, rec tasks.Record) ([]tasks.Record, error) {
	b.mu.Lock()
	if len(b.queue) == 0 || len(b.queue[len(b.queue)-1].recs) == maxBatch {
		b.queue = append(b.queue, &batch{done: make(chan struct{})})
	}
	last := b.queue[len(b.queue)-1]
	i := len(last.recs)
	last.recs = append(last.recs, rec)
	if !b.sending {
		b.sending = true
		go b.send()
	}
	b.mu.Unlock()

	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-last.done:
	}
	if last.recs == nil || last.err != nil {
		return nil, last.err
	}
	return last.recs[i : i+1 : i+1], nil
}

func (b *batcher) send() {
	for next := b.take(); next != nil; next = b.take() {
		next.recs, next.err = b.insert(next.recs)
		close(next.done)
	}
}

func (b *batcher) take() *batch {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.queue) == 0 {
		b.queue, b.sending = nil, false
		return nil
	}
	first := b.queue[0]
	b.queue = b.queue[1:]
	return first
}

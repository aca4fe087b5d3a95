package hedging

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/retry/retry/internal/durations"
	"github.com/retry/retry/internal/health"
	"github.com/retry/retry/internal/panics"
)

// An Attempt makes one try under ctx, and must return soon after ctx ends. n is
// 0 for the first, and counts the hedges from 1. answered says that the result
// is good enough to end the call with.
//
// A hedge's refusal is no answer where the first attempt may have caused it, as
// with a 404 for a DELETE, or a 409 for a key that is in use.
type Attempt[T any] func(ctx context.Context, n int) (result T, answered bool)

// Run makes the first attempt on this goroutine and, while it is slow, hedges
// on others. A hedge needs a free turn from each dependency whose attempt ctx is
// inside. None starts once any attempt has returned.
//
// It returns the first result that is an answer or, if none is, the first
// attempt's. That attempt's context lasts until the caller calls cancel. All
// other attempts are canceled and have returned before Run does, and each of
// their results has been given to release, on this goroutine.
//
// A panic in a hedge ends the call, and is raised here as a *retry.PanicError.
func Run[T any](ctx context.Context, h *Hedger, attempt Attempt[T], release func(loser, winner T)) (result T, cancel context.CancelFunc) {
	r := &race[T]{ctx: ctx, hedger: h, attempt: attempt, answersBefore: h.answers.Load(), wait: h.delay()}
	firstCtx, cancel := context.WithCancel(ctx)
	r.first.cancel = cancel
	if r.wait > 0 {
		r.mu.Lock()
		r.timer = time.AfterFunc(r.wait, r.hedge)
		r.mu.Unlock()
	}
	defer func() {
		if !r.first.returned { // it is panicking
			r.abort(nil)
			r.finish(nil, release)
		}
	}()
	r.run(firstCtx, &r.first, 0)

	r.running.Wait()
	if r.panicked != nil {
		r.finish(nil, release)
		panic(r.panicked)
	}
	kept := r.winner
	if kept != nil {
		h.answered(kept.took)
	} else if kept = &r.first; !errors.Is(ctx.Err(), context.Canceled) {
		h.failed()
	}
	r.finish(kept, release)
	return kept.result, kept.cancel
}

// A race is one call's attempts.
type race[T any] struct {
	ctx           context.Context
	hedger        *Hedger
	attempt       Attempt[T]
	answersBefore uint64
	running       sync.WaitGroup // the hedges
	first         entrant[T]

	mu       sync.Mutex
	timer    *time.Timer // for the next hedge
	wait     time.Duration
	closed   bool // no more hedges start
	hedges   []*entrant[T]
	winner   *entrant[T]
	panicked error
}

// An entrant is one attempt in a race.
type entrant[T any] struct {
	cancel   context.CancelFunc
	endTurn  func() // nil for the first, whose turn is the policy's
	returned bool
	result   T
	took     time.Duration
}

// epoch lets run read the monotonic clock alone, at half the cost of time.Now.
var epoch = time.Now()

// run makes e's attempt, and cancels the others if it wins.
func (r *race[T]) run(ctx context.Context, e *entrant[T], n int) {
	began := time.Since(epoch)
	result, answered := r.attempt(ctx, n)
	e.result, e.returned, e.took = result, true, time.Since(epoch)-began

	r.mu.Lock()
	defer r.mu.Unlock()
	r.close()
	if answered && r.winner == nil {
		r.winner = e
		r.cancelAllBut(e)
	}
}

// hedge runs on the timer's goroutine, and makes another attempt there if it may.
func (r *race[T]) hedge() {
	ctx, e, n := r.enter()
	if e == nil {
		return
	}
	panics.Guard(func() error {
		defer e.endTurn()
		r.run(ctx, e, n)
		return nil
	}, func(panicked error) {
		if panicked != nil {
			r.abort(panicked)
		}
		r.running.Done()
	})
}

// enter adds a hedge to the race, or returns a nil entrant.
func (r *race[T]) enter() (ctx context.Context, e *entrant[T], n int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed || r.ctx.Err() != nil {
		return nil, nil, 0
	}
	e = new(entrant[T])
	takeTurn := func() (ok bool) {
		ctx, e.endTurn, ok = health.AdmitHedge(r.ctx)
		return ok
	}
	if !r.hedger.admit(r.answersBefore, takeTurn) {
		// Asking again gives a scarce budget to the calls that are slowest.
		r.timer.Reset(r.wait)
		r.wait = durations.Add(r.wait, r.wait)
		return nil, nil, 0
	}
	ctx, e.cancel = context.WithCancel(ctx)
	r.hedges = append(r.hedges, e)
	r.running.Add(1)
	if len(r.hedges) < r.hedger.settings.maxHedges() {
		r.timer.Reset(r.hedger.delay())
	}
	return ctx, e, len(r.hedges)
}

// abort cancels all attempts, because one has panicked.
func (r *race[T]) abort(panicked error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.close()
	r.cancelAllBut(nil)
	if r.panicked == nil {
		r.panicked = panicked
	}
}

// close needs r.mu.
func (r *race[T]) close() {
	r.closed = true
	if r.timer != nil {
		r.timer.Stop()
	}
}

// cancelAllBut needs r.mu.
func (r *race[T]) cancelAllBut(kept *entrant[T]) {
	r.others(kept, func(e *entrant[T]) { e.cancel() })
}

// finish waits for the hedges of a closed race, and disposes of every attempt
// but kept, which may be nil.
func (r *race[T]) finish(kept *entrant[T], release func(loser, winner T)) {
	r.running.Wait()
	var winner T
	if kept != nil {
		winner = kept.result
	}
	r.others(kept, func(e *entrant[T]) {
		e.cancel()
		if e.returned {
			release(e.result, winner)
		}
	})
}

func (r *race[T]) others(kept *entrant[T], visit func(*entrant[T])) {
	if kept != &r.first {
		visit(&r.first)
	}
	for _, e := range r.hedges {
		if e != kept {
			visit(e)
		}
	}
}

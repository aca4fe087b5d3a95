// Package workerpool runs functions on goroutines that it keeps for the next
// one. A new goroutine spends longer growing its stack than a short task takes.
package workerpool

// Pool has as many goroutines as have been busy at once.
type Pool struct{ idle chan func() }

// New returns a pool without goroutines.
func New() Pool { return Pool{make(chan func())} }

// Go starts f at once. f may call runtime.Goexit.
func (p Pool) Go(f func()) {
	select {
	case p.idle <- f:
	default:
		go p.serve(f)
	}
}

func (p Pool) serve(f func()) {
	for ; f != nil; f = <-p.idle {
		f()
	}
}

// Close ends each goroutine once it is idle, and waits for none. No call of Go
// may follow.
func (p Pool) Close() { close(p.idle) }

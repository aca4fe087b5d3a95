// Package crew runs functions on goroutines that it keeps for the next one. A
// new goroutine spends longer growing its stack than a short task takes.
package crew

import "sync"

// Crew has as many goroutines as have been busy at once.
type Crew struct {
	idle chan func()
	all  sync.WaitGroup
}

// New returns a crew without goroutines.
func New() *Crew { return &Crew{idle: make(chan func())} }

// Go starts f at once. It may call runtime.Goexit.
func (c *Crew) Go(f func()) {
	select {
	case c.idle <- f:
	default:
		c.all.Go(func() {
			for ; f != nil; f = <-c.idle {
				f()
			}
		})
	}
}

// Dismiss waits for the functions in progress, and ends the goroutines. No call
// of Go may follow.
func (c *Crew) Dismiss() {
	close(c.idle)
	c.all.Wait()
}

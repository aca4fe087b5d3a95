package driver

import (
	"context"
	"sync"

	"github.com/benbjohnson/clock"

	"github.com/retry/retry/attempt"
	"github.com/retry/retry/internal/panics"
)

// Wait returns after the wait that Finish named, or when ctx ends.
func (c *Call) Wait(ctx context.Context) {
	if c.last.Delay == 0 {
		return
	}
	timer := c.policy.ClockOrSystem().Timer(c.last.Delay)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-ctx.Done():
	}
}

// Go takes the call to its end in the background, and holds no goroutine while
// it waits. try makes one attempt, from Start to Finish. done is called once,
// with the call's error, or with a *retry.PanicError if try panics.
func (c *Call) Go(ctx context.Context, try func() Decision, done func(error)) {
	a := &asyncCall{call: c, ctx: ctx, try: try, done: done}
	go a.proceed()
}

// An asyncCall is owned by at most one goroutine at a time, and by none while
// it waits.
type asyncCall struct {
	call *Call
	ctx  context.Context
	try  func() Decision
	done func(error)
}

// proceed runs the call up to its next wait, or to its end.
func (a *asyncCall) proceed() {
	waiting := false
	panics.Guard(func() error {
		for {
			switch d := a.try(); {
			case d.Outcome != attempt.Retrying:
				return d.Err
			case d.Delay > 0:
				a.wait()
				waiting = true
				return nil
			}
		}
	}, func(err error) {
		if !waiting {
			a.call.Abandon()
			a.done(err)
		}
	})
}

// wait hands the call to whichever comes first, its timer or the end of its
// context. Stopping one does not prove that it will not run, so a flag lets only
// the first proceed.
func (a *asyncCall) wait() {
	var w struct {
		sync.Mutex
		woken      bool
		timer      *clock.Timer
		unregister func() bool
	}
	wake := func() {
		w.Lock()
		late := w.woken
		w.woken = true
		w.Unlock()
		if late {
			return
		}
		w.timer.Stop()
		w.unregister()
		a.proceed()
	}
	w.Lock()
	defer w.Unlock()
	w.timer = a.call.policy.ClockOrSystem().AfterFunc(a.call.last.Delay, wake)
	w.unregister = context.AfterFunc(a.ctx, wake)
}

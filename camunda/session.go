package camunda

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/retry/retry/internal/enginerest"
)

// How long after the grace period each stage of a shutdown ends.
const (
	handlersEnd = 2 * time.Second
	reportsEnd  = 4 * time.Second
	unlocksEnd  = 5 * time.Second
)

const requestTimeout = 30 * time.Second

// session is one call of [Worker.Run].
type session struct {
	*Worker

	// A shutdown ends these contexts in order. Each has the values of the caller's.
	fetching  context.Context // tasks are fetched and started
	working   context.Context // handlers are left alone
	awaiting  context.Context // cancelled handlers are waited for
	reporting context.Context // reports are sent
	unlocking context.Context // locks are released

	models   models
	jobs     jobs
	dueTimes dueTimes
	group    sync.WaitGroup

	leftMu sync.Mutex
	left   []error // what the shutdown could not finish
}

func newSession(w *Worker) *session {
	return &session{Worker: w,
		jobs: jobs{byID: map[string]*job{}}, dueTimes: newDueTimes(),
		models: models{byDefinition: map[string]map[string]enginerest.Activity{}},
	}
}

func (s *session) run(ctx context.Context) error {
	var stop context.CancelFunc
	s.fetching, stop = context.WithCancel(ctx)
	defer stop()
	lasting, finish := context.WithCancel(context.WithoutCancel(ctx))
	defer finish()
	s.working = after(lasting, s.fetching, s.grace)
	s.awaiting = after(lasting, s.working, handlersEnd)
	s.reporting = after(lasting, s.working, reportsEnd)
	s.unlocking = after(lasting, s.working, unlocksEnd)

	p := newPoller(s)
	err := p.run()
	stop()
	s.group.Wait()
	p.unlockUnanswered()
	return errors.Join(append([]error{err}, s.left...)...)
}

// after returns a child of parent that ends with [ErrShutdown], d after signal has ended.
func after(parent, signal context.Context, d time.Duration) context.Context {
	ctx, cancel := context.WithCancelCause(parent)
	context.AfterFunc(signal, func() {
		sleep(parent, d)
		cancel(ErrShutdown)
	})
	return ctx
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

// leave notes something for the error that Run returns.
func (s *session) leave(err error) {
	s.leftMu.Lock()
	defer s.leftMu.Unlock()
	s.left = append(s.left, err)
}

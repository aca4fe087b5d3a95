package tasks

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/rules"
	"github.com/retry/retry/tasks/engine"
	"github.com/retry/retry/tasks/internal/workerpool"
)

// After the grace period, a shutdown waits this long for handlers to return, then
// for their results to be stored, and then for the session to close. With the
// default grace period that is less than the 30 s which Kubernetes allows.
const (
	returnTimeout = 5 * time.Second
	storeTimeout  = 3 * time.Second
	closeTimeout  = 1500 * time.Millisecond
)

// enginePolicy rides out an outage of the database. It runs in real time.
var enginePolicy = retry.New(rules.Always(), backoff.Exponential(20*time.Millisecond, time.Second).Jitter(0.2))

// startPolicy gets a scheduler past a connection that has just broken, and still
// lets Run report a database that stays away or refuses it.
var startPolicy = enginePolicy.Only(rules.MaxTimeElapsed(5 * time.Second))

// runner is one call of [Scheduler.Run]. It claims tasks as slots allow, makes an
// attempt at each, and stores the result.
type runner struct {
	*Scheduler

	since     time.Time
	slots     *slots
	troubles  troubleLog
	session   engine.Session
	telemetry *telemetry
	pool      workerpool.Pool
	handlers  supervisor
	stopping  <-chan struct{} // closed when the shutdown begins
}

func newRunner(s *Scheduler) *runner {
	pool := workerpool.New()
	return &runner{
		Scheduler: s, since: s.clock.Now(), slots: newSlots(s),
		troubles: troubleLog{logger: s.logger, logged: map[string]time.Time{}},
		pool:     pool,
		handlers: supervisor{logger: s.logger, pool: pool, running: map[*call]struct{}{}},
	}
}

func (r *runner) run(ctx context.Context, untilIdle bool) error {
	defer r.pool.Close()
	r.stopping = ctx.Done()

	// Handlers outlive ctx, and calls of the engine outlive the handlers.
	storing, stopStoring := context.WithCancel(context.WithoutCancel(ctx))
	defer stopStoring()
	handling, interrupt := context.WithCancelCause(storing)
	defer interrupt(nil)

	err := r.join(ctx, engine.Node{
		Kinds: r.slots.names(), Retention: r.retention, Logger: r.logger, Context: handling, Alert: r.slots.alert,
	})
	if err != nil {
		return err
	}
	defer func() {
		closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeTimeout)
		defer cancel()
		r.session.Close(closing)
	}()

	backlog := newBacklog()
	if r.telemetry, err = newTelemetry(r.Scheduler, backlog.read); err != nil {
		return err
	}
	defer r.telemetry.close()

	var background sync.WaitGroup
	defer background.Wait()
	defer stopStoring()
	working, stopWorking := context.WithCancel(ctx)
	defer stopWorking()
	background.Go(func() { backlog.serve(storing, r.session, &r.troubles) })
	background.Go(func() { r.watch(working) })
	background.Go(func() { r.handlers.watch(storing) })
	background.Go(func() { // the stages of a shutdown
		<-working.Done()
		sleep(storing, r.grace)
		interrupt(ErrShutdown)
		sleep(storing, returnTimeout)
		r.handlers.close()
		sleep(storing, storeTimeout)
		stopStoring()
	})
	r.dispatch(ctx, storing, untilIdle)
	return nil
}

// join plans the periodic kinds' ticks, and opens the session.
func (r *runner) join(ctx context.Context, node engine.Node) error {
	return startPolicy.Do(ctx, func(ctx context.Context) (err error) {
		if err = r.planTicks(ctx, true); err == nil {
			r.session, err = r.engine.Join(ctx, node)
		}
		return err
	})
}

// dispatch starts tasks until ctx is done, and then waits until their results are
// stored or storing is done.
func (r *runner) dispatch(ctx, storing context.Context, untilIdle bool) {
	var attempts sync.WaitGroup
	defer attempts.Wait()
	// Before RunDue concludes that nothing is due it asks every queue, as an alert
	// may still be on its way.
	askedAll := false
	for ctx.Err() == nil {
		now := r.clock.Now()
		wants, next, busy := r.slots.plan(now)
		switch {
		case len(wants) > 0:
			for i, batch := range r.claim(ctx, storing, wants) {
				r.slots.claimed(wants[i], batch, now)
				for _, claim := range batch.Claims {
					askedAll = false
					slot := r.slots.take(wants[i].Queue, now)
					attempts.Add(1)
					r.pool.Go(func() {
						defer attempts.Done()
						defer slot.release()
						r.work(storing, claim, slot)
					})
				}
			}
		case !untilIdle || busy:
			r.wait(ctx, next)
		case askedAll:
			return
		default:
			askedAll = true
			r.slots.alertAll(now)
		}
	}
}

// claim returns nil if ctx ends before the engine has answered.
func (r *runner) claim(ctx, storing context.Context, wants []engine.Want) (batches []engine.Batch) {
	_ = enginePolicy.Do(storing, func(try context.Context) (err error) { // it fails only in a shutdown
		if ctx.Err() != nil {
			return retry.Permanent(ctx.Err())
		}
		if batches, err = r.session.Claim(try, wants); err != nil {
			batches = nil
		}
		r.troubles.report(ctx, "claim tasks", err)
		return err
	})
	return batches
}

// work makes the attempt that a claim is for, and stores the result.
func (r *runner) work(storing context.Context, claim engine.Claim, slot *slot) {
	rec, damage := claim.Record()
	// If a listener of the policy calls runtime.Goexit, the attempt is stored as lost.
	res := engine.Result{Record: rec}
	res.Record.State, res.Record.Lost, res.Record.DueAt = Waiting, true, r.clock.Now().Add(time.Minute)
	defer func() { r.store(storing, claim, res) }()

	switch {
	case damage != nil:
		res = r.reject(storing, rec, damage)
	case r.isStopping():
		rec.State = Waiting
		res.Record = rec
	default:
		res = r.attempt(claim.Context(), rec, slot) //nolint:contextcheck // it derives from storing
	}
}

func (r *runner) isStopping() bool {
	select {
	case <-r.stopping:
		return true
	default:
		return false
	}
}

func (r *runner) store(storing context.Context, claim engine.Claim, res engine.Result) {
	err := enginePolicy.Do(storing, func(ctx context.Context) error {
		err := claim.Finish(ctx, res)
		if errors.Is(err, ErrLockLost) {
			return retry.Permanent(err)
		}
		r.troubles.report(storing, "store a result", err)
		return err
	})
	if err != nil {
		r.logger.WarnContext(storing, "tasks: a result was not stored, so the task may run again",
			"kind", res.Record.Kind, "id", res.Record.ID, "state", res.Record.State, "error", err)
	}
}

// wait returns when the slots have changed, or at the time until unless that is
// zero.
func (r *runner) wait(ctx context.Context, until time.Time) {
	var due, recheck <-chan time.Time
	if !until.IsZero() {
		before := r.clock.Now().Round(0)
		timer := r.clock.Timer(until.Sub(before))
		defer timer.Stop()
		due = timer.C

		// Timers stand still while the machine is suspended, and miss a step of
		// the clock, real or fake, that comes while they are being set.
		if after := r.clock.Now().Round(0); !until.After(after) || after.Sub(before) > time.Millisecond {
			return
		}
		recheck = time.After(time.Minute)
	}
	select {
	case <-due:
	case <-recheck:
	case <-r.slots.changed:
	case <-ctx.Done():
	}
}

// sleep waits for d of real time, or until ctx is done.
func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

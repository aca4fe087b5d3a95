package camunda_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/camunda"
	"github.com/retry/retry/internal/camundatest"
)

var noGrace = camunda.WithGracePeriod(0)

// isUntouched checks that a task is free for any worker, with no attempt counted.
func (r *rig) isUntouched(instance string) {
	r.Helper()
	task := r.task(instance)
	assert.Empty(r, task.LockExpirationTime)
	assert.Nil(r, task.Retries)
}

// runUntilBegun runs a worker whose context ends as the first handler begins.
func (r *rig) runUntilBegun(handler func(ctx, runCtx context.Context) error, options ...camunda.Option) error {
	runCtx, cancel := context.WithTimeout(r.Context(), maxWait)
	defer cancel()
	worker := r.worker(options...)
	require.NoError(r, worker.Subscribe(r.name, func(ctx context.Context, _ *camunda.Task) (camunda.Variables, error) {
		cancel()
		return nil, handler(ctx, runCtx)
	}))
	return worker.Run(runCtx)
}

func TestShutdownLetsHandlersFinishAndReportsThem(t *testing.T) {
	onEngines(t, "", func(r *rig) {
		r.spoil("complete", 2, (*exchange).cut)
		id := r.start(nil)
		require.NoError(r, r.runUntilBegun(func(ctx, _ context.Context) error {
			time.Sleep(200 * time.Millisecond)
			return ctx.Err()
		}))
		assert.Zero(r, r.count("/external-task", "processInstanceId="+id))
		r.endsAt(camundatest.Done, id)
	})
}

func TestAnInterruptedHandlersResultDecides(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		result error
		check  func(*rig, string)
	}{
		"failure":   {errors.New("connection closed"), (*rig).isUntouched},
		"success":   {nil, func(r *rig, id string) { r.endsAt(camundatest.Done, id) }},
		"business":  {camunda.BusinessError("E", ""), func(r *rig, id string) { r.endsAt(camundatest.Caught, id) }},
		"permanent": {retry.Permanent(errFraud), func(r *rig, id string) { assert.Equal(r, "fraud", r.incident(id).Message) }},
	} {
		t.Run(name, func(t *testing.T) {
			onEngines(t, retryConfig("R0/PT0S"), func(r *rig) {
				id := r.start(nil)
				require.NoError(r, r.runUntilBegun(func(ctx, _ context.Context) error {
					<-ctx.Done()
					assert.ErrorIs(r, context.Cause(ctx), camunda.ErrShutdown)
					return c.result
				}, noGrace))
				c.check(r, id)
			})
		})
	}
}

func TestAHandlerThatStopsWithRunsOwnContextCausesNoIncident(t *testing.T) {
	onEngines(t, retryConfig("R0/PT0S"), func(r *rig) {
		id := r.start(nil)
		require.NoError(r, r.runUntilBegun(func(_, runCtx context.Context) error { return runCtx.Err() }))
		r.isUntouched(id)
	})
}

func TestShutdownLeavesBehindAHandlerThatWillNotReturn(t *testing.T) {
	onEngines(t, "", func(r *rig) {
		id := r.start(nil)
		err := r.runUntilBegun(func(_, _ context.Context) error {
			<-r.Context().Done()
			return nil
		}, noGrace)
		assert.ErrorContains(r, err, r.task(id).ID)
		assert.ErrorContains(r, err, "the handler is still running")
		r.isUntouched(id)
	})
}

func TestShutdownSaysWhichResultItCouldNotReport(t *testing.T) {
	onEngines(t, "", func(r *rig) {
		r.intercept(func(x *exchange) {
			if x.action != "fetchAndLock" {
				x.cut()
			}
			x.pass()
		})
		id := r.start(nil)
		err := r.runUntilBegun(func(_, _ context.Context) error { return nil }, noGrace)
		assert.ErrorContains(r, err, r.task(id).ID)
		assert.ErrorContains(r, err, "could not be reported")
		assert.ErrorContains(r, err, "could not be released")
	})
}

func TestShutdownDoesNotUnlockAnotherWorkersTask(t *testing.T) {
	onEngines(t, "", func(r *rig) {
		handler := newBlocker()
		stop := r.serve(handler.handle, noGrace, camunda.WithConcurrency(1))
		id := r.start(nil)
		r.steal(receive(r, handler.began).ID)
		require.NoError(r, stop())
		assert.Equal(r, "thief", r.task(id).WorkerID)
	})
}

func TestWhatTheLastPollBringsIsUnlocked(t *testing.T) {
	t.Parallel()
	for name, fate := range map[string]func(*exchange){"answered": (*exchange).pass, "answer lost": (*exchange).loseAnswer} {
		t.Run(name, func(t *testing.T) {
			onEngines(t, "", func(r *rig) {
				id := r.start(nil)
				ctx, cancel := context.WithCancel(r.Context())
				defer cancel()
				proxy := r.spoil("fetchAndLock", 1, func(x *exchange) {
					cancel()
					fate(x)
				})
				handler := failing()
				worker := r.worker()
				require.NoError(r, worker.Subscribe(r.name, handler.handle))
				require.NoError(r, worker.Run(ctx))
				r.isUntouched(id)
				assert.Equal(r, 1, proxy.count("unlock"))
				assert.Zero(r, handler.runs.Load())
			})
		})
	}
}

func TestNothingIsOrBecomesLockedAfterRun(t *testing.T) {
	onEngines(t, "", func(r *rig) {
		var inFlight atomic.Int32
		r.intercept(func(x *exchange) {
			if x.action == "fetchAndLock" {
				inFlight.Add(1)
				x.forward = after(x.forward, func() { inFlight.Add(-1) })
			}
			x.pass()
		})
		handler := newBlocker()
		stop := r.serve(handler.handle, noGrace)
		for range 5 {
			r.start(nil)
			receive(r, handler.began)
		}
		var starting sync.WaitGroup
		starting.Go(func() {
			for range 20 {
				_, err := r.engine.StartInstance(r.Context(), r.name, nil)
				assert.NoError(r, err)
			}
		})
		require.NoError(r, stop())
		assert.Zero(r, inFlight.Load())
		starting.Wait()
		assert.Zero(r, r.locked())
	})
}

func after[T any](first func() T, then func()) func() T {
	return func() T {
		defer then()
		return first()
	}
}

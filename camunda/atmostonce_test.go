package camunda_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry/camunda"
	"github.com/retry/retry/internal/camundatest"
)

func atMostOnce(handler camunda.Handler) camunda.Handler {
	return func(ctx context.Context, task *camunda.Task) (camunda.Variables, error) {
		if err := task.AtMostOnce(ctx); err != nil {
			return nil, err
		}
		return handler(ctx, task)
	}
}

func TestAnUnreportedAttemptThatMustNotBeRepeatedIsAnIncidentUntilAnOperatorRetries(t *testing.T) {
	onEngines(t, retryConfig("R5/PT0S"), func(r *rig) {
		id := r.start(nil)
		r.killAWorker(victimAtMostOnce + "=yes")

		handler := failing()
		worker := r.worker()
		require.NoError(r, worker.Subscribe(r.name, atMostOnce(handler.handle), camunda.WithVariables()))
		run(r, worker)
		incident := r.incident(id)
		assert.Contains(r, incident.Message, "may have been applied")
		assert.Zero(r, handler.runs.Load())

		require.NoError(r, r.engine.SetRetries(r.Context(), incident.TaskID, 1))
		r.endsAt(camundatest.Done, id)
		assert.EqualValues(r, 1, handler.runs.Load())
	})
}

func TestAnAttemptThatReturnsAnOrdinaryErrorMayRunAgainDespiteAtMostOnce(t *testing.T) {
	onEngines(t, retryConfig("R1/PT0S"), func(r *rig) {
		id := r.start(nil)
		interrupted := newBlocker()
		stop := r.serve(atMostOnce(interrupted.handle), camunda.WithGracePeriod(0))
		receive(r, interrupted.began)
		require.NoError(r, stop())

		handler := failing(errors.New("refused before anything was sent"))
		r.serve(atMostOnce(handler.handle))
		r.endsAt(camundatest.Done, id)
		assert.EqualValues(r, 2, handler.runs.Load())
	})
}

func TestAPanicAfterAtMostOnceIsAnIncident(t *testing.T) {
	onEngines(t, retryConfig("R/PT1H"), func(r *rig) {
		r.serve(atMostOnce(func(context.Context, *camunda.Task) (camunda.Variables, error) { panic("boom") }))
		assert.Regexp(r, "boom.*may have been applied", r.incident(r.start(nil)).Message)
	})
}

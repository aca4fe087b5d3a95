package driver_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/retry/retry"
	"github.com/retry/retry/attempt"
	"github.com/retry/retry/internal/driver"
)

var (
	errBusy   = errors.New("busy")
	errUnsafe = driver.Mark(errBusy, driver.Marks{Unsafe: true})
)

func TestWhatADriverSaysOfAFailure(t *testing.T) {
	for name, c := range map[string]struct {
		err     error
		verdict driver.Verdict
		outcome attempt.Outcome
		health  attempt.Health
	}{
		"nothing":                  {errBusy, driver.ByPolicy, attempt.Retrying, attempt.Down},
		"it must not be repeated":  {errBusy, driver.Final, attempt.Rejected, attempt.Down},
		"it may have been applied": {errUnsafe, driver.ByPolicy, attempt.Rejected, attempt.Down},
		"it never left":            {errBusy, driver.Local, attempt.Retrying, attempt.Healthy},
	} {
		dep := retry.NewDependency("service")
		policy := driver.Of(retry.Default().WithDependency(dep))
		for range 20 {
			call := driver.Begin(policy, driver.Options{})
			call.Start(t.Context())
			assert.Equal(t, c.outcome, call.Finish(t.Context(), c.err, c.verdict).Outcome, name)
		}
		assert.Equal(t, c.health, dep.Status().Health, name)
	}
}

// A driver releases canceled work to run again.
func TestWorkThatMayHaveBeenAppliedIsNeverCanceled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	d := retry.Default().Step(ctx, new(retry.State), func(context.Context) error { cancel(); return errUnsafe })
	assert.Equal(t, attempt.Rejected, d.Outcome)
}

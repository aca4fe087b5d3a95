package riverengine

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/retry/retry/tasks/engine"
)

// A node that was frozen may renew a lease before it has noticed that it ran out.
func TestOnlyARenewalInTimeKeepsAHandlerRunning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, c := leases{term: 20 * time.Second}, &claim{renewed: time.Now()}
		c.ctx, c.cancel = context.WithCancelCause(t.Context())
		l.add(c)

		time.Sleep(15*time.Second - 1)
		l.extend(c, time.Now().Add(-time.Second))
		time.Sleep(14*time.Second - 1)
		l.expire()
		require.NoError(t, c.ctx.Err())

		time.Sleep(time.Nanosecond)
		l.extend(c, time.Now())
		require.ErrorIs(t, context.Cause(c.ctx), engine.ErrLockLost)
	})
}

package camunda

import (
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"

	_ "github.com/retry/retry/internal/proptest"
)

func TestEachRetryIsServedJustAfterItFallsDue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		waits := rapid.SliceOf(rapid.Int64Range(0, int64(time.Second))).Draw(t, "waits")
		rapid.SyncTest(t, func(t *rapid.T) {
			d := newDueTimes()
			for _, wait := range waits {
				d.add(time.Duration(wait))
			}
			for _, wait := range waits {
				due := d.origin.Add(time.Duration(wait))
				view := dueTimes{origin: d.origin, ticks: d.ticks}
				assert.WithinRange(t, view.next(due.Add(time.Millisecond), due.Add(time.Hour)), due, due.Add(time.Millisecond+dueTick))
			}
		})
	})
}

func TestTheEarliestDueTimesAreKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDueTimes()
		d.add(math.MaxInt64)
		for i := range 2 * maxDueTimes {
			d.add(time.Minute + time.Duration(i)*time.Second)
		}
		d.add(0)
		assert.Len(t, d.ticks, maxDueTimes)
		assert.Equal(t, d.origin.Add(dueTick), d.next(d.origin, d.origin.Add(time.Hour)))
	})
}

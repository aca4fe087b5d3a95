package riverengine_test

import (
	"errors"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/retry/retry/tasks/internal/riverengine"
)

func TestManyMayMigrateAtOnce(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		errs := make([]error, 8)
		var wg sync.WaitGroup
		for i := range errs {
			wg.Go(func() {
				var closeIt func()
				if _, closeIt, errs[i] = db.connect(t.Context(), 0); errs[i] == nil {
					closeIt()
				}
			})
		}
		wg.Wait()
		require.NoError(t, errors.Join(errs...))

		var rivers int
		require.NoError(t, db.raw(t).QueryRowContext(t.Context(), `SELECT count(*) FROM river_migration`).Scan(&rivers))
		require.Equal(t, riverengine.KnownMigrations, rivers)
	})
}

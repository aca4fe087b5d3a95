package riverengine_test

import (
	"errors"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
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

		var ours, rivers int
		query := `SELECT (SELECT count(*) FROM task_migration), (SELECT count(*) FROM river_migration)`
		require.NoError(t, db.raw(t).QueryRowContext(t.Context(), query).Scan(&ours, &rivers))
		require.Equal(t, ours-1, rivers)
	})
}

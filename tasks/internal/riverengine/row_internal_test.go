package riverengine

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/retry/retry/tasks/engine"
)

// However a row is damaged, a result can be stored in it and read again.
func FuzzAResultReplacesAnyProgress(f *testing.F) {
	for _, seed := range []string{`{}`, `null`, `[`, `{"key": "a", "progress": 3}`, `{"lost": 1, "progress": {"attempts": 9, "rejected": true}}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, stored string) {
		r := row{args: `{"v": 1}`, metadata: stored}
		before, damage := r.decode()
		var err error
		r.metadata, err = r.metadataWith(resultMetadata(&engine.Record{Attempts: 2, ErrorGroup: "busy"}))
		require.NoError(t, err)

		after, err := r.decode()
		if damage == nil {
			require.NoError(t, err)
			require.Equal(t, before.Key, after.Key)
		}
		if err == nil {
			require.Equal(t, 2, after.Attempts)
			require.Equal(t, "busy", after.ErrorGroup)
		}
	})
}

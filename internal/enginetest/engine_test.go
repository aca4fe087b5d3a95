package enginetest_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/retry/retry/internal/enginetest"
)

func TestAnUnknownKindIsRefused(t *testing.T) {
	_, err := enginetest.Start(t.Context(), enginetest.Config{Kind: "zeebe"})
	require.ErrorContains(t, err, `unknown engine "zeebe"; use operaton or camunda`)
}

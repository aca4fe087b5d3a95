package camundatest_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/retry/retry/internal/camundatest"
)

func TestAnUnknownKindIsRefused(t *testing.T) {
	_, err := camundatest.Start(t.Context(), camundatest.Config{Kind: "zeebe"})
	require.ErrorContains(t, err, `unknown engine "zeebe"; use operaton or camunda`)
}

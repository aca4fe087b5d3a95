package main

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/retry/retry/internal/testenv"
)

func TestTheReminderSurvives(t *testing.T) {
	testenv.Require(t, "go")
	out, err := exec.CommandContext(t.Context(), "go", "run", ".").CombinedOutput()
	require.NoError(t, err, "%s", out)
	require.Regexp(t, `(?s)reminder set for .*killed.*reminder from process \d+: water the plants`, string(out))
}

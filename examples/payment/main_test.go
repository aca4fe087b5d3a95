package main

import (
	"io"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/retry/retry/internal/camundatest"
)

func TestEachCardMeetsItsOutcome(t *testing.T) {
	camundatest.Require(t)
	// The worker writes too, and a file, unlike a buffer, takes writes from any goroutine.
	read, write, err := os.Pipe()
	require.NoError(t, err)
	defer read.Close()
	require.NoError(t, run(t.Context(), camundatest.Operaton, write))
	require.NoError(t, write.Close())
	output, err := io.ReadAll(read)
	require.NoError(t, err)
	require.Equal(t, `card "good"
  ends at Paid
card "flaky"
  attempt 1: the bank does not answer; the engine waits 500ms
  attempt 2: the bank does not answer; the engine waits 1s
  ends at Paid
card "empty"
  ends at Declined
card "unknown"
  incident: no bank issued this card
card "offline"
  attempt 1: the bank does not answer; the engine waits 500ms
  attempt 2: the bank does not answer; the engine waits 1s
  incident: the bank does not answer
`, string(output))
}

package main

import (
	"log"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/retry/retry/internal/camundatest"
)

const want = `The rate service is healthy:
  ends at EndEvent_Converted, with the Double convertedAmount 92.0
The rate service is garbled:
  ends at EndEvent_RateUnavailable
The rate service is verbose:
  ends at EndEvent_RateUnavailable
The rate service is missing:
  ends at EndEvent_RateUnavailable
The rate service is flaky:
  attempt 1 failed; the engine waits 500ms
  attempt 2 failed; the engine waits 1s
  ends at EndEvent_Converted, with the Double convertedAmount 92.0
The rate service is down:
  attempt 1 failed; the engine waits 500ms
  attempt 2 failed; the engine waits 1s
  attempt 3 failed; the engine waits 2s
  incident: GET http://127.0.0.1:PORT/down: 503 Service Unavailable; it is safe to retry this task once the service is back
`

func TestEachStateOfTheServiceMeetsItsEnding(t *testing.T) {
	camundatest.Require(t)
	for _, kind := range []camundatest.Kind{camundatest.Operaton, camundatest.Camunda} {
		t.Run(string(kind), func(t *testing.T) {
			var out strings.Builder
			require.NoError(t, run(t.Context(), kind, log.New(&out, "", 0)))
			require.Equal(t, want, regexp.MustCompile(`:\d+/`).ReplaceAllString(out.String(), ":PORT/"))
		})
	}
}

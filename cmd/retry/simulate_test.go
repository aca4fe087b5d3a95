package main

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry/weather"
)

func TestSimulatePrintsEachWeatherWithAndWithoutADependency(t *testing.T) {
	in := invoke(t, "simulate")
	require.Zero(t, in.status(), in.stderr.String())
	for _, w := range weather.All() {
		assert.Contains(t, in.stdout.String(), w.Summary)
	}
	assert.Regexp(t, `\nstall +0\.0% +4\.00x +never +\d\.\d% +0\.\d\dx +\ds `, in.stdout.String())
}

func TestSimulateDrawsBothRuns(t *testing.T) {
	in := invoke(t, "simulate", " Stall,", "-svg", "stall.svg")
	require.Zero(t, in.status(), in.stderr.String())
	drawn, err := os.ReadFile(filepath.Join(in.Dir, "stall.svg"))
	require.NoError(t, err)
	require.NoError(t, xml.Unmarshal(drawn, new(struct{})))
	assert.Regexp(t, `(?s)Plain retries.*stays down.*<polygon.*With a Dependency.*recovers in.*<polygon`, string(drawn))
}

func TestSimulateSaysWhatIsWrongOrMissing(t *testing.T) {
	in := invoke(t, "simulate", "R3/PT1S")
	assert.Equal(t, statusUsage, in.status())
	assert.Contains(t, in.stderr.String(), "a policy follows -policy")

	in = invoke(t, "simulate", "-policy", "R3/PT1S", "hang")
	assert.Zero(t, in.status())
	assert.Contains(t, in.stdout.String(), "no attempt-timeout")
}

package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTablesShowMediansLessTheBaselineAndMarkLosses(t *testing.T) {
	cases, err := read(strings.NewReader(`
BenchmarkGet/by=bare-2 1 100 ns/op
BenchmarkGet/by=retry-2 1 150 ns/op
BenchmarkGet/by=retry-2 1 9000 ns/op
BenchmarkGet/by=retry-2 1 140 ns/op
BenchmarkGet/by=slow-2 1 12445 ns/op
BenchmarkGet/by=quick-2 1 300 ns/op
BenchmarkDrain/tuned_up/by=retry-2 1 800 tasks/s
BenchmarkDrain/tuned_up/by=slow-2 1 10 tasks/s
BenchmarkDrain/tuned_up/by=quick-2 1 1000 tasks/s
BenchmarkParse/by=retry-2 1 25 ns/op 0 allocs/op
BenchmarkList/10_items/by=retry-2 1 5 ns/op
BenchmarkList/100_items/by=retry-2 1 50 ns/op
`))
	require.NoError(t, err)
	published, rest := tables(cases)
	assert.Equal(t, `| Case | Measure | retry | Peers, best first | Lead |
|---|---|---|---|---|
| Get | added time | 50ns | quick 200ns, slow 12.3µs | 4x |
| Drain, tuned up | tasks/s | 800 | quick 1000, slow 10 | **0.8x** |
`, published)
	assert.Equal(t, `| Case with no peer | N | retry |
|---|---|---|
| Parse |  | 25ns, 0 allocs/op |
| List, N items | 10; 100 | 5ns; 50ns |
`, rest)
}

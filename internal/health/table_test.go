package health_test

import (
	"runtime"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/retry/retry/internal/health"
)

type origin int

func (o origin) String() string { return strconv.Itoa(int(o)) }

func heapBytes() int {
	runtime.GC()
	var mem runtime.MemStats
	runtime.ReadMemStats(&mem)
	return int(mem.HeapAlloc)
}

func TestATableStaysSmallOverAMillionOriginsAndKeepsTheBusyOnes(t *testing.T) {
	var table health.Table[origin]
	before := heapBytes()
	first, busy := table.For(-1), table.For(-2)
	for i := range origin(1_000_000) {
		if table.For(i); i%1000 == 0 {
			assert.Same(t, busy, table.For(-2))
		}
	}
	assert.Less(t, heapBytes()-before, 4<<20)
	assert.Same(t, first, table.For(-1))
	assert.Equal(t, "-2", busy.Name())
	assert.Zero(t, testing.AllocsPerRun(10, func() { table.For(-1); table.For(-2) }))
}

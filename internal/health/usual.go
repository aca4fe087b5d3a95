package health

import (
	"math"
	"sync/atomic"
	"time"
)

const (
	firstSamples = 16
	sampleEvery  = 64
)

// usual is how a dependency behaves while it is healthy. It times only a sample
// of the attempts, since reading the clock costs more than all else that one does.
type usual struct {
	latency mean // in seconds
	overlap mean // the attempts sent during one
}

func isSample(number uint64) bool { return number%sampleEvery == 0 || number < firstSamples }

// observe adds a sample. Weighing it by its overlap makes the means follow over
// about 200 round trips at any rate, too slowly for a growing queue to pass for usual.
func (u *usual) observe(number, overlap uint64, took time.Duration) {
	samples := min(number, firstSamples) + number/sampleEvery
	over := min(float64(samples), max(200*float64(overlap+1)/sampleEvery, firstSamples))
	if u.latency.load() == 0 {
		over = 1
	}
	u.latency.add(took.Seconds(), over)
	u.overlap.add(float64(overlap), over)
}

// A mean is a moving average with no lock. Of two samples that race, one is lost.
type mean struct{ bits atomic.Uint64 }

func (m *mean) load() float64 { return math.Float64frombits(m.bits.Load()) }

func (m *mean) add(sample, over float64) {
	value := m.load()
	smooth(&value, sample, over)
	m.bits.Store(math.Float64bits(value))
}

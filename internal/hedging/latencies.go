package hedging

import (
	"math"
	"time"
)

const (
	window     = 500 // the latencies that are remembered
	minSamples = 20  // the latencies that it takes to learn a delay
)

// latencies is a histogram of the latest latencies. Its zero value is empty.
type latencies struct {
	recent     [window]bucket // a ring
	next, size int
	counts     [buckets]uint16
	slow, tail quantile
}

// add records a latency. Once enough are known, it returns the delay that the
// fraction tail of them exceed.
//
// If more calls than that are very slow, such a delay would come too late to help
// them. So it is at most twice the latency that the larger fraction slow exceed.
func (l *latencies) add(latency time.Duration, tail, slow float64) (delay time.Duration, known bool) {
	if l.size == window {
		l.count(l.recent[l.next], -1)
	} else {
		l.size++
	}
	b := bucketOf(latency)
	l.count(b, +1)
	l.recent[l.next], l.next = b, (l.next+1)%window
	if l.size < minSamples {
		return 0, false
	}
	size := float64(l.size)
	return min(l.tail.seek(&l.counts, int(tail*size)), 2*l.slow.seek(&l.counts, int(slow*size))), true
}

func (l *latencies) count(b bucket, change int) {
	l.counts[b] = uint16(int(l.counts[b]) + change)
	if b > l.slow.at {
		l.slow.above += change
	}
	if b > l.tail.at {
		l.tail.above += change
	}
}

// A quantile is a position in a histogram. One latency seldom moves it, so
// keeping it is cheaper than counting afresh.
type quantile struct {
	at    bucket
	above int // latencies in higher buckets
}

// seek moves q to the lowest bucket with at most n latencies above it, and
// returns that bucket's upper bound.
func (q *quantile) seek(counts *[buckets]uint16, n int) time.Duration {
	for q.above > n {
		q.at++
		q.above -= int(counts[q.at])
	}
	for q.at > 0 && q.above+int(counts[q.at]) <= n {
		q.above += int(counts[q.at])
		q.at--
	}
	return q.at.bound()
}

// A bucket is a range of latencies, at most a 32nd wide. Its number is the
// exponent and the first five bits of the fraction of a latency as a float32.
type bucket uint16

const (
	maxLatency  = 1<<47 - 1<<40 // over a day
	buckets     = 47 << 5
	droppedBits = 23 - 5
	firstBucket = 127 << 5 // the bits of 1 ns
)

func bucketOf(d time.Duration) bucket {
	return bucket(math.Float32bits(float32(min(max(d, 1), maxLatency)))>>droppedBits - firstBucket)
}

func (b bucket) bound() time.Duration {
	return time.Duration(math.Float32frombits(uint32(b+1+firstBucket) << droppedBits))
}

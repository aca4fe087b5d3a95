// Package soak checks that a long-lived part leaks nothing as it runs on.
package soak

import (
	"os"
	"runtime"
	"testing"
	"time"
)

// Duration returns how long a soak test runs: a second, or what the
// environment variable RETRY_SOAK says.
func Duration() time.Duration {
	text := os.Getenv("RETRY_SOAK")
	if text == "" {
		return time.Second
	}
	d, err := time.ParseDuration(text)
	if err != nil {
		panic("RETRY_SOAK: " + err.Error())
	}
	return d
}

// Run repeats round for [Duration]. It fails the test unless goroutines, open
// files and the heap end near where they stood after the first quarter. The
// test must not run in parallel with others.
func Run(tb testing.TB, round func()) {
	tb.Helper()
	rounds := 0
	repeat := func(d time.Duration) {
		for end := time.Now().Add(d); ; {
			round()
			rounds++
			if tb.Failed() || time.Now().After(end) {
				return
			}
		}
	}
	repeat(Duration() / 4)
	before := measure()
	repeat(Duration() * 3 / 4)

	after := measure()
	for end := time.Now().Add(5 * time.Second); after.exceeds(before) && time.Now().Before(end); after = measure() {
		time.Sleep(50 * time.Millisecond)
	}
	tb.Logf("%d rounds in %v: from %+v to %+v", rounds, Duration(), before, after)
	if after.exceeds(before) {
		tb.Error("goroutines, files or heap grew")
	}
}

type usage struct{ goroutines, files, heapKiB int }

func measure() usage {
	runtime.GC()
	runtime.GC() // the second empties sync.Pools
	var mem runtime.MemStats
	runtime.ReadMemStats(&mem)
	files, _ := os.ReadDir("/dev/fd") // none are counted on Windows
	return usage{runtime.NumGoroutine(), len(files), int(mem.HeapAlloc / 1024)}
}

// exceeds allows for pools that were not yet full.
func (u usage) exceeds(before usage) bool {
	return u.goroutines > before.goroutines+32 || u.files > before.files+32 || u.heapKiB > before.heapKiB*5/4+2048
}

package tasks

import (
	"context"
	"runtime"
	"testing"
	"time"

	"github.com/go-co-op/gocron/v2"

	"github.com/retry/retry/tasks"
)

// BenchmarkPending adds 100,000 tasks, due in an hour or more, to a running
// scheduler in memory. Ours have keys.
func BenchmarkPending(b *testing.B) {
	b.Run("by=retry", func(b *testing.B) {
		timePending(b, func() (func(int, time.Time) error, func()) {
			sched := tasks.New(tasks.Memory())
			jobs := tasks.Register(sched, "job", func(context.Context, keyed) error { return nil })
			return func(n int, at time.Time) error {
				_, err := jobs.EnqueueAt(b.Context(), keyed{n}, at)
				return err
			}, run(b, sched)
		})
	})
	b.Run("by=gocron", func(b *testing.B) {
		timePending(b, func() (func(int, time.Time) error, func()) {
			sched, err := gocron.NewScheduler()
			check(b, err)
			sched.Start()
			return func(n int, at time.Time) error {
				_, err := sched.NewJob(gocron.OneTimeJob(gocron.OneTimeJobStartDateTime(at)), gocron.NewTask(func(keyed) {}, keyed{n}))
				return err
			}, func() { check(b, sched.Shutdown()) }
		})
	})
}

func timePending(b *testing.B, open func() (add func(int, time.Time) error, stop func())) {
	b.Helper()
	const pending = 100_000
	for b.Loop() {
		b.StopTimer()
		add, stop := open()
		before, base := liveBytes(), time.Now().Add(time.Hour)
		b.StartTimer()
		for n := range pending {
			if err := add(n, base.Add(time.Duration(n*7919%pending)*time.Second)); err != nil {
				b.Fatal(err)
			}
		}
		b.StopTimer()
		b.ReportMetric((liveBytes()-before)/1e6, "MB")
		stop()
		b.StartTimer()
	}
}

func liveBytes() float64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc + stats.StackInuse)
}

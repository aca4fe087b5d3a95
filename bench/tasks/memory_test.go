package tasks

import (
	"context"
	"errors"
	"log/slog"
	"runtime"
	"testing"
	"time"

	"github.com/go-co-op/gocron/v2"

	"github.com/retry/retry"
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

// BenchmarkMemory times the scheduler without a database: running 50,000 empty
// tasks, canceling and retrying them, and grouping them once they have failed.
func BenchmarkMemory(b *testing.B) {
	const n = 50_000
	timeTasks := func(name string, failure error, step func(*testing.B, *tasks.Scheduler, func())) {
		b.Run(name+"/by=retry", func(b *testing.B) {
			sched := tasks.New(tasks.Memory(), tasks.WithLogger(slog.New(slog.DiscardHandler)))
			jobs := tasks.Register(sched, "job", func(context.Context, int) error { return failure })
			step(b, sched, func() {
				_, err := jobs.EnqueueMany(b.Context(), make([]int, n))
				check(b, err)
			})
			perSecond(b, n*b.N, b.Elapsed())
		})
	}
	timeTasks("enqueue_and_run", nil, func(b *testing.B, sched *tasks.Scheduler, fill func()) {
		for b.Loop() {
			fill()
			check(b, sched.RunDue(b.Context()))
		}
	})
	timeTasks("cancel_and_retry_all", nil, func(b *testing.B, sched *tasks.Scheduler, fill func()) {
		for fill(); b.Loop(); {
			_, cancelErr := sched.CancelAll(b.Context(), tasks.Filter{})
			_, retryErr := sched.RetryAll(b.Context(), tasks.Filter{State: tasks.Canceled})
			check(b, errors.Join(cancelErr, retryErr))
		}
	})
	timeTasks("group_errors", retry.Permanent(errors.New("order 17: timeout")), func(b *testing.B, sched *tasks.Scheduler, fill func()) {
		fill()
		check(b, sched.RunDue(b.Context()))
		for b.Loop() {
			_, err := sched.ErrorGroups(b.Context(), tasks.Filter{})
			check(b, err)
		}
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

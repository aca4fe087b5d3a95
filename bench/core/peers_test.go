// Package core_test times the core beside other retry libraries. Each peer is
// built once, outside the loop, wherever it allows that.
package core_test

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"testing"
	"time"

	avast "github.com/avast/retry-go/v5"
	cenkalti "github.com/cenkalti/backoff/v7"
	eapache "github.com/eapache/go-resiliency/retrier"
	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/retrypolicy"
	sethvargo "github.com/sethvargo/go-retry"

	"github.com/retry/retry"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/rules"
)

const attempts = 5

var errBusy = errors.New("busy")

type operation = func(context.Context) error

// A setup is what every contender is asked to do.
type setup struct {
	wait, timeLimit time.Duration
}

// A contender binds a library to an operation. It returns nil if the library
// has no such feature.
type contender struct {
	name  string
	err   error // a failure, as the library wants it marked
	build func(ctx context.Context, s setup, op operation) func() error
}

var contenders = []contender{
	{"retry", errBusy, func(ctx context.Context, s setup, op operation) func() error {
		policy := s.policy()
		return func() error { return policy.Do(ctx, op) }
	}},
	{"eapache", errBusy, func(ctx context.Context, s setup, op operation) func() error {
		if s.timeLimit > 0 {
			return nil
		}
		r := eapache.New(eapache.ConstantBackoff(attempts-1, s.wait), nil)
		return func() error { return r.RunCtx(ctx, op) }
	}},
	{"sethvargo", sethvargo.RetryableError(errBusy), func(ctx context.Context, s setup, op operation) func() error {
		if s.timeLimit > 0 {
			return nil
		}
		b := sethvargo.WithMaxRetries(attempts-1, func(uint64) (time.Duration, bool) { return s.wait, false })
		return func() error { return sethvargo.Do(ctx, b, op) }
	}},
	{"cenkalti", errBusy, func(ctx context.Context, s setup, op operation) func() error {
		options := []cenkalti.RetryOption{
			cenkalti.WithBackOff(cenkalti.NewConstantBackOff(s.wait)), cenkalti.WithMaxTries(attempts), cenkalti.WithMaxElapsedTime(s.timeLimit),
		}
		run := cenkalti.Operation[struct{}](func() (struct{}, error) { return struct{}{}, op(ctx) })
		return func() error {
			_, err := cenkalti.Retry(ctx, run, options...)
			return err
		}
	}},
	{"avast", errBusy, func(ctx context.Context, s setup, op operation) func() error {
		if s.timeLimit > 0 {
			return nil
		}
		r := avast.New(avast.Context(ctx), avast.Attempts(attempts), avast.Delay(s.wait), avast.DelayType(avast.FixedDelay), avast.LastErrorOnly(true))
		run := func() error { return op(ctx) }
		return func() error { return r.Do(run) }
	}},
	{"failsafe", errBusy, func(ctx context.Context, s setup, op operation) func() error {
		executor := s.executor(ctx)
		run := func() error { return op(ctx) }
		return func() error { return executor.Run(run) }
	}},
}

func (s setup) policy() *retry.Policy {
	policy := retry.New(rules.MaxAttempts(attempts), backoff.Fixed(s.wait))
	if s.timeLimit > 0 {
		return policy.Only(rules.MaxTimeElapsed(s.timeLimit))
	}
	return policy
}

func (s setup) executor(ctx context.Context) failsafe.Executor[any] {
	return failsafe.With(retrypolicy.NewBuilder[any]().WithMaxAttempts(attempts).WithDelay(s.wait).WithMaxDuration(s.timeLimit).Build()).WithContext(ctx)
}

// flaky returns an operation that fails n times before each success.
func flaky(n int, err error) operation {
	calls := new(struct {
		n int
		_ [120]byte // keeps parallel callers off each other's cache lines
	})
	return func(context.Context) error {
		if calls.n++; calls.n <= n {
			return err
		}
		calls.n = 0
		return nil
	}
}

func compare(b *testing.B, s setup, failures int) {
	for _, c := range contenders {
		call := c.build(b.Context(), s, flaky(failures, c.err))
		if call == nil {
			continue
		}
		b.Run("serial/by="+c.name, func(b *testing.B) { measure(b, call) })
		b.Run("parallel/by="+c.name, func(b *testing.B) {
			measureParallel(b, func() func() error { return c.build(b.Context(), s, flaky(failures, c.err)) })
		})
	}
}

func measureParallel(b *testing.B, newCall func() func() error) {
	b.ReportAllocs()
	b.RunParallel(func(pb *testing.PB) {
		for call := newCall(); pb.Next(); {
			if err := call(); err != nil {
				b.Error(err)
				return
			}
		}
	})
}

func measure(b *testing.B, call func() error) {
	b.ReportAllocs()
	for b.Loop() {
		if err := call(); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkSuccessAtOnce(b *testing.B)           { compare(b, setup{}, 0) }
func BenchmarkSuccessUnderTimeLimit(b *testing.B)   { compare(b, setup{timeLimit: time.Minute}, 0) }
func BenchmarkThreeFailuresWithNoWait(b *testing.B) { compare(b, setup{}, 3) }

// BenchmarkWaitingCalls measures 100,000 calls in their first wait. Each peer needs
// a goroutine for each. The runtime keeps the records
// of ended goroutines for reuse, so peers are charged a little less than they cost.
func BenchmarkWaitingCalls(b *testing.B) {
	for _, c := range contenders {
		b.Run("by="+c.name, func(b *testing.B) {
			for b.Loop() {
				weighWaitingCalls(b, c)
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}

func weighWaitingCalls(b *testing.B, c contender) {
	const calls, batch = 100_000, 100
	s := setup{wait: time.Hour}
	ctx, cancel := context.WithCancel(b.Context())
	var failed, ended sync.WaitGroup
	op := func(context.Context) error { failed.Done(); return c.err }
	call, policy := c.build(ctx, s, op), s.policy()
	results := make([]<-chan error, 0, calls)

	goroutines, bytes := runtime.NumGoroutine(), bytesInUse()
	for range calls / batch {
		failed.Add(batch)
		for range batch {
			if c.name == "retry" {
				results = append(results, policy.DoAsync(ctx, op))
			} else {
				ended.Go(func() { _ = call() })
			}
		}
		failed.Wait()
	}
	b.ReportMetric(float64(bytesInUse()-bytes)/calls, "B/call")
	b.ReportMetric(float64(max(runtime.NumGoroutine()-goroutines, 0)), "goroutines")

	failed.Add(calls * attempts) // a peer may try again on its way out
	cancel()
	ended.Wait()
	for _, result := range results {
		if err := <-result; !errors.Is(err, context.Canceled) {
			b.Fatal(err)
		}
	}
}

func bytesInUse() int64 {
	runtime.GC()
	runtime.GC()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc + m.StackInuse)
}

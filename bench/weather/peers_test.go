package weather_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsretry "github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go/middleware"
	cenkalti "github.com/cenkalti/backoff/v7"
	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/adaptivelimiter"
	"github.com/failsafe-go/failsafe-go/adaptivethrottler"
	"github.com/failsafe-go/failsafe-go/budget"
	"github.com/failsafe-go/failsafe-go/circuitbreaker"
	"github.com/failsafe-go/failsafe-go/hedgepolicy"
	"github.com/failsafe-go/failsafe-go/retrypolicy"
	"github.com/sony/gobreaker/v2"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/simulation"
)

const attempts = 4

type (
	operation = func(context.Context) error
	// A client makes calls. Each attempt of op already ends after a second.
	client func(ctx context.Context, op operation) error
)

// A contender makes the client of one process.
type contender struct {
	name      string
	newClient func() client
}

// wait is every contender's backoff after its nth failure, hints included.
func wait(n int, err error) time.Duration {
	if hint := retry.Hint(err); hint > 0 {
		return hint + rand.N(hint/5)
	}
	return rand.N(100 * time.Millisecond << (n - 1))
}

var (
	plain = contender{"plain retries", func() client { return simulation.Reference(1).Do }}
	ours  = contender{"Dependency", func() client { return simulation.Reference(1).WithDependency(retry.NewDependency("service")).Do }}
)

var gobreakerAroundCenkalti = contender{"gobreaker and cenkalti", func() client {
	breaker := gobreaker.NewCircuitBreaker[struct{}](gobreaker.Settings{
		Timeout: time.Second, MaxRequests: 1,
		ReadyToTrip: func(c gobreaker.Counts) bool { return c.ConsecutiveFailures >= 20 },
	})
	return func(ctx context.Context, op operation) error {
		_, err := breaker.Execute(func() (struct{}, error) {
			waits := new(lastFailure)
			return cenkalti.Retry(ctx, func() (struct{}, error) {
				waits.n, waits.err = waits.n+1, op(ctx)
				return struct{}{}, waits.err
			}, cenkalti.WithBackOff(waits), cenkalti.WithMaxTries(attempts))
		})
		return err
	}
}}

type lastFailure struct {
	n   int
	err error
}

func (f *lastFailure) NextBackOff() time.Duration { return wait(f.n, f.err) }
func (f *lastFailure) Reset()                     {}

var awsStandard = contender{"AWS SDK", func() client {
	retryer := awsretry.NewStandard(func(o *awsretry.StandardOptions) {
		o.MaxAttempts = attempts
		o.Backoff = awsretry.BackoffDelayerFunc(func(n int, err error) (time.Duration, error) { return wait(max(n, 1), err), nil })
		o.Retryables = []awsretry.IsErrorRetryable{awsretry.IsErrorRetryableFunc(func(error) aws.Ternary { return aws.TrueTernary })}
	})
	loop := awsretry.NewAttemptMiddleware(retryer, func(request any) any { return request })
	return func(ctx context.Context, op operation) error {
		send := func(ctx context.Context, _ middleware.FinalizeInput) (middleware.FinalizeOutput, middleware.Metadata, error) {
			return middleware.FinalizeOutput{}, middleware.Metadata{}, op(ctx)
		}
		_, _, err := loop.HandleFinalize(ctx, middleware.FinalizeInput{}, middleware.FinalizeHandlerFunc(send))
		return err
	}
}}

// A part is one of failsafe-go's policies, inside its retry policy.
type part func() failsafe.Policy[any]

func breaker(failureRate float64, open time.Duration) part {
	return func() failsafe.Policy[any] {
		return circuitbreaker.NewBuilder[any]().HandleIf(func(_ any, err error) bool {
			return err != nil && !errors.Is(err, adaptivelimiter.ErrExceeded) && !errors.Is(err, context.Canceled)
		}).WithFailureRateThreshold(failureRate, 20, time.Second).WithDelay(open).Build()
	}
}

func runBreaker() failsafe.Policy[any] {
	return circuitbreaker.NewBuilder[any]().WithFailureThreshold(20).WithDelay(500 * time.Millisecond).Build()
}

func limiter() failsafe.Policy[any] {
	return adaptivelimiter.NewBuilder[any]().WithQueueing(2, 3).WithMaxWaitTime(time.Second).Build()
}

// roomyLimiter lets a service slow down further before it holds calls.
func roomyLimiter() failsafe.Policy[any] {
	return adaptivelimiter.NewBuilder[any]().WithLimits(1, 1000, 100).WithMaxLimitFactor(50).WithQueueing(2, 3).WithMaxWaitTime(time.Second).Build()
}

func throttler() failsafe.Policy[any] {
	return adaptivethrottler.NewBuilder[any]().WithFailureRateThreshold(0.6, 20, 5*time.Second).Build()
}

func hedge() failsafe.Policy[any] {
	return hedgepolicy.NewBuilderWithDelayQuantile[any](0.95, 1000, 20).WithBudget(budget.New()).
		CancelIf(func(_ any, err error) bool { return err == nil }).Build()
}

func failsafeWith(name string, budgeted bool, parts ...part) contender {
	return contender{name, func() client {
		retries := retrypolicy.NewBuilder[any]().WithMaxAttempts(attempts).
			WithDelayFunc(func(e failsafe.ExecutionAttempt[any]) time.Duration { return wait(e.Retries()+1, e.LastError()) })
		if budgeted {
			retries = retries.WithBudget(budget.New())
		}
		policies := []failsafe.Policy[any]{retries.Build()}
		for _, p := range parts {
			policies = append(policies, p())
		}
		executor := failsafe.With(policies...)
		return func(ctx context.Context, op operation) error {
			return executor.WithContext(ctx).RunWithExecution(func(e failsafe.Execution[any]) error { return op(e.Context()) })
		}
	}}
}

var failsafeSetups = []contender{
	failsafeWith("a breaker that opens for 5 s at 50%", false, breaker(0.5, 5*time.Second)),
	failsafeWith("a breaker that opens for 0.5 s after 20 failures in a row", false, runBreaker),
	failsafeWith("a budget, the adaptive throttler and the adaptive limiter", true, throttler, limiter),
	failsafeWith("a budget, a breaker that opens for 1 s at 80% and the adaptive limiter", true, breaker(0.8, time.Second), limiter),
	failsafeWith("a breaker that opens for 1 s at 80% and the adaptive limiter", false, breaker(0.8, time.Second), limiter),
	failsafeWith("a budget, the adaptive throttler and a roomy adaptive limiter", true, throttler, roomyLimiter),
	failsafeWith("a breaker that opens for 0.5 s after 20 failures in a row, and a roomy adaptive limiter", false, runBreaker, roomyLimiter),
	failsafeWith("a budget, the adaptive throttler and a breaker that opens for 0.5 s after 20 failures in a row", true, throttler, runBreaker),
	failsafeWith("a budget, a hedge, a breaker that opens for 1 s at 80% and the adaptive limiter", true, hedge, breaker(0.8, time.Second), limiter),
}

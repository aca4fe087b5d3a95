package retry_test

import (
	"context"
	"encoding/json"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/retry/retry"
	"github.com/retry/retry/attempt"
	"github.com/retry/retry/backoff"
	_ "github.com/retry/retry/internal/proptest"
	"github.com/retry/retry/listeners"
	"github.com/retry/retry/retrytest"
	"github.com/retry/retry/rules"
)

var (
	errBusy  = errors.New("busy")
	errFatal = errors.New("fatal")

	thrice = retry.New(rules.MaxAttempts(3), backoff.Fixed(time.Second))
)

type (
	operation = func(context.Context) error
	driver    func(*retry.Policy, context.Context, operation) error
)

// inProcess are the drivers that do their own waiting.
var inProcess = map[string]driver{
	"Do":      (*retry.Policy).Do,
	"DoAsync": func(p *retry.Policy, ctx context.Context, op operation) error { return <-p.DoAsync(ctx, op) },
	"DoValueAsync": func(p *retry.Policy, ctx context.Context, op operation) error {
		return (<-retry.DoValueAsync(ctx, p, func(ctx context.Context) (int, error) { return 0, op(ctx) })).Err
	},
	"Wrap": func(p *retry.Policy, ctx context.Context, op operation) error {
		_, err := retry.Wrap(p, func(ctx context.Context, n int) (int, error) { return n, op(ctx) })(ctx, 1)
		return err
	},
}

// stepping is a driver that keeps nothing but JSON between attempts.
func stepping(t require.TestingT, from retry.State) driver {
	return func(p *retry.Policy, ctx context.Context, op operation) error {
		for state := from; ; {
			d := p.Step(ctx, &state, op)
			if d.Outcome != attempt.Retrying {
				return d.Err
			}
			stored, err := json.Marshal(state)
			require.NoError(t, err)
			state = retry.State{}
			require.NoError(t, json.Unmarshal(stored, &state))
			p.Clock().Sleep(d.Delay)
		}
	}
}

func recording(p *retry.Policy) (*retry.Policy, *[]listeners.Event) {
	var events []listeners.Event
	return p.WithListener(func(_ context.Context, e listeners.Event) { events = append(events, e) }), &events
}

// play runs a script through a driver on a virtual clock.
func play(drive driver, p *retry.Policy, script retrytest.Script) ([]listeners.Event, error) {
	clk := retrytest.NewClock()
	p, events := recording(p.WithClock(clk))
	err := drive(p, context.Background(), func(context.Context) error {
		reply := script(len(*events) + 1)
		clk.Sleep(reply.Took)
		return reply.Err
	})
	return *events, err
}

func failing(err error) operation { return func(context.Context) error { return err } }

func outcomes(events []listeners.Event) (list []attempt.Outcome) {
	for _, e := range events {
		list = append(list, e.Outcome)
	}
	return list
}

func TestEveryDriverSendsTheSameEvents(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		policy := retrytest.Policies(errBusy, errFatal).Draw(t, "policy").Named("law")
		script := retrytest.Scripts(errBusy, errFatal).Draw(t, "script")
		if rapid.Bool().Draw(t, "resets") {
			policy = policy.ResetAfter(time.Minute)
			script = retrytest.Play(retrytest.Reply{Err: errBusy}, retrytest.Reply{Err: errBusy, Took: time.Hour}, script(1), script(2))
		}
		want, wantErr := play(stepping(t, retry.State{}), policy, script)
		for _, e := range want[:len(want)-1] {
			require.Equal(t, attempt.Retrying, e.Outcome)
		}
		require.NotEqual(t, attempt.Retrying, want[len(want)-1].Outcome)
		for name, drive := range inProcess {
			got, err := play(drive, policy, script)
			require.Equal(t, want, got, name)
			require.Equal(t, wantErr, err, name)
		}
	})
}

func TestOutcomeIsIndependentOfOperandOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		operands := rapid.SliceOfN(retrytest.Rules(errBusy, errFatal), 2, 4).Draw(t, "operands")
		join := rapid.SampledFrom([]func(a, b rules.Rule) rules.Rule{rules.Rule.And, rules.Rule.Or}).Draw(t, "operator")
		script := retrytest.Scripts(errBusy, errFatal).Draw(t, "script")
		run := func(operands []rules.Rule) retrytest.Trace {
			rule := operands[0]
			for _, next := range operands[1:] {
				rule = join(rule, next)
			}
			return retrytest.Run(retry.New(rule.And(rules.MaxAttempts(20)), backoff.Fixed(time.Second)).WithSeed(1), script)
		}
		require.Equal(t, run(operands), run(rapid.Permutation(operands).Draw(t, "order")))
	})
}

// With no listener, budget, timeout or clock, Do makes its first attempt by a shorter way.
func TestAnUnobservedCallBehavesAsAnObservedOne(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		policy := retrytest.Policies(errBusy, errFatal).Draw(t, "policy")
		script := retrytest.Scripts(errBusy, errFatal).Draw(t, "script")
		want := retrytest.Run(policy, script)
		rapid.SyncTest(t, func(t *rapid.T) {
			start, attempts := time.Now(), 0
			err := policy.Do(context.Background(), func(context.Context) error {
				attempts++
				reply := script(attempts)
				time.Sleep(reply.Took)
				return reply.Err
			})
			require.Equal(t, want.Err, err)
			require.Equal(t, want.Attempts, attempts)
			require.Equal(t, want.Elapsed, time.Since(start))
		})
	})
}

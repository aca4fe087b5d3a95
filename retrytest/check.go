package retrytest

import (
	"fmt"
	"slices"

	"pgregory.net/rapid"

	"github.com/retry/retry"
	"github.com/retry/retry/attempt"
	"github.com/retry/retry/internal/opaque"
)

// Check fails the test unless every property holds for policy, and prints the
// simplest timeline that it can find which breaks one.
//
// rapid draws the failures, their durations and hints, and the jitter; its
// flags, such as -rapid.checks, apply. The errors are a few common ones, and
// those that the policy's ErrorIn rules, [NeverRetries] and [WithErrors] name.
// If the policy retries none of them, Check fails, as it could show nothing.
// The policy's budget and dependency are left out, and so untouched.
func Check(t rapid.TB, policy *retry.Policy, properties ...Property) {
	t.Helper()
	policy = policy.WithBudget(nil)
	errs := opaque.Reveal(policy.Rule()).Targets()
	for _, p := range properties {
		errs = append(errs, p.errs...)
	}
	errs = append(errs, commonErrors...)

	verify := func(t rapid.TB, trace Trace) {
		t.Helper()
		for _, p := range properties {
			if err := p.verify(trace); err != nil {
				t.Fatalf("%s does not hold: %v\npolicy: %v\n%v", p.name, err, policy, trace)
			}
		}
	}

	// An outage of each kind reaches the policy's limits, which chance may not.
	var outages []Trace
	endless := false
	for _, err := range errs {
		trace := Run(policy.WithSeed(0), playThen(nil, Reply{Err: err, Took: leastTook}))
		if trace.endless() {
			// Shrinking, or drawing more of these, would be slow and show no more.
			endless = true
			verify(t, trace)
		} else {
			outages = append(outages, trace)
		}
	}
	if n, _ := policy.MaxAttempts(); n != 1 && !endless && !slices.ContainsFunc(outages, retryable) {
		t.Fatalf("the policy rejects every error that Check knows; pass retrytest.WithErrors with one that it retries\npolicy: %v", policy)
	}

	scripts := scripts(errs, !endless)
	cases := rapid.Custom(func(t *rapid.T) drawnCase {
		return drawnCase{scripts.Draw(t, "script"), rapid.Uint64().Draw(t, "seed")}
	})
	rapid.Check(t, func(t *rapid.T) {
		c := cases.Draw(t, "case")
		verify(t, Run(policy.WithSeed(c.seed), c.script))
	})
	for _, trace := range outages {
		verify(t, trace)
	}
}

func retryable(t Trace) bool { return t.Timeline[0].Outcome != attempt.Rejected }

type drawnCase struct {
	script Script
	seed   uint64
}

// GoString is what rapid prints. The timeline shows the script.
func (c drawnCase) GoString() string { return fmt.Sprintf("WithSeed(%d)", c.seed) }
